"""The whole report as one self-contained HTML page."""

from base64 import b64encode
from collections.abc import Sequence

import jinja2

from tfdbench.records import Record
from tfdbench.report.rendered_figure import RenderedFigure
from tfdbench.report.table import Table


class _RecordIndex:
    """Assigns an anchor to each distinct set of records that some cell was computed from."""

    def __init__(self) -> None:
        self.groups: dict[tuple[int, ...], tuple[str, Sequence[Record]]] = {}
        self._descriptions: dict[int, tuple[str, str]] = {}

    def get_anchor(self, records: Sequence[Record]) -> str:
        return self.groups.setdefault(tuple(map(id, records)), (f"runs-{len(self.groups)}", records))[0]

    def describe_record(self, record: Record) -> tuple[str, str]:
        """Return the record's path and its outcome."""
        if id(record) not in self._descriptions:
            scores = ", ".join(f"{name} {value:.6g}" for name, value in record.metrics if value is not None)
            outcome = f"{record.format_name()}: {record.find_problem() or scores}"
            self._descriptions[id(record)] = record.get_relative_path().as_posix(), outcome
        return self._descriptions[id(record)]


def render_html(sections: Sequence[Table | RenderedFigure]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.tests["table"] = lambda section: isinstance(section, Table)
    return environment.get_template("report.html").render(sections=sections, index=_RecordIndex())
