"""results/, reports/, thresholds.toml and the README must agree with each other and with the code."""

import pytest

from tfdbench import gate
from tfdbench.options import Grid
from tfdbench.records import require_records
from tfdbench.report.files import write_report
from tfdbench.runs.plan import make_plan


@pytest.fixture(scope="module")
def records(repository):
    return require_records(repository / "results")


def test_check_passes_with_the_defaults(cli, repository, monkeypatch):
    monkeypatch.chdir(repository)
    result = cli("check")
    assert result.exit_code == 0
    assert "No limit" not in result.stdout


def test_limits_are_within_ten_percent(records, repository):
    measured = {record.format_name(): record.metrics for record in records}
    for limit in gate.read_limits(repository / "thresholds.toml"):
        for metric, ceiling in limit.get_bounds().items():
            assert ceiling <= 1.1 * getattr(measured[limit.format_name()], metric)


def test_records_cover_the_current_default_grid(real_data, repository):
    assert not make_plan([Grid(datasets=["physionet", "airquality"])], repository / "results").fits


def test_reports_and_the_readme_are_made_from_the_records(records, repository, tmp_path):
    for name in write_report(records, tmp_path, latex=True, figures=False).files:
        if name not in ("results.md", "results.html", "report.tex"):  # these also hold the figures
            assert (repository / "reports" / name).read_bytes() == (tmp_path / name).read_bytes(), name
    tables = (tmp_path / "results.md").read_text(encoding="utf-8")
    assert (repository / "reports" / "results.md").read_text(encoding="utf-8").startswith(tables)
    table_2 = tables.split("\n\n")[2]
    assert table_2.startswith("| Method")
    assert table_2 in (repository / "README.md").read_text(encoding="utf-8")
