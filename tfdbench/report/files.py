"""The files of a report."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from tfdbench.records import Record
from tfdbench.report.comparisons import Comparison, make_comparisons
from tfdbench.report.paper_tables import make_ablation_tables, make_published_tables, make_table_2
from tfdbench.report.render.html import render_html
from tfdbench.report.render.latex import render_latex, render_latex_document
from tfdbench.report.render.text import render_csv, render_markdown_page
from tfdbench.report.rendered_figure import RenderedFigure
from tfdbench.report.score_tables import make_band_table, make_cost_table, make_interval_table, make_score_tables
from tfdbench.report.selection import Selection
from tfdbench.report.summary import make_summary_table
from tfdbench.report.table import Table
from tfdbench.storage import require_writable, write_atomically


class Report(NamedTuple):
    comparisons: list[Comparison]
    files: list[str]


def write_report(
    records: Sequence[Record],
    output_directory: Path,
    latex: bool,
    figures: bool = True,
    selection: Selection | None = None,
) -> Report:
    selection = selection or Selection()
    records = selection.filter_records(records)
    comparisons = list(map(selection.arrange_comparison, make_comparisons(records)))
    require_writable(output_directory)
    sections: list[Table | RenderedFigure] = [table for table in _make_tables(comparisons) if table.rows]
    if figures:
        from tfdbench.report.figures import render_figures

        sections += render_figures(comparisons)
    texts = {
        "results.md": render_markdown_page(sections),
        "results.csv": render_csv(records),
        "results.html": render_html(sections),
    }
    if latex:
        texts |= {f"{section.slug}.tex": render_latex(section) for section in sections if isinstance(section, Table)}
        texts["report.tex"] = render_latex_document(sections)
    files = {name: text.encode() for name, text in texts.items()}
    for section in sections:
        if isinstance(section, RenderedFigure):
            files |= {f"{section.slug}.png": section.png, f"{section.slug}.pdf": section.pdf}
    for name, content in files.items():
        write_atomically(output_directory / name, content)
    return Report(comparisons, list(files))


def _make_tables(comparisons: Sequence[Comparison]) -> Iterator[Table]:
    for _, members in groupby(comparisons, lambda comparison: comparison.suite):
        yield make_summary_table(next(members))
    for comparison in comparisons:
        yield make_table_2(comparison)
        yield from make_ablation_tables(comparison)
        yield from make_score_tables(comparison)
        yield make_interval_table(comparison)
        yield make_band_table(comparison)
        yield make_cost_table(comparison)
    yield from make_published_tables(comparisons)
