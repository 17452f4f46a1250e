import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tfdbench.errors import InputError
from tfdbench.options import TableOptions
from tfdbench.tables.reader import read_table

NAN = np.nan
EXPECTED = [[1.5, 1000], [NAN, 2000], [NAN, NAN], [4.25, NAN]]
CLEAN = "time,a,b\n2024-01-13 00:00,1.5,1000\n2024-01-13 01:00,,2000\n2024-01-13 03:00,4.25,\n"


def read_text_table(text, **options):
    Path("t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table("t.csv", TableOptions(**options))


def read_times(times, **options):
    return read_text_table("time;a\n" + "".join(f"{time};{index}\n" for index, time in enumerate(times)), **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        CLEAN.replace("1000", '"1,000"').replace(",,", ",N/A,"),
        CLEAN.replace("\n", ",\n"),
        "Sensors, January\n\n" + CLEAN.replace("b\n", "b\n,m,kg\n\n") + ",,\nTotal,5.75,3000\n",
        CLEAN.replace("2024-01-13", "13/01/2024"),
        CLEAN.replace("2024-01-13", "1/13/24").replace("00:00", "12:00 AM").replace("01:00", "1:00 am"),
        CLEAN.replace("2024-01-13", "13 Jan 2024"),
        CLEAN.replace("13 ", "13T").replace("00:00", "00:00Z").replace("01:00", "03:00+02:00"),
        CLEAN.replace("time", "Date,Time").replace("2024-01-13 ", "13.01.2024,"),
        CLEAN.replace("2024-01-13 0", "").replace(":00", ""),
        CLEAN.replace("time", "year,month,day,hour").replace("2024-01-13 ", "2024,1,13,").replace(":00", ""),
        CLEAN.partition("\n")[2],
        "time,a,b\n" + "".join(reversed(CLEAN.splitlines(keepends=True)[1:])),
        CLEAN + CLEAN,
    ],
)
def test_table_variants_parse_like_the_clean_table(text):
    np.testing.assert_array_equal(read_text_table(text).series.values, EXPECTED)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("time,a\n", "no rows of data"),
        ("name,kind\nx,y\nz,w\n", "no rows of data|no column of numbers"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN + "2024-01-13 03:00,5,\n", "row 4 .* row 5 .* --id.* --freq 1h"),
        (CLEAN + "2024-01-13 04:20,5,\n", "row 5 .* not a multiple .*--freq 1h"),
        (CLEAN + "2204-01-13 04:00,5,\n", "most distant time is '2204-01-13 04:00' in row 5"),
        (CLEAN + "2024-13-13 04:00,5,\n", "row 5 .* cannot be read as a time"),
        (CLEAN + ",5,\n" * 2, "2 of 5 rows have no time, from row 5"),
        (CLEAN + "2024-01-13 04:00,broken,1\n", "'broken' in row 5 .*--missing"),
        (CLEAN + "2024-01-13 04:00,inf,1\n", "row 5 .*--missing a=inf"),
        (CLEAN + "2024-01-13 04:00,1e300,1\n", "outside the magnitudes"),
        (CLEAN + "2024-01-13 04:00,1,5,1\n", "Row 5 has 4 fields"),
        (CLEAN + '2024-01-13 04:00,"1,1\n', "Row 5 has a stray quote"),
        ("time;a\n1;1,234\n2;2,345\n", "--decimal"),
        ("time,a\n01/01/2024,1\n02/01/2024,2\n03/01/2024,3\n", "row 3 .*--date-order"),
        ("a\n" + "1\n2\n3\n4\n5\n-200\n" * 5, "--missing a=-200"),
        ("time,a\n22:00,1\n23:00,2\n00:00,3\n", "next day"),
    ],
)
def test_ambiguous_table_is_rejected_with_its_cause(text, cause):
    with pytest.raises(InputError) as error:
        read_text_table(text)
    assert re.search(cause, error.value.format_for_cli())


def test_options_resolve_ambiguities():
    days = ["01/01/2024", "02/01/2024", "04/01/2024"]
    assert [read_times(days, date_order=order).frequency for order in ("dmy", "mdy")] == ["1D", "1 month"]
    assert [read_text_table("time;a\n1;1,234\n", decimal=mark).series.values.item() for mark in ",."] == [1.234, 1234]
    np.testing.assert_array_equal(read_times(["0:00", "0:40", "2:05"], freq="1h").series.values[:, 0], [0.5, NAN, 2])
    sentinels = "a\n" + "1\n2\n3\n4\n5\n-200\n" * 5
    assert [read_text_table(sentinels, missing=[item]).is_gap.sum() for item in ("-200.0", "none")] == [5, 0]
    assert read_text_table("température\n1\n".encode("cp1252"), encoding="cp1252").variables == ["température"]


def test_accounting_notation_is_parsed():
    assert read_text_table('a\n$1.50\n$2.00-\n"($1,000.00)"\n').series.values[:, 0].tolist() == [1.5, -2, -1000]


def test_hourly_frequency_resolves_date_order():
    hours = pd.date_range("2024-02-01", periods=100, freq="h")
    for form in ("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"):
        assert len(read_times(hours.strftime(form)).series.values) == 100


@pytest.mark.parametrize(
    ("times", "steps"),
    [
        ([0, 2, 4, 5, 7, 8], [0, 2, 4, 5, 7, 8]),
        ([45000, 45000.041667, 45000.083333, 45010], [0, 1, 2, 240]),
        (["2023-12-31", "2024-01-31", "2024-02-29", "2024-04-30"], [0, 1, 2, 4]),
        ([20240130, 20240131, 20240201], [0, 1, 2]),
        (["10:00:00", "11:00:02", "11:59:59", "14:00:00"], [0, 1, 2, 4]),
    ],
)
def test_absent_step_is_a_gap(times, steps):
    assert read_times(times).steps.tolist() == steps


def test_without_a_time_an_empty_row_is_a_gap_only_if_it_is_a_row():
    assert read_text_table("a,b\n1,2\n\n,\n3,4\n\n").is_gap.sum(axis=1).tolist() == [0, 2, 0]
    assert read_text_table("a\n1\n\n3\n").is_gap[:, 0].tolist() == [False, True, False]


def test_each_series_has_its_own_time_grid():
    table = read_text_table("Stay,hour,x,note\nb,7,1,u\na,0,2,v\nb,5,3,w\na,1,4,\n", id="stay")
    np.testing.assert_array_equal(table.series.values[:, 0], [2, 4, 3, NAN, 1])
    assert (table.series.spans.ends.tolist(), table.window, table.variables) == ([2, 5], 3, ["x"])


def test_ordinary_extremes_are_not_sentinels():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"rain": generator.exponential(size=500).round() * (generator.random(500) < 0.2)})
    frame = frame.assign(frost=generator.normal(4, 3, 500).round().clip(-1), sign=generator.choice([-1, 1], 500))
    frame = frame.assign(humidity=generator.uniform(50, 120, 500).clip(max=99))
    np.testing.assert_array_equal(read_table(frame, TableOptions()).series.values, frame)


def test_pickled_array_is_never_loaded():
    np.save("objects.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="not a readable array"):
        read_table("objects.npy", TableOptions())
