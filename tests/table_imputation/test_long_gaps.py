"""Long gaps, the printed error, plausible values and saved models, on tables with known truth."""

import json

import numpy as np
import pandas as pd
import pytest

import tfdbench
from tfdbench.gaps import rank_mixed_gaps
from tfdbench.imputers.contract import Imputation
from tfdbench.models.spectral.correction import Correction
from tfdbench.options import Grid
from tfdbench.protocol.task_builders import load_tasks
from tfdbench.table_imputation import driver
from tfdbench.table_imputation.cells import Cells
from tfdbench.table_imputation.estimator import Estimator
from tfdbench.table_imputation.holdout import sample_holdout
from tfdbench.windows import SeriesSet, Spans

SMOKE = {"preset": "smoke"}


def make_plant(row_count=2000, seed=0):
    generator = np.random.default_rng(seed)
    hours = pd.date_range("2024-01-01", periods=row_count, freq="h")
    daily = np.sin(2 * np.pi * (hours.hour.to_numpy() - 6) / 24)
    temperature = 5 * daily + np.linspace(0, 20, row_count) + 0.3 * generator.normal(size=row_count)
    columns = {
        "temperature": temperature,
        "twin": 0.9 * temperature + 0.1 * generator.normal(size=row_count),
        "visitors": generator.poisson(np.where(hours.day_of_week < 5, 200, 20) * (1.1 + daily)).astype(float),
        "humidity": (90 - 15 * daily + 3 * generator.normal(size=row_count)).clip(max=100),
        "solar": (500 * daily * generator.uniform(0.5, 1, row_count)).clip(min=0).round(1),
        "meter": 50_000 + (generator.exponential(size=row_count) * (daily > 0)).cumsum(),
        "direction": 15 * generator.normal(size=row_count).cumsum() % 360,
        "status": generator.choice([200.0, 404, 500], row_count),
    }
    return pd.DataFrame(columns, hours)


def cut_gaps(truth, seed=0):
    ranks = rank_mixed_gaps(truth.shape[1], len(truth), np.random.RandomState(seed)).T
    return truth.mask(ranks < np.quantile(ranks, 0.1))


def measure_error(filled, truth, incomplete):
    return ((filled[truth.columns] - truth).abs() / truth.std(ddof=0)).to_numpy()[incomplete.isna().to_numpy()].mean()


def test_outage_over_a_weekend_follows_the_calendar():
    truth = make_plant()[["visitors"]]
    incomplete = truth.copy()
    incomplete["2024-02-01":"2024-02-05"] = np.nan
    daily_means = tfdbench.impute(incomplete, **SMOKE)["visitors"]["2024-02-01":"2024-02-05"].resample("D").mean()
    np.testing.assert_allclose(daily_means, [220, 220, 22, 22, 220], atol=25)


@pytest.mark.parametrize("imputer", ["auto", "gaussian"])
def test_gap_beyond_the_window_keeps_its_level_and_its_error_is_known(imputer):
    truth = make_plant()[["temperature", "twin"]]
    incomplete = truth.copy()
    incomplete.iloc[1700:1900] = np.nan
    filled = tfdbench.impute(incomplete, imputer, **SMOKE)
    summary, error = filled.attrs["tfdbench"], measure_error(filled, truth, incomplete)
    assert error < 0.15  # the table's mean would score 1.2
    assert 1 / 1.5 < error / summary["expected_mae"][summary["imputer"]] < 1.5


@pytest.mark.parametrize("imputer", ["auto", "lerp", "gaussian"])
def test_fills_are_plausible_with_every_imputer(imputer):
    filled = tfdbench.impute(cut_gaps(make_plant()), imputer, intervals=True, **SMOKE)
    assert (filled["visitors"] % 1 == 0).all()
    assert filled[["humidity", "humidity_p95"]].max(axis=None) <= 100
    assert not filled["solar"].between_time("19:00", "05:00").any()
    assert filled["meter"].is_monotonic_increasing
    assert filled["direction"].between(0, 360).all()
    assert set(filled["status"]) == {200, 404, 500}
    assert "Directions that wrap at 360: direction." in filled.attrs["tfdbench"]["report"]


def test_bounds_and_circular_replace_detection():
    frame = pd.DataFrame({"angle": [350, np.nan, 20], "x": [0, np.nan, 10]})
    assert tfdbench.impute(frame, "lerp", circular="angle", bounds={"x": (None, 3)}).iloc[1].tolist() == pytest.approx(
        [5, 3]
    )


def test_intervals_cover_and_widen_with_the_gap():
    truth = pd.DataFrame(np.random.default_rng(0).normal(size=(8000, 4)).cumsum(axis=0)).add_prefix("x")
    incomplete = cut_gaps(truth)
    filled = tfdbench.impute(incomplete, "spectral", intervals=True)
    low, high = (filled.filter(like=suffix).to_numpy() for suffix in ("p05", "p95"))
    is_gap = incomplete.isna().to_numpy()
    assert ((low <= truth) & (truth <= high)).to_numpy()[is_gap].mean() == pytest.approx(0.9, abs=0.06)
    is_deep = incomplete.isna().rolling(41, center=True).min().to_numpy() == 1
    is_edge = is_gap & incomplete.notna().shift(fill_value=False).to_numpy()
    assert (high - low)[is_deep].mean() > 3 * (high - low)[is_edge].mean()


def test_gap_longer_than_any_test_is_reported():
    frame = pd.DataFrame({"x": np.where(np.abs(np.arange(600) - 300) < 150, np.nan, np.sin(np.arange(600)))})
    assert "The longest gap has 299 steps" in tfdbench.impute(frame, "lerp").attrs["tfdbench"]["report"]


def test_holdout_parts_are_disjoint_and_match_the_gaps_by_length():
    gaps = np.zeros((40_000, 3), dtype=bool)
    for start in range(100, 40_000, 2000):
        gaps[start : start + 40, :2] = True
    gaps[::100, 2] = True
    series = SeriesSet(np.where(gaps, np.nan, 1), Spans(np.array([0]), np.array([40_000])))
    selection, evaluation, _ = sample_holdout(series, Cells.locate(series, gaps), 0)
    assert not (selection & evaluation).any()
    for part in (selection, evaluation):
        assert not (part & gaps).any()
        assert (part[:, 0] == part[:, 1]).all()
        assert np.mean(Cells.locate(series.hide_cells(part), part).gap_length > 32) == pytest.approx(0.8, abs=0.05)


def test_evaluation_cells_change_no_weight_and_no_interval(monkeypatch):
    incomplete, holdouts = cut_gaps(make_plant(600)[["temperature", "twin"]]), []
    monkeypatch.setattr(
        driver, "sample_holdout", lambda *arguments: holdouts.append(sample_holdout(*arguments)) or holdouts[0]
    )
    first = tfdbench.impute(incomplete, intervals=True, **SMOKE)
    make_trial = Estimator._make_trial

    def corrupt_truth(self, hidden):
        trial = make_trial(self, hidden)
        return trial._replace(truth=trial.truth + 50) if hidden is holdouts[0].evaluation else trial

    monkeypatch.setattr(Estimator, "_make_trial", corrupt_truth)
    second = tfdbench.impute(incomplete, intervals=True, **SMOKE)
    pd.testing.assert_frame_equal(first, second)
    assert second.attrs["tfdbench"]["expected_mae"]["lerp"] > 5 > first.attrs["tfdbench"]["expected_mae"]["lerp"]


def test_failing_candidate_is_left_out(monkeypatch):
    monkeypatch.setattr(Correction, "fit", lambda *arguments: 1 / 0)
    filled = tfdbench.impute(cut_gaps(make_plant(600)))
    assert filled.notna().all(axis=None)
    assert "spectral-boost failed and was left out: ZeroDivisionError" in filled.attrs["tfdbench"]["report"]


@pytest.mark.parametrize("imputer", ["auto", "gaussian"])
def test_saved_model_fills_a_dead_sensor_and_survives_a_level_shift(imputer):
    columns = ["temperature", "twin", "meter"]
    tfdbench.impute(cut_gaps(make_plant()[columns]), imputer, save_model="model", **SMOKE)
    truth = make_plant(seed=1)[columns]
    filled = tfdbench.impute(truth.assign(twin=None), model="model")
    assert (filled["twin"] - truth["twin"]).abs().mean() < 0.2 * truth["twin"].std()

    truth += [20, 18, 6000]
    incomplete = cut_gaps(truth, seed=2)
    errors = [
        (output - truth).abs().sum()
        for output in (tfdbench.impute(incomplete, model="model"), tfdbench.impute(incomplete, "lerp"))
    ]
    assert (errors[0] <= 1.05 * errors[1]).all()


def test_long_table_is_filled_across_sensors():
    level = np.random.default_rng(0).normal(size=400).cumsum()
    wide = pd.DataFrame({"A": level, "B": 100 + 2 * level}, pd.date_range("2024", periods=400, freq="h", name="time"))
    truth = wide.melt(var_name="sensor", ignore_index=False).reset_index().iloc[5:]
    incomplete = truth.copy()
    incomplete.loc[600:640, "value"] = np.nan
    filled = tfdbench.impute(incomplete, id="sensor", **SMOKE)
    assert (filled["value"] - truth["value"]).abs().max() < 0.5


def test_ragged_series_are_filled_and_an_empty_one_is_named():
    lengths = [300, 250, 40, 3, 20]
    frame = pd.DataFrame(
        {"unit": np.repeat(list("abcde"), lengths), "x": np.sin(np.arange(613) / 5), "y": np.cos(np.arange(613) / 5)}
    )
    incomplete = frame.copy()
    incomplete.loc[(frame.index % 9 == 4) | (frame["unit"] == "e"), ["x", "y"]] = np.nan
    filled = tfdbench.impute(incomplete, id="unit", **SMOKE)
    assert (filled["x"] - frame["x"]).abs().mean() < 0.01
    assert filled["x"].isna().tolist() == (frame["unit"] == "e").tolist()
    assert filled.attrs["tfdbench"]["empty_series"] == ["e"]


def test_draws_differ_only_in_gaps_and_are_correlated_along_them():
    values = np.random.default_rng(0).normal(size=30_000).cumsum()
    values[np.arange(30_000) % 760 >= 700] = np.nan  # enough gaps to calibrate the spread
    draws = np.array(tfdbench.impute(values, "lerp", draws=30))
    assert (draws[:, :700] == values[:700]).all()
    assert np.corrcoef(draws[:, 729], draws[:, 730])[0, 1] > 0.8
    assert draws[:, 730::760].std(axis=0).mean() == pytest.approx(np.sqrt(61 / 4), rel=0.25)  # a Brownian bridge


def test_max_gap_flags_draws_and_json(cli):
    values = np.sin(np.arange(300) / 9).round(3)
    values[[0, 10, 11, 50, 51, 52]] = np.nan
    pd.DataFrame({"time": pd.date_range("2024", periods=300, freq="h"), "x": values}).to_csv("in.csv", index=False)
    summary = json.loads(
        cli("impute in.csv -o out.csv --imputer lerp --max-gap 2h --no-extrapolate --flags --draws 2 --json").stdout
    )
    assert (summary["filled_cells"], summary["skipped_cells"]) == (2, 4)
    assert summary["files"] == ["out.csv", "out.draw1.csv", "out.draw2.csv"]
    for name in summary["files"]:
        output = pd.read_csv(name)
        assert np.flatnonzero(output["x_filled"]).tolist() == [10, 11]
        assert np.flatnonzero(output["x"].isna()).tolist() == [0, 50, 51, 52]


def test_run_gives_whole_series_imputers_their_context():
    scores = tfdbench.run(
        make_plant(3000)[["visitors"]],
        ["spectral", "lerp", "gaussian"],
        rates=0.3,
        patterns="mixed",
        in_process=True,
        **SMOKE,
    )
    errors = scores.set_index("imputer")["mae"]
    assert errors["spectral"] < 0.5 * errors.drop("spectral").min()
    assert scores["hidden_cells"].nunique() == 1


def test_hidden_values_cannot_reach_a_whole_series_imputer():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=1000)})
    (task,) = load_tasks(Grid(datasets=frame, rates=0.3, patterns="mixed"))
    inputs = []
    task.series_task.score_test(lambda windows: inputs.append(windows) or Imputation(np.nan_to_num(windows)))
    for array in (inputs[0], task.series_task.fit_data.train.windows):
        assert not np.isin(task.test.values[task.test.hidden], array).any()
    assert np.isnan(inputs[0]).sum() == task.hidden_cells
