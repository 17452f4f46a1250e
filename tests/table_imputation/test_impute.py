import csv
import inspect
import io
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tfdbench
from tfdbench.imputers.contract import Imputation, TableSize
from tfdbench.imputers.registry import load_imputer_type
from tfdbench.table_imputation.blending import impute_series
from tfdbench.windows import SeriesSet, Spans
from tfdbench_baselines.simple import Mean

LERP = "--imputer lerp"


def make_waves(rows=400, seed=0):
    generator = np.random.default_rng(seed)
    a = np.sin(np.arange(rows) / 2) + generator.normal(size=rows)
    truth = pd.DataFrame({"a": a, "b": 100 - 20 * a + generator.normal(size=rows)})
    return truth, truth.mask(generator.random(truth.shape) < 0.15)


def impute_text(cli, text, options=LERP):
    Path("in.csv").write_bytes(text.encode())
    result = cli(f"impute in.csv -o out.csv {options}")
    assert result.exit_code == 0, result.output
    return Path("out.csv").read_bytes().decode()


def test_only_gaps_change_and_fills_use_column_format(cli):
    text = '\ufeffTitle\r\n\r\nt;a;"n;b";c;e\r\n3;+3,00;"x\r\n""y""";"30%";\r\n1;{};NA;"{}";\r\n0;0,00;;"0%";'
    assert impute_text(cli, text.format("-200", ""), f"{LERP} --missing=-200") == text.format("1,00", "10%")


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('ab,;" \n', max_size=5), min_size=5, max_size=5), st.sampled_from([0, 1]))
def test_any_text_passes_through(cli, notes, quoting):
    def make_csv(middle):
        text = io.StringIO()
        rows = zip(range(5), ["x" + note for note in notes], [0, 2, middle, 6, 8], strict=True)
        csv.writer(text, quoting=quoting).writerows([["t", "note", "v"], *rows])
        return text.getvalue()

    assert impute_text(cli, make_csv("")) == make_csv(4)


def test_lerp_spans_a_gap_longer_than_a_window_but_never_two_series(cli):
    frame = pd.DataFrame({"id": [1] * 201 + [2] * 2, "x": [0, *[np.nan] * 199, 200, np.nan, 7]})
    assert tfdbench.impute(frame, "lerp", id="id")["x"].tolist() == pytest.approx([*range(201), 7, 7])


def test_auto_beats_lerp_and_estimates_its_error():
    truth, incomplete = make_waves(1000)
    filled = tfdbench.impute(incomplete, preset="smoke", intervals=True)
    summary, gaps = filled.attrs["tfdbench"], incomplete.isna().to_numpy()
    error = ((filled[["a", "b"]] - truth).abs() / truth.std()).to_numpy()[gaps].mean()
    assert error < 0.5 * summary["expected_mae"]["lerp"]
    assert error == pytest.approx(summary["expected_mae"][summary["imputer"]], rel=0.35)
    pd.testing.assert_frame_equal(filled[["a", "b"]].mask(gaps), incomplete, check_exact=True)
    is_covered = np.stack([truth[name].between(filled[f"{name}_p05"], filled[f"{name}_p95"]) for name in "ab"], axis=1)
    assert 0.8 < is_covered[gaps].mean() < 0.97
    assert filled["b_p05"].notna().tolist() == gaps[:, 1].tolist()


@pytest.mark.parametrize(
    "values",
    [[5.1, None, 5.1, 5.1], [None, 3.0], [3.0], [1e90, None, 3e90, 2e90], [1e-90, None, 3e-90], [1, *[None] * 60, 2]],
)
@pytest.mark.parametrize("imputer", ["auto", "tfd-fast"])
def test_degenerate_columns_get_bounded_fills(values, imputer):
    frame = pd.DataFrame({"x": values, "empty": np.nan}, dtype=float)
    short_training = {"steps": 2, "gaussian_steps": 2}
    filled = tfdbench.impute(frame, imputer, preset="smoke", settings=short_training, intervals=True)
    low, high = frame["x"].min(), frame["x"].max()
    assert filled["x"].between(2 * low - high, 2 * high - low).all()
    assert filled["empty"].isna().all()
    assert "stay empty: empty" in filled.attrs["tfdbench"]["report"]


def test_frame_keeps_its_index_and_types():
    index = pd.to_datetime(["2024-01-04", "2024-01-01", "2024-01-02"]).tz_localize("Europe/Rome")
    frame = pd.DataFrame({"n": pd.array([7, 1, None]), "f": np.float32([3, 0, np.nan]), "s": list("abc")}, index)
    expected = frame.assign(n=pd.array([7, 1, 3]), f=np.float32([3, 0, 1]))
    pd.testing.assert_frame_equal(tfdbench.impute(frame, "lerp"), expected)
    assert frame["n"].hasnans


def test_parquet_xlsx_and_npy_keep_their_format(cli):
    frame = pd.DataFrame({"when": pd.date_range("2024", periods=3), "n": pd.array([1, None, 5]), "=s": list("abc")})
    frame.set_index("when").to_parquet("in.parquet")
    frame.to_excel("in.xlsx", index=False, startrow=2)
    np.save("in.npy", np.float32([[[0], [np.nan], [2]], [[np.nan], [7], [9]]]))
    for suffix in ("parquet", "xlsx", "npy"):
        assert cli(f"impute in.{suffix} -o out.{suffix} {LERP}").exit_code == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), pd.read_parquet("in.parquet").fillna(3))
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active["B"]] == [None, None, "n", 1, 3, 5]
    np.testing.assert_array_equal(np.load("out.npy"), np.float32([[[0], [1], [2]], [[7], [7], [9]]]), strict=True)


def test_saved_model_fills_a_later_file_by_column_name(cli):
    _, incomplete = make_waves()
    incomplete.to_csv("first.csv", index=False)
    incomplete[["b", "a"]].to_csv("later.csv", index=False)
    short_training = "--imputer tfd-fast --preset smoke --set steps=3 gaussian_steps=3"
    assert cli(f"impute first.csv -o 1.csv {short_training} --save-model m --plot p.png").exit_code == 0
    assert cli("impute later.csv -o 2.csv --model m --imputer tfd-fast --intervals").exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv("2.csv")[["a", "b"]], pd.read_csv("1.csv"), atol=0.05)
    assert Path("p.png").stat().st_size
    incomplete[["a"]].to_csv("fewer.csv", index=False)
    assert "lacks columns that the model has: b" in cli("impute fewer.csv -o 3.csv --model m").stderr
    Path("m").write_bytes(Path("m").read_bytes()[:-9])
    assert "not a valid saved model" in cli("impute later.csv -o 3.csv --model m").stderr


def test_saved_model_cannot_choose_code_to_run(cli):
    Path("plugin.py").write_text("from tfdbench_baselines.simple import Mean\nopen('ran', 'w').close()")
    impute_text(cli, "a\n1\n\n3\n", "--imputer plugin.py:Mean --save-model m")
    Path("ran").unlink()
    assert "Name that with --imputer" in cli("impute in.csv -o out.csv --model m").stderr
    assert not Path("ran").exists()
    assert cli("impute in.csv -o out.csv --model m --imputer ./plugin.py:Mean").exit_code == 0


@pytest.mark.parametrize("options", ["-o in.csv", "-o link.csv", "-o o.csv --save-model in.csv", "-o o.parquet"])
def test_input_is_never_overwritten(cli, options):
    Path("in.csv").write_text("a\n1\n\n3\n")
    Path("link.csv").hardlink_to("in.csv")
    assert cli(f"impute in.csv {LERP} {options}").exit_code == 2
    assert Path("in.csv").read_text() == "a\n1\n\n3\n"


def test_file_may_follow_a_list_option(cli):
    Path("in.csv").write_text("a\n1\n-1\n3\n")
    assert cli(f"impute --missing=-1 in.csv -o out.csv {LERP}").exit_code == 0
    assert Path("out.csv").read_text() == "a\n1\n2\n3\n"


def test_blended_windows_have_no_discontinuities():
    class WindowLevel(Mean):
        fills_any_length = False

        def impute(self, windows):
            return Imputation(np.broadcast_to(np.nanmean(windows, axis=(1, 2), keepdims=True), windows.shape))

    values = np.stack([np.arange(500.0), np.full(500, np.nan)], axis=1)
    series = SeriesSet(values, Spans(np.array([0]), np.array([500])))
    (point,) = impute_series(WindowLevel(None, None), series, np.isnan(values), 48, lambda fraction: None)
    assert np.abs(np.diff(point)).max() < 2  # side by side, the windows would jump by 48


@pytest.mark.parametrize("index", [[0, 1, 10], [0, 2, 1], [0, 0, 0]])
def test_uneven_index_is_not_taken_for_consecutive_steps(index):
    with pytest.raises(tfdbench.InputError, match="rename_axis"):
        tfdbench.impute(pd.DataFrame({"x": [0, np.nan, 10]}, index), "lerp")


def test_named_index_is_the_time():
    frame = pd.DataFrame({"x": [0, np.nan, 10]}, [0, 1, 10]).rename_axis("time")
    assert tfdbench.impute(frame, "lerp")["x"].tolist() == [0, 1, 10]


@pytest.mark.parametrize(("freq", "as_text"), [("h", False), ("D", False), ("D", True), ("W", True), ("MS", False)])
@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
def test_daylight_saving_transition_is_regular(start, freq, as_text):
    times = pd.date_range(start, periods=40, freq=freq, tz="Europe/London")
    values = np.where(np.arange(40) % 3, np.nan, np.arange(40))
    frame = pd.DataFrame({"time": times.astype(str) if as_text else times, "x": values})
    assert tfdbench.impute(frame, "lerp")["x"].tolist() == pytest.approx(range(40))


def test_decimals_stay_decimals(cli):
    pd.DataFrame({"x": [Decimal("1.10"), None, Decimal("1.35"), Decimal("2.00")]}).to_parquet("in.parquet")
    assert cli(f"impute in.parquet -o out.parquet {LERP}").exit_code == 0
    assert pd.read_parquet("out.parquet")["x"][1] in (Decimal("1.22"), Decimal("1.23"))


@pytest.mark.parametrize("bad", [{"seed": -1}, {"budget": 0}])
def test_bad_seed_or_budget_is_rejected(bad):
    with pytest.raises(tfdbench.InputError, match=r"`seed` is -1|`budget` is 0"):
        tfdbench.impute(pd.DataFrame({"x": [0, np.nan, 10]}), **bad)


def test_wide_table_gets_no_more_work_than_a_long_one():
    imputer_type = load_imputer_type("tfd-fast")
    long, wide = (
        imputer_type.get_table_overrides("quick", TableSize(10**7, per_window)) for per_window in (1000, 24000)
    )
    assert wide["steps"] * 24000 == long["steps"] * imputer_type.configure("quick").batch_cells


def test_signatures_can_be_inspected():
    assert "frame" in inspect.signature(tfdbench.impute).parameters
    assert "datasets" in inspect.signature(tfdbench.run).parameters
