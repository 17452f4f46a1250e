"""Writing changes the gaps and nothing else."""

import gzip
import os
import re
import threading
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from click.testing import CliRunner

import tfdbench
from tfdbench.cli.main import main
from tfdbench.table_imputation.candidate import Candidate

LERP = "--imputer lerp"
TEXT = "a,b\n1,x\n,y\n3,z\n"
FILLED_TEXT = "a,b\n1,x\n2,y\n3,z\n"
needs_posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and pipes")


@pytest.fixture
def source():
    Path("in.csv").write_text(TEXT)
    return Path("in.csv")


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_workbook_keeps_formula_values_and_other_parts(cli):
    workbook = openpyxl.Workbook()
    for row in [["step", "a", None, 99], [1, 0.5], ["=A2+1", None], [3, 1.5]]:
        workbook.active.append(row if row[0] != "step" else row[:2])
    workbook.active["D3"] = 99
    workbook.active["XFD1"].font = openpyxl.styles.Font(bold=True)
    workbook.save("draft.xlsx")
    members = read_members("draft.xlsx") | {"xl/drawings/drawing1.xml": b"<box/>"}
    sheet_path = "xl/worksheets/sheet1.xml"
    members[sheet_path], count = re.subn(rb"</f><v ?(/>|></v>)", b"</f><v>2</v>", members[sheet_path])
    assert count == 1
    with zipfile.ZipFile("in.xlsx", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)

    assert cli(f"impute in.xlsx -o out.xlsx {LERP} --flags").exit_code == 0
    rows = list(openpyxl.load_workbook("out.xlsx", data_only=True).active.iter_rows(max_col=5, values_only=True))
    assert rows[0] == ("step", "a", None, None, "a_filled")
    assert rows[2] == (2, 1, None, 99, 1)
    assert openpyxl.load_workbook("out.xlsx").active["A3"].value == "=A2+1"
    changed = {name for name, content in read_members("out.xlsx").items() if content != members[name]}
    assert changed <= {sheet_path, "xl/workbook.xml"}


def test_gap_in_a_formula_is_rejected_before_training(cli, monkeypatch):
    workbook = openpyxl.Workbook()
    for row in [["a", "b"], [1, 5], ["=1/0", 7], [3, 4]]:
        workbook.active.append(row)
    workbook.save("in.xlsx")
    monkeypatch.delattr(Candidate, "fit")
    assert "A3 is a formula or is merged" in cli("impute in.xlsx -o out.xlsx").stderr


def test_parquet_keeps_its_types_and_codec(cli):
    columns = {
        "day": pa.array(pd.date_range("2024", periods=3).date, pa.date32()),
        "amount": pa.array([Decimal(0), None, Decimal(3)], pa.decimal128(38, 8)),
        "count": pa.array([1, None, 5], pa.uint8()),
        "blob": pa.array([b"\xff", None, b"\x00"]),
        "tags": pa.array([[1], [], None]),
    }
    pyarrow.parquet.write_table(pa.table(columns), "in.parquet", compression="zstd")
    assert cli(f"impute in.parquet -o out.parquet {LERP}").exit_code == 0
    file = pyarrow.parquet.ParquetFile("out.parquet")
    assert file.schema_arrow == pyarrow.parquet.read_schema("in.parquet")
    assert file.metadata.row_group(0).column(1).compression == "ZSTD"
    assert file.read().to_pylist()[1] == {
        "day": pd.Timestamp("2024-01-02").date(),
        "amount": 1.5,
        "count": 3,
        "blob": None,
        "tags": [],
    }


def test_sparse_column_stays_sparse():
    frame = pd.DataFrame({"x": pd.arrays.SparseArray([1, np.nan, 3])})
    expected = pd.DataFrame({"x": pd.arrays.SparseArray([1.0, 2, 3])})
    pd.testing.assert_frame_equal(tfdbench.impute(frame, "lerp"), expected)


def test_identifiers_keep_their_digits_and_a_wide_preamble_adds_no_delimiter(cli):
    text = "one,two,three,four,five\n\nid,zip,v\n1234567890123456789,02134,1\n,{},{}\n1234567890123456789,02134,3\n"
    Path("in.csv").write_text(text.format("", ""))
    cli(f"impute in.csv -o out.csv {LERP}")
    assert Path("out.csv").read_text() == text.format("02134", 2)


def test_gzip_and_standard_streams():
    Path("in.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    assert CliRunner().invoke(main, f"impute in.csv.gz -o out.csv.gz {LERP}").exit_code == 0
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode() == FILLED_TEXT
    assert CliRunner().invoke(main, f"impute - -o - {LERP}", input=TEXT).stdout == FILLED_TEXT


@needs_posix
def test_named_pipe_is_read_once(cli):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=(TEXT,), daemon=True).start()
    assert cli(f"impute pipe -o - {LERP}").stdout == FILLED_TEXT


@needs_posix
@pytest.mark.parametrize("private_name", ["in.csv", "out.csv"])
def test_output_is_no_more_readable_than_the_input_or_the_file_it_replaces(cli, source, private_name):
    Path(private_name).touch()
    Path(private_name).chmod(0o600)
    assert cli(f"impute in.csv -o out.csv {LERP} --save-model model --plot plot.png").exit_code == 0
    for name in ["out.csv", "model", "plot.png"] if private_name == "in.csv" else ["out.csv"]:
        assert Path(name).stat().st_mode & 0o777 == 0o600


@needs_posix
def test_cached_example_windows_are_private(cli):
    cli("run --datasets synthetic --rates 0.5 --imputers lerp")
    assert [path.stat().st_mode & 0o777 for path in Path("cache/examples").iterdir()] == [0o600]


@needs_posix
def test_symlink_is_followed(cli, source):
    Path("out.csv").symlink_to("target.csv")
    cli(f"impute in.csv -o out.csv {LERP}")
    assert (Path("out.csv").is_symlink(), Path("target.csv").read_text()) == (True, FILLED_TEXT)


@pytest.mark.parametrize(
    ("options", "mode", "cause"),
    [
        ("-o other.csv", 0o444, "read-only"),
        ("-o out.csv --save-model other.csv", 0o644, "not a saved model"),
        ("-o out.tsv", 0o644, "not a tab"),
    ],
)
def test_wrong_file_is_not_replaced(cli, source, options, mode, cause):
    Path("other.csv").write_text("precious")
    Path("other.csv").chmod(mode)
    result = cli(f"impute in.csv {LERP} {options}")
    assert (result.exit_code, cause in result.stderr, Path("other.csv").read_text()) == (2, True, "precious")


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("time,v", ["13/01/2024 22:00,1", "13/01/2024 23:00,2", "14/01/2024 00:00,3", "14/01/2024 01:00,4"]),
        (
            "time,v",
            [
                "2024-01-13T04:00:00+02:00,4",
                "2024-01-13T03:00:00+02:00,3",
                "2024-01-13T02:00:00+02:00,2",
                "2024-01-13T01:00:00+02:00,1",
            ],
        ),
        ("time,v", ["2023-12-31,1", "2024-01-31,2", "2024-02-29,3", "2024-03-31,4"]),
        ("year,month,day,v", ["2024,1,30,1", "2024,1,31,2", "2024,2,1,3", "2024,2,2,4"]),
        ("epoch,v", ["1714521600000,1", "1714521660000,2", "1714521720000,3", "1714521780000,4"]),
        ("s;time;v", ['"A";0,5;1', '"A";1,0;2', '"A";1,5;3', '"A";2,0;4']),
    ],
)
def test_added_rows_are_written_like_the_others(cli, header, rows):
    Path("in.csv").write_bytes("\r\n".join([header, *rows[:2], rows[3]]).encode())
    result = cli(f"impute in.csv -o out.csv {LERP} --add-rows" + (" --id s" if ";" in header else ""))
    assert result.exit_code == 0, result.stderr
    assert Path("out.csv").read_bytes().decode() == "\r\n".join([header, *rows])


def test_rows_are_added_to_frames_and_parquet(cli):
    complete = pd.DataFrame({"x": [0.0, 1, 2, 3]}, pd.date_range("2024", periods=4, freq="h", tz="Asia/Tokyo"))
    frame = complete.iloc[[0, 1, 3]]
    pd.testing.assert_frame_equal(tfdbench.impute(frame, "lerp", add_rows=True), complete, check_freq=False)
    frame.to_parquet("in.parquet")
    assert cli(f"impute in.parquet -o out.parquet {LERP} --add-rows").exit_code == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), complete, check_freq=False)
