"""Tables as instruments and portals export them: each is filled correctly, or rejected with advice that works."""

import re
import shlex
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import tfdbench
from tfdbench.errors import InputError
from tfdbench.options import TableOptions
from tfdbench.tables.reader import read_table

CASES_DIRECTORY = Path(__file__).parent / "cases"
CASES = tomllib.loads((CASES_DIRECTORY / "cases.toml").read_text(encoding="utf-8"))
HOURS = pd.date_range("2024-05-01", periods=30, freq="h")


def count_numbers(line):
    return Counter(re.findall(r"-?\d+(?:\.\d+)?", line))


@pytest.mark.parametrize("name", CASES)
def test_export_is_filled_or_rejected(cli, name):
    case = CASES[name]
    result = cli(
        ["impute", str(CASES_DIRECTORY / name), "-o", name, "--imputer", "lerp", *case.get("options", "").split()]
    )
    if result.exit_code or "fills" not in case:
        assert (result.exit_code, case["refusal"] in result.stderr) == (2, True)
        return
    line_pairs = zip(
        *(path.read_bytes().decode().splitlines(True) for path in (CASES_DIRECTORY / name, Path(name))), strict=True
    )
    changes = [count_numbers(after) - count_numbers(before) for before, after in line_pairs if before != after]
    for new_numbers, expected in zip(changes, case["fills"], strict=True):
        value = float(next(iter(new_numbers)))  # the first of the row's filled cells
        assert expected == "any" or np.abs(np.subtract(expected, value)).min() < 0.051


def make_csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def with_cell(values, index, cell):
    return [*values[:index], cell, *values[index + 1 :]]


RAMP = list(range(100, 130))
GAPPED_RAMP = with_cell(RAMP, 5, "")
IRREGULAR = HOURS + pd.to_timedelta(np.resize([0, 7, 3, 11], 30), "min")
# The text, which piece of advice to follow, and the row and value that the column `v` must then have.
ADVICE = {
    "sentinel": (make_csv(time=HOURS, v=with_cell(RAMP, 5, -9999)), 0, 5, 105),
    "measurement like a sentinel": (make_csv(time=HOURS, v=with_cell(with_cell(RAMP, 6, ""), 5, 999)), 1, 6, 553),
    "huge value": (make_csv(time=HOURS, v=with_cell(RAMP, 5, "1e300")), 0, 5, 105),
    "word as a gap": (make_csv(time=HOURS, v=with_cell(RAMP, 5, "bad value")), 0, 5, 105),
    "column with words": (make_csv(time=HOURS, w=with_cell(RAMP, 7, "x"), v=GAPPED_RAMP), 1, 5, 105),
    "nil as zero": (make_csv(time=HOURS, v=with_cell(with_cell(RAMP, 6, ""), 5, "nil")), 0, 6, 54),
    "nil as a gap": (make_csv(time=HOURS, v=with_cell(RAMP, 5, "nil")), 1, 5, 105),
    "none as a gap": (make_csv(time=HOURS, v=with_cell(RAMP, 5, "none")), 1, 5, 105),
    "accounting dash": (make_csv(time=HOURS, v=with_cell(with_cell(RAMP, 6, ""), 5, " - ")), 0, 6, 54),
    "irregular times": (make_csv(time=IRREGULAR, v=GAPPED_RAMP), 0, 5, 105),
    "irregular times as rows": (make_csv(time=IRREGULAR, v=GAPPED_RAMP), 1, 5, 105),
    "duplicate month": (
        make_csv(time=[*pd.date_range("2020", periods=29, freq="ME"), pd.Timestamp("2022-05-31")], v=GAPPED_RAMP),
        0,
        5,
        105,
    ),
    "two ids": (
        make_csv(
            a=np.repeat(list("xyxy"), 3),
            b=np.repeat(list("ppqq"), 3),
            time=np.tile(HOURS[:3], 4),
            v=[1, "", 3, *range(20, 29)],
        ),
        0,
        1,
        2,
    ),
    "interleaved": (make_csv(time=HOURS, s=["A", "B"] * 15, v=with_cell([10, 1000] * 15, 5, "")), 0, 5, 1000),
    "interleaved as one series": (make_csv(time=HOURS, s=["A", "B"] * 15, v=GAPPED_RAMP), 1, 5, 105),
    "stacked": (make_csv(s=np.repeat(["A", "B"], 15), v=with_cell([1, 2, 3] * 5 + [50] * 15, 15, "")), 0, 15, 50),
    "counter as the time": (make_csv(v=[0, 1, 2, 3, 4, 5, "", 10], n=[0, 1, 2, 3, 4, 5, 6, 10]), 0, 6, 6),
    "counter as a variable": (make_csv(v=[0, 1, 2, 3, 4, 5, "", 11], n=[0, 1, 2, 3, 4, 5, 6, 10]), 1, 6, 8),
    "distant time": (make_csv(time=with_cell(list(HOURS), 29, pd.Timestamp("2204-05-02")), v=GAPPED_RAMP), 0, 5, 105),
    "midnight rollover": (make_csv(time=["22:00", "23:00", "00:00"], v=[1, "", 3]), 0, 1, 2),
    "decimal point": ("time;v\n1;1.000\n2;\n3;2.000\n", 0, 1, 1.5),
}


@pytest.mark.parametrize("name", ADVICE)
def test_following_advice_gives_the_right_fill(cli, name):
    text, advice_index, row, expected = ADVICE[name]
    Path("in.csv").write_text(text)
    command = ["impute", "in.csv", "-o", "out.csv", "--imputer", "lerp"]
    message = cli(command).stderr.strip()
    advice = re.findall(
        r"(--[a-z]+[ =](?!or |and ).+?)(?:\. [A-Z]|, or | or |\.$)",
        message.replace("--id. ", "").replace("--time, ", ""),
    )
    result = cli(command + shlex.split(advice[advice_index]))
    assert result.exit_code == 0, (message, result.stderr)
    assert float(pd.read_csv("out.csv", sep=None, engine="python")["v"][row]) == expected


def test_advice_never_averages_away_the_series(cli):
    Path("in.csv").write_text(make_csv(year=np.repeat([2020, 2021], 30), v=[*GAPPED_RAMP, *RAMP]))
    result = cli("impute in.csv -o out.csv")
    assert (result.exit_code, "--freq" in result.stderr) == (2, False)


TIME_FORMS = {
    "iso": lambda times: {"stamp": times.strftime("%Y-%m-%dT%H:%M")},
    "day first": lambda times: {"Date": times.strftime("%d.%m.%Y"), "Time": times.strftime("%H:%M")},
    "dotted clock": lambda times: {"Date": times.strftime("%d/%m/%Y"), "Time": times.strftime("%H.%M.%S")},
    "compact": lambda times: {"key": times.strftime("%Y%m%d%H%M")},
    "epoch": lambda times: {"at": times.as_unit("ms").asi8},
    "elapsed": lambda times: {"s": (times - times[0]).total_seconds().astype(int)},
    "parts": lambda times: {"Jahr": times.year, "Monat": times.month, "Tag": times.day, "Stunde": times.hour},
    "day of year": lambda times: {"A": times.year, "B": times.day_of_year, "C": times.hour * 100},
    "date and hour": lambda times: {"date": times.strftime("%Y%m%d"), "x": times.hour + 1},
    "interval": lambda times: {
        "span": times.strftime("%Y-%m-%d %H:%M - ") + (times + pd.Timedelta("1h")).strftime("%Y-%m-%d %H:%M")
    },
}
PREAMBLES = [
    "",
    "Station export\n\n",
    "# version 2, revised\n# id: 17\n",
    "lat{0}lon{0}elev{0}zone\n40.1{0}7.2{0}310{0}UTC\n\n",
]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    time_form=st.sampled_from(list(TIME_FORMS)),
    delimiter=st.sampled_from(",;\t| "),
    preamble=st.sampled_from(PREAMBLES),
    footer=st.sampled_from(["", "\nEnd of data\n"]),
    marker=st.sampled_from(["", "NA", "-9999", "MM"]),
    has_units=st.booleans(),
    has_decimal_comma=st.booleans(),
    is_reversed=st.booleans(),
)
def test_every_form_gives_the_same_series(
    time_form, delimiter, preamble, footer, marker, has_units, has_decimal_comma, is_reversed
):
    assume(delimiter != " " or (marker and time_form != "interval"))
    steps = np.delete(np.arange(80), [30, 31, 50])
    expected = np.where(
        np.isin(np.arange(80), steps) & (np.arange(80) != 29), np.sin(np.arange(80) / 3).round(2), np.nan
    )
    texts = pd.Series(expected[steps]).map("{:.2f}".format).replace("nan", marker)
    if has_decimal_comma and delimiter != ",":
        texts = texts.str.replace(".", ",")
    times = pd.Timestamp("2023-12-30 05:00") + pd.to_timedelta(steps, "h")
    frame = pd.DataFrame(TIME_FORMS[time_form](times) | {"level": texts.to_numpy()})
    header, _, body = (frame[::-1] if is_reversed else frame).to_csv(sep=delimiter, index=False).partition("\n")
    units = delimiter.join(["unit"] * (frame.shape[1] - 1) + ["m"]) + "\n" if has_units else ""
    Path("in.txt").write_text(f"{preamble.format(delimiter)}{header}\n{units}{body}{footer}")
    table = read_table("in.txt", TableOptions(missing=f"level={marker}" if marker else ()))
    np.testing.assert_array_equal(table.series.values, expected[:, None])


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([0.0, 1.0, 10.0]),
        pd.Index([0, 1, 10], name="depth"),
        pd.PeriodIndex(["2024-01", "2024-02", "2024-11"], freq="M"),
        pd.to_timedelta([0, 1, 10], "s"),
        pd.IntervalIndex.from_arrays([0, 1, 10], [1, 2, 11]),
        pd.Index(["2024-W01", "2024-W02", "2024-W11"]),
        pd.Index(["Jan", "Feb", "Nov"]),
        pd.Index(["2020Q1", "2020Q2", "2022Q3"]),
        pd.Index(pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-11"]).date, dtype="date32[pyarrow]"),
    ],
    ids=lambda index: str(index[0]),
)
def test_any_kind_of_index_is_the_time(index):
    assert tfdbench.impute(pd.DataFrame({"x": [0, np.nan, 10]}, index), "lerp")["x"].tolist() == [0, 1, 10]


def test_index_levels_are_ids_and_never_variables(cli):
    index = pd.MultiIndex.from_product([[1, 2], range(3)], names=["unit", "cycle"])
    frame = pd.DataFrame({"x": [1, 2, np.nan, 50, 60, 70]}, index)
    assert tfdbench.impute(frame, "lerp")["x"].tolist() == [1, 2, 2, 50, 60, 70]
    for stored in (frame, frame.reset_index(drop=True).set_axis(list(range(0, 12, 2)))):
        stored.to_parquet("in.parquet")
        assert read_table("in.parquet", TableOptions()).variables == ["x"]


@pytest.mark.parametrize("code", [-999, -9999, 32767, 65535, 9.96921e36])
def test_single_sentinel_in_a_wide_ranging_column_is_found(code):
    values = np.random.default_rng(0).uniform(0, 5000, 2000).round(1)
    values[700] = code
    with pytest.raises(InputError, match="lies far from"):
        read_table(pd.DataFrame({"x": values}), TableOptions())
    assert read_table(pd.DataFrame({"x": values}), TableOptions(missing=f"x={code}")).marker_counts.total() == 1


def test_header_row_overrides_detection():
    Path("in.csv").write_text("title,by\n7,8\n1,2\n,4\n")
    table = read_table("in.csv", TableOptions(header_row=2))
    assert (table.variables, len(table.rows)) == (["7", "8"], 2)


def test_total_under_month_names_is_not_data():
    Path("in.csv").write_text("month,x\nJanuary,1\nFebruary,2\nMarch,\nTotal,3\n")
    assert len(read_table("in.csv", TableOptions()).rows) == 3
