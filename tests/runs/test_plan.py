import pytest

from tfdbench.datasets import physionet, synthetic
from tfdbench.options import Grid
from tfdbench.runs.plan import make_plan


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setattr(physionet, "load_values", lambda: synthetic.generate_values()[:50])
    return lambda **axes: make_plan(
        [Grid(**{"datasets": ["physionet"], "imputers": ["tfd-dct"], **axes})], tmp_path / "r"
    )


def test_grid_has_one_fit_per_fold_seed_and_imputer(plan):
    fits = plan(folds=[0, 1, 1], seeds=[0, 1], imputers=["lerp", "saits", "lerp"], rates=[0.2, 0.4, 0.2]).fits
    assert [len(fit.jobs) for fit in fits] == [2] * 8
    assert len({job.record_path for fit in fits for job in fit.jobs}) == 16


@pytest.mark.parametrize(
    ("change", "shares_fit"),
    [
        ({"rates": [0.3]}, True),
        ({"settings": {"sampler": "calibrated", "draws": 7}}, True),
        ({"settings": {"lam": 0.5}}, False),
        ({"seeds": [1]}, False),
        ({"folds": [1]}, False),
        ({"budget": 60.0}, False),
        ({"preset": "smoke"}, False),
        ({"datasets": ["synthetic"]}, False),
    ],
)
def test_fit_is_shared_only_when_nothing_it_depends_on_differs(plan, change, shares_fit):
    base, changed = plan().fits[0], plan(**change).fits[0]
    assert (base.key == changed.key) == shares_fit
    assert base.jobs[0].record_path != changed.jobs[0].record_path


def test_new_imputer_version_is_a_new_fit_and_run(plan, monkeypatch):
    before = plan().fits[0]
    monkeypatch.setattr(before.imputer_type, "version", 99)
    after = plan().fits[0]
    assert before.key != after.key
    assert before.jobs[0].record_path != after.jobs[0].record_path
    assert before.jobs[0].run.variant != after.jobs[0].run.variant


def test_setting_a_value_to_its_default_changes_nothing(plan):
    assert plan(settings={"lam": "0.75"}).fits[0].jobs[0].run == plan().fits[0].jobs[0].run


def test_qualified_override_takes_precedence(plan):
    fits = plan(imputers=["lerp", "saits", "tfd-dct"], settings={"saits.steps": 5, "steps": 9}).fits
    assert [fit.jobs[0].run.overrides for fit in fits] == [{}, {"steps": 5}, {"steps": 9}]


def test_paper_preset_takes_lambda_from_table_6(plan):
    def lambdas(**axes):
        return [(fit.settings.lam, [job.run.rate for job in fit.jobs]) for fit in plan(preset="paper", **axes).fits]

    assert lambdas(imputers=["tfd-dft"]) == [(0.25, [0.1, 0.5]), (0.75, [0.9])]
    assert lambdas(imputers=["tfd-dct"]) == lambdas(imputers=["tfd-dwt"]) == [(0.25, [0.1]), (0.75, [0.5, 0.9])]
    assert lambdas(datasets=["synthetic"]) == lambdas(settings={"lam": 0.75}) == [(0.75, [0.1, 0.5, 0.9])]
