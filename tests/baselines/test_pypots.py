import subprocess
import sys

import numpy as np
import pytest
import torch

from tfdbench.datasets import synthetic
from tfdbench.imputers.contract import Runtime
from tfdbench.imputers.contract_suite import assert_fills, fit_test_imputer, make_imputer, make_windows
from tfdbench.imputers.registry import load_imputer_type
from tfdbench.models.diffusion.samplers import sample_ancestral
from tfdbench.options import Grid
from tfdbench.protocol.task_builders import build_window_tasks
from tfdbench.training.batches import generate_batches
from tfdbench_baselines.pypots import inputs


def make_pypots_csdi(**overrides):
    imputer_type = load_imputer_type("csdi")
    return imputer_type(imputer_type.settings_type(layers=2, **overrides), Runtime())


@pytest.fixture
def batch():
    return next(generate_batches((make_windows(6) - 100) / 20, None, 6, 0, "cpu"))


@pytest.mark.parametrize("name", ["brits", "saits", "timesnet", "moderntcn", "imputeformer", "gpvae"])
def test_training_reaches_the_hidden_cells(name, batch):
    """As shipped, TimesNet's loss does not depend on them at all."""
    imputer = fit_test_imputer(make_imputer(name), make_windows(8))
    imputer.network.train()
    moved = batch._replace(values=batch.values + 100 * batch.targets)
    assert imputer.loss(moved) > imputer.loss(batch) + 50


def test_timesnet_learns_to_impute():
    (task,) = build_window_tasks(
        "toy", synthetic.generate_values()[:300, :16], "point", Grid(datasets="toy", rates=0.5)
    )
    errors = {}
    for name, settings in (("mean", {}), ("timesnet", {"steps": 100})):
        imputer = make_imputer(name, **settings)
        imputer.fit(task.fit_data.train, task.fit_data.validation)
        errors[name] = task.score_test(imputer.impute).compute_metrics().mae
    assert errors["timesnet"] < 0.6 * errors["mean"]


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_crash_after_a_good_checkpoint_is_not_a_success(error, monkeypatch):
    imputer = make_imputer("saits", steps=8, validations=4)
    losses = iter([imputer.loss] * 5)

    def crash(batch):
        raise error

    monkeypatch.setattr(imputer, "loss", lambda batch: next(losses, crash)(batch))
    with pytest.raises(error):
        fit_test_imputer(imputer, make_windows(8))


def test_time_gaps_are_pypots_own(batch):
    from pypots.data.utils import parse_delta

    for direction in inputs.make_recurrent_inputs(batch).values():
        torch.testing.assert_close(direction["deltas"], parse_delta(direction["missing_mask"]))


def test_csdis_published_sampler_is_pypots_own(batch, monkeypatch):
    imputer = fit_test_imputer(make_pypots_csdi(steps=20), make_windows(8))
    imputer.network.eval()
    noise = torch.randn(50, *batch.values.shape, generator=torch.Generator().manual_seed(0))
    model_inputs, reference_noise = inputs.make_csdi_inputs(batch), iter(noise.mT)
    monkeypatch.setattr(torch, "randn_like", lambda x: next(reference_noise))
    with torch.no_grad():
        expected = imputer.network(model_inputs | {"X": batch.known.mT})["reconstruction"][:, 0]
        ours = sample_ancestral(
            imputer.make_diffusion(batch.known, batch.visible), range(50)[::-1], iter(noise).__next__
        )
    np.testing.assert_allclose(ours, expected, rtol=1e-2, atol=0.05)


def test_first_build_is_silent_repeatable_and_writes_nothing_to_home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    program = (
        "from tfdbench.imputers.contract_suite import *\n"
        "a, b = (fit_test_imputer(make_imputer('saits'), make_windows(8)).impute(make_windows(2)) for _ in range(2))\n"
        "assert_same(a, b, 'cpu')"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert not (home / ".pypots").exists()


@pytest.mark.parametrize("name", ["Transformer", "GRUD", "MRNN"])
def test_any_pypots_class_runs_by_name(name):
    assert_fills(fit_test_imputer(make_imputer(f"pypots:{name}"), make_windows(8)), make_windows(2))


def test_pypots_class_takes_its_constructors_arguments(cli):
    line = "run --datasets synthetic --rates 0.5 --preset smoke --imputers pypots:DLinear --set "
    assert "pypots:DLinear [d_model=8]" in cli(line + "d_model=8").stdout
    assert "Did you mean 'd_model'" in cli(line + "dmodel=8").stderr


@pytest.mark.parametrize(("name", "cause"), [("TRMF", "cannot fill new windows"), ("saits", "Did you mean 'SAITS'")])
def test_pypots_class_that_does_not_fit_is_rejected_with_the_reason(cli, name, cause):
    result = cli(f"run --datasets synthetic --imputers pypots:{name}")
    assert (result.exit_code, cause in result.stderr) == (2, True)
