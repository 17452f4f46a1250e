"""The style that all figures share. An imputer has one colour and one marker throughout."""

import io
import textwrap
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import seaborn
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tfdbench.report.comparisons import Comparison, Entry
from tfdbench.report.rendered_figure import RenderedFigure

STYLE = {**seaborn.axes_style("whitegrid"), "text.parse_math": False, "pdf.fonttype": 42, "lines.markersize": 5}
MAX_ENTRIES = 20
MAX_LINES = 8
TITLE_CHARACTERS_PER_INCH = 10
# From the colour-blind-safe palettes of Okabe and Ito and of Paul Tol. None has this many, so the markers differ too.
_IMPUTER_STYLES = {
    "mean": ("#BBBBBB", "_"),
    "lerp": ("#777777", "|"),
    "brits": ("#E69F00", "D"),
    "gpvae": ("#DDCC77", "<"),
    "ssgan": ("#999933", ">"),
    "timesnet": ("#663333", "^"),
    "csdi": ("#CC79A7", "v"),
    "csbi": ("#882255", "p"),
    "csbi-warmup": ("#FFAABB", "h"),
    "saits": ("#D55E00", "P"),
    "moderntcn": ("#117733", "d"),
    "lscd": ("#AA4499", "X"),
    "tfd-dft": ("#56B4E9", "o"),
    "tfd-dct": ("#0072B2", "s"),
    "tfd-dwt": ("#009E73", "8"),
    "imputeformer": ("#CC3311", "1"),
    "helix": ("#EE3377", "2"),
    "gaussian": ("#332288", "+"),
    "spectral": ("#88CCEE", "3"),
    "spectral-boost": ("#44AA99", "4"),
    "tfd-fast": ("#000000", "*"),
}
_OTHER_COLOURS = ("#EE8866", "#44BB99", "#77AADD", "#AAAA00", "#EE3377", "#225555", "#222255")
_OTHER_MARKERS = "234xH"
_DASHES = ("--", "-.", (0, (1, 1)), (0, (5, 1, 1, 1, 1, 1)))


def get_line_style(entry: Entry, **changes: Any) -> dict[str, Any]:
    """Return matplotlib's keywords for a line. Changed settings are dashed, with hollow markers."""
    code = zlib.crc32(entry.imputer.encode())
    other = _OTHER_COLOURS[code % len(_OTHER_COLOURS)], _OTHER_MARKERS[code % len(_OTHER_MARKERS)]
    colour, marker = _IMPUTER_STYLES.get(entry.imputer, other)
    changed = {"linestyle": _DASHES[zlib.crc32(entry.label.encode()) % len(_DASHES)], "fillstyle": "none"}
    return {"color": colour, "marker": marker} | (changed if entry.overrides else {}) | changes


def limit_entries(comparison: Comparison) -> Comparison:
    """If there are too many entries to distinguish, keep only the first of each imputer."""
    if len(comparison.entries) <= MAX_ENTRIES:
        return comparison
    first_entries: dict[str, Entry] = {}
    for entry in comparison.entries:
        first_entries.setdefault(entry.imputer, entry)
    return replace(comparison, entries=list(first_entries.values()))


def select_leading_entries(comparison: Comparison) -> Comparison:
    """Keep lerp and the entries with the lowest errors relative to each task's best, so that lines stay readable."""
    entries = limit_entries(comparison).entries
    errors = pd.DataFrame(
        [[entry.get_mean(column, "mae") for column in comparison.columns] for entry in entries], dtype=float
    )
    errors = errors.loc[:, errors.count() >= 2 / 3 * errors.count().max()]  # a task that few ran would bias the mean
    leading = (errors / errors.min()).mean(axis=1).fillna(np.inf).nsmallest(MAX_LINES).index
    selected = [entry for index, entry in enumerate(entries) if index in leading or entry.imputer == "lerp"]
    return replace(comparison, entries=selected)


def make_panels(count: int, height: float = 5.5) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(3 + 3.4 * count, height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def add_legend(figure: Figure, entries: Sequence[Entry], extras: Sequence[Line2D] = ()) -> None:
    handles = [*(Line2D([], [], **get_line_style(entry)) for entry in entries), *extras]
    labels = [*(entry.label for entry in entries), *(str(extra.get_label()) for extra in extras)]
    figure.legend(handles, labels, loc="outside lower center", ncols=int(figure.get_figwidth() / 2.9), frameon=False)


def render_figure(figure: Figure, slug: str, title: str) -> RenderedFigure:
    # matplotlib's own wrapping parses a `$` in a user's name as mathematics, whatever `text.parse_math` says.
    figure.suptitle(textwrap.fill(title, int(TITLE_CHARACTERS_PER_INCH * figure.get_figwidth())))
    png, pdf = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box, and the tables have the name
        figure.savefig(png, format="png", dpi=100)
        figure.set_layout_engine("none")  # the layout is slow, and already computed
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return RenderedFigure(slug, title, png.getvalue(), pdf.getvalue())


def none_to_nan(value: float | None) -> float:
    return float("nan") if value is None else value
