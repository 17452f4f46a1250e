import csv
import re
import shutil
import subprocess
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from matplotlib.backends.backend_agg import RendererAgg

from tfdbench.errors import InputError
from tfdbench.records import write_record
from tfdbench.report.bootstrap import BootstrapScores
from tfdbench.report.comparisons import make_comparisons
from tfdbench.report.figures import render_figures
from tfdbench.report.figures.errors import plot_error_by_time
from tfdbench.report.files import write_report
from tfdbench.report.paper_tables import make_published_table_2
from tfdbench.report.render.latex import render_latex
from tfdbench.report.render.text import render_markdown
from tfdbench.report.score_tables import make_cost_table, make_error_table, make_uncertainty_table
from tfdbench.report.table import Cell, Row, rank_rows

SPECIAL_CHARACTERS = r"[a]_50%&<b>|$x^{\y}~#*"


def make_error_tables(records):
    return [make_error_table(comparison) for comparison in make_comparisons(records)]


def get_cell_texts(table):
    return {row.label: [cell.text + cell.detail for cell in row.cells] for row in table.rows}


def test_best_is_bold_second_underlined_and_equal_figures_tie(make_record):
    scores = {"saits": (0.2, 0.9), "mean": (0.7, 0.6001), "lerp": (0.3, 0.6002), "csdi": (0.4, 0.8)}
    (table,) = make_error_tables([make_record(name, *pair) for name, pair in scores.items()])
    body = render_latex(table).split("\\midrule\n")[1].splitlines()
    assert body[:5] == [
        r"Mean & 0.700 & \textbf{0.600} \\",
        r"Lerp & \underline{0.300} & \textbf{0.600} \\",
        r"CSDI & 0.400 & \underline{0.800} \\",
        r"SAITS & \textbf{0.200} & 0.900 \\",
        r"\bottomrule",
    ]
    assert "**0.200**" in render_markdown(table)
    assert "preset quick" in table.title
    assert "not the paper's budget" in " ".join(table.notes)


def test_noisy_score_does_not_outrank_a_lower_one():
    noise = np.linspace(-1, 1, 1000)
    cells = [
        Cell("", value, bootstrap=BootstrapScores(value + spread * noise)) for value, spread in [(1, 0), (2, 0), (3, 9)]
    ]
    assert [row.cells[0].rank for row in rank_rows([Row("", [cell]) for cell in cells])] == [1, 2, 2]


def test_data_set_without_folds_is_in_the_first_table_only(make_record):
    records = [make_record("lerp"), make_record("saits"), make_record("saits", fold=1)]
    first, second = make_error_tables([*records, make_record("lerp", dataset="airquality", rate=None)])
    assert first.groups == ["PhysioNet 10%", "Air quality"]
    assert (second.groups, list(get_cell_texts(second))) == (["PhysioNet 10%"], ["SAITS"])


def test_time_is_shown_with_the_threads_that_it_took(make_record):
    machines = [{"device": "cpu", "threads": count, "peak_memory_mb": 1, "versions": {}} for count in (1, 8)]
    records = [
        make_record("saits", steps=9, seconds={"fit": 30, "impute": 2}, machines={"fit": machines[0]}),
        make_record("saits", steps=9, seconds={"fit": 10, "impute": 2}, machines={"fit": machines[1]}, seed=1),
    ]
    assert get_cell_texts(make_cost_table(*make_comparisons(records))) == {"SAITS": ["9", "20", "2", "1/8"]}


def test_under_trained_row_is_marked(make_record):
    records = [make_record("tfd-dct", 0.3, steps=9), make_record("saits", 0.25, steps=9), make_record("lerp", 0.9)]
    (table,) = make_error_tables(records)
    assert list(get_cell_texts(table)) == ["Lerp", "SAITS", "TFD (DCT) †"]
    assert "Under-trained" in table.notes[-1]


def test_failed_and_absent_cells_get_no_number(make_record):
    records = [make_record(), make_record(seed=1, status="failed"), make_record("mean", rate=0.5)]
    assert get_cell_texts(make_error_tables(records)[0]) == {
        "Mean": ["-", "-", "0.400", "0.700"],
        "Lerp": ["failed", "failed", "-", "-"],
    }


def test_presets_budgets_settings_and_versions_are_never_pooled(make_record):
    changes = [{}, {"preset": "paper"}, {"budget": 60.0}, {"overrides": {"lam": 0.5}}, {"variant": "99999999"}]
    actual = {
        table.slug: list(get_cell_texts(table))
        for table in make_error_tables([make_record(**change) for change in changes])
    }
    assert actual == {
        "error_paper": ["Lerp"],
        "error_quick": ["Lerp [variant 999999]", "Lerp [variant abcdef]", "Lerp [lam=0.5]"],
        "error_quick_60s": ["Lerp"],
    }


def test_rows_are_compared_only_on_folds_that_they_share(make_record):
    fold_zero, both = make_error_tables([make_record("mean", 0.7), make_record(mae=0.3), make_record(mae=0.5, fold=1)])
    assert get_cell_texts(fold_zero) == {"Mean": ["0.700", "0.700"], "Lerp": ["0.300", "0.700"]}
    assert get_cell_texts(both) == {"Lerp": ["0.400 ± 0.141 (n=2)", "0.700 ± 0.000 (n=2)"]}


def test_different_data_is_rejected(make_record):
    with pytest.raises(InputError, match="different data or masks"):
        make_comparisons([make_record(), make_record("mean", fingerprints={"mask": "1"})])


def test_uncertainty_is_shown_with_its_draws_only_where_there_are_samples(make_record):
    (comparison,) = make_comparisons([make_record(), make_record("csdi", crps=0.25)])
    assert get_cell_texts(make_uncertainty_table(comparison)) == {"CSDI": ["0.250", "0.900", "100"]}


def test_published_table_ranks_as_the_paper_does():
    latex = render_latex(make_published_table_2())
    assert r"TFD (DFT) & 0.211 & \underline{0.451} & \underline{0.297} & \textbf{0.644} & \underline{0.459}" in latex
    assert "Published" in latex


def test_names_are_escaped_in_markdown_and_latex(make_record):
    (table,) = make_error_tables([make_record(SPECIAL_CHARACTERS)])
    assert r"\[a\]\_50%\&\<b\>\|\$x^{\\y}\~#\*" in render_markdown(table)
    assert (
        r"{[}a{]}\_50\%\&\textless{}b\textgreater{}\textbar{}\$x\textasciicircum{}\{\textbackslash{}y\}"
        in render_latex(table)
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(make_record, tmp_path):
    records = [make_record("csdi", steps=1, crps=0.2, seed=seed) for seed in (0, 1)]
    write_report([*records, make_record(SPECIAL_CHARACTERS, dataset=SPECIAL_CHARACTERS + "é温")], tmp_path, latex=True)
    result = subprocess.run(["pdflatex", "-interaction=nonstopmode", "report.tex"], capture_output=True)
    assert result.returncode == 0, result.stdout
    assert b"error_by_rate_quick.pdf" in result.stdout.replace(b"\n", b"")


def test_names_are_escaped_in_html_and_csv(make_record, tmp_path):
    records = [make_record(SPECIAL_CHARACTERS), make_record("=1+1", dataset="<script>")]
    write_report(records, tmp_path, latex=False, figures=False)
    page = (tmp_path / "results.html").read_text(encoding="utf-8")
    assert "[a]_50%&amp;&lt;b&gt;|" in page
    assert page.count("<script>") == 1
    with (tmp_path / "results.csv").open(encoding="utf-8") as file:
        assert [row["imputer"] for row in csv.DictReader(file)] == [SPECIAL_CHARACTERS, "'=1+1"]


def test_each_number_on_the_page_links_to_its_record(make_record, tmp_path):
    records = [make_record("mean", 0.123), make_record("lerp", 0.456)]
    write_report(records, tmp_path, latex=False, figures=False)
    page = (tmp_path / "results.html").read_text(encoding="utf-8")
    for record in records:
        anchor = re.search(rf'href="#([\w-]+)">(<.>)?{record.metrics.mae}', page)[1]
        assert f'<li id="{anchor}"><code>{record.get_relative_path().as_posix()}<' in page


def test_real_run_gives_every_kind_of_figure(cli):
    cli("run --datasets synthetic --rates 0.5 --preset smoke --imputers lerp tfd-fast --set steps=2")
    assert cli("report").exit_code == 0
    kinds = {path.stem.partition("_s")[0] for path in Path("reports").glob("*.pdf")}
    assert kinds == {"error_by_rate", "error_by_cost", "error_by_variable", "calibration", "example"}


def test_command_writes_markdown_and_a_plot_always_and_latex_on_request(cli, make_record):
    records = [make_record(), make_record(SPECIAL_CHARACTERS, rate=0.5), make_record(dataset="airquality", rate=None)]
    for record in [*records, make_record("csdi", status="failed", dataset="airquality", rate=None)]:
        write_record("results" / record.get_relative_path(), record)
    assert cli("report").exit_code == 0
    assert {path.suffix for path in Path("reports").iterdir()} == {".md", ".csv", ".html", ".png", ".pdf"}
    assert matplotlib.image.imread("reports/error_by_rate_quick.png").std() > 0
    assert "## Published in the TFD paper" in Path("reports/results.md").read_text(encoding="utf-8")
    assert cli("report --latex --no-figures").exit_code == 0
    assert {path.stem for path in Path("reports").glob("*.tex")} == {"error_quick", "cost_quick", "published", "report"}


def test_no_figure_shows_raw_mathtext(make_record, monkeypatch):
    drawn = []
    monkeypatch.setattr(RendererAgg, "draw_text", lambda self, context, x, y, text, *_, **__: drawn.append(text))
    render_figures(make_comparisons([make_record(budget=budget) for budget in (15.0, 60.0)]))
    assert "Seconds to fit and score" in drawn
    assert not [text for text in drawn if "$" in text]


def test_task_with_one_budget_gets_no_panel_against_training_time(make_record):
    curve = [make_record("csdi", budget=budget) for budget in (15.0, 60.0)]
    lone = make_record("csdi", budget=60.0, rate=0.9)
    assert plot_error_by_time("", make_comparisons([*curve, lone])) == plot_error_by_time("", make_comparisons(curve))


def test_two_budgets_add_a_plot_against_training_time(make_record, tmp_path):
    records = [make_record(name, budget=budget) for name in ("tfd-fast", "csdi") for budget in (15.0, 60.0)]
    assert "error_by_time_quick.png" not in write_report(records[::2], tmp_path, latex=False).files
    assert "error_by_time_quick.png" in write_report(records, tmp_path, latex=False).files
    assert "tfd-fast (ours, not the paper's)" in (tmp_path / "results.md").read_text(encoding="utf-8")


def test_dollar_signs_in_a_name_stay_text_in_figures(cli):
    Path("c$o_$st.csv").write_text("a$x^$\n" + "\n".join(str(index % 7) for index in range(600)))
    assert cli(["run", "--datasets", "c$o_$st.csv", "--rates", "0.5", "--imputers", "lerp"]).exit_code == 0
    assert cli("report").exit_code == 0
