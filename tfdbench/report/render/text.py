"""Tables as terminal text or Markdown, and records as CSV. Users' names are escaped in each."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence

from tabulate import tabulate

from tfdbench.records import Record
from tfdbench.report.comparisons import Comparison
from tfdbench.report.rendered_figure import RenderedFigure
from tfdbench.report.score_tables import make_score_tables
from tfdbench.report.table import Table


def render_scores(comparisons: Sequence[Comparison]) -> str:
    return "\n\n".join(render_text(table) for comparison in comparisons for table in make_score_tables(comparison))


def render_text(table: Table) -> str:
    headers = [
        *(f"\n{key}" for key in table.keys),
        *(
            f"{'' if index else group}\n{measure}"
            for group in table.groups
            for index, measure in enumerate(table.measures)
        ),
    ]
    grid = tabulate(format_rows(table, str, {1: "*{}"}), headers, disable_numparse=True, colalign=_get_alignment(table))
    notes = ["* is the best.", *table.notes] if table.is_ranked else table.notes
    return "\n".join([table.title, "", grid, "", *notes])


def render_markdown(table: Table) -> str:
    rows = format_rows(table, escape_markdown, {1: "**{}**", 2: "<ins>{}</ins>"})
    headers = [*map(escape_markdown, table.headings)]
    grid = tabulate(rows, headers, tablefmt="pipe", disable_numparse=True, colalign=_get_alignment(table))
    return f"## {escape_markdown(table.title)}\n\n{grid}\n\n{escape_markdown(table.caption_notes)}\n"


def render_markdown_page(sections: Sequence[Table | RenderedFigure]) -> str:
    texts = [
        render_markdown(section)
        if isinstance(section, Table)
        else f"![{escape_markdown(section.title)}]({section.slug}.png)\n"
        for section in sections
    ]
    return "\n".join(["# Imputation results\n", *texts])


def render_csv(records: Sequence[Record]) -> str:
    rows = [record.to_row() for record in records]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(rows[0])
    # A spreadsheet would run text that starts as a formula does.
    writer.writerows(
        [re.sub(r"^(?=\s*[=+@-])", "'", value) if isinstance(value, str) else value for value in row.values()]
        for row in rows
    )
    return text.getvalue()


def format_rows(table: Table, escape: Callable[[str], str], styles: Mapping[int | None, str]) -> list[list[str]]:
    return [
        [escape(label) for label in row.labels]
        + [styles.get(cell.rank, "{}").format(escape(cell.text)) + escape(cell.detail) for cell in row.cells]
        for row in table.rows
    ]


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text).replace("\n", " ")


def _get_alignment(table: Table) -> list[str]:
    return ["left"] * len(table.keys) + ["right"] * len(table.groups) * len(table.measures)
