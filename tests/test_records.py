import json

import pytest

from tfdbench.errors import InputError
from tfdbench.records import find_records, read_record, write_record


def test_round_trip_also_as_a_windows_editor_saves_it(make_record, tmp_path):
    record, path = make_record(overrides={"steps": None}, crps=0.3), tmp_path / "a.json"
    write_record(path, record)
    assert read_record(path) == record
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_record(path) == record


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda fields: json.dumps(fields)[:-9], "not a valid record"),
        (lambda fields: "", "not a valid record"),
        (lambda fields: "[]", "not a valid record"),
        (lambda fields: json.dumps(fields | {"metrics": {"mae": "0.1"}}), "metrics.mae"),
        (lambda fields: json.dumps(fields | {"status": "fine"}), "status"),
        (lambda fields: json.dumps(fields | {"schema": 2}), "record schema 2"),
    ],
)
def test_corrupt_record_is_named(make_record, tmp_path, edit, cause):
    (tmp_path / "bad.json").write_text(edit(make_record().model_dump()))
    with pytest.raises(InputError, match=rf"bad\.json.*{cause}"):
        find_records(tmp_path)


def test_copied_record_is_not_counted_twice(make_record, tmp_path):
    for name in ("a.json", "copy/a.json"):
        write_record(tmp_path / name, make_record())
    with pytest.raises(InputError, match="same run"):
        find_records(tmp_path)
