"""A plot of the longest filled gaps."""

import io
import warnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from tfdbench.table_imputation.result import TableImputation
from tfdbench.tables.reader import UserTable

MAX_PANELS = 8
MIN_CONTEXT_STEPS = 48
OBSERVED_COLOUR = "#555555"
FILLED_COLOUR = "#D55E00"


def plot_imputation(table: UserTable, result: TableImputation, image_format: str) -> bytes:
    """Plot the longest gap of each of the columns with the longest gaps, whole and with context on both sides."""
    cells = result.cells
    longest = [members.start + int(cells.gap_length[members].argmax()) for _, members in cells.get_column_slices()]
    longest = sorted(sorted(longest, key=lambda index: -cells.gap_length[index])[:MAX_PANELS])
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(12, 1 + 1.9 * len(longest)), layout="constrained")
        for number, index in enumerate(longest, start=1):
            _plot_gap(figure.add_subplot(len(longest), 1, number), table, result, index)
        if longest:
            figure.legend(
                *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
            )
        figure.suptitle(
            f"{table.name}, filled with {result.imputer}" if longest else f"{table.name} has no gap to fill"
        )
        content = io.BytesIO()
        figure.savefig(content, format=image_format, dpi=100)
    return content.getvalue()


def _plot_gap(axes: Axes, table: UserTable, result: TableImputation, index: int) -> None:
    cells, arrangement = result.cells, result.arrangement
    series, column = arrangement.series, cells.column[index]
    span = np.searchsorted(series.spans.ends, cells.step[index], side="right")
    context = max(cells.gap_length[index], MIN_CONTEXT_STEPS)
    start = max(cells.start[index] - context, series.spans.starts[span])
    end = min(cells.end[index] + context, series.spans.ends[span])
    observed = series.values[start:end, column]
    curves = np.tile(observed, (3, 1))
    is_shown = (cells.column == column) & (cells.step >= start) & (cells.step < end)
    curves[:, cells.step[is_shown] - start] = result.estimates[:, is_shown]

    steps, rows = np.unique(arrangement.row_steps, return_index=True)
    times = table.timeline.times.to_numpy()[rows]
    is_dated = times.dtype.kind == "M"
    positions = times.astype("datetime64[ms]").astype(np.int64) if is_dated else times
    axis = np.interp(np.arange(start, end), steps, positions)  # a step may have no row
    if is_dated:
        axis = axis.astype(np.int64).astype("datetime64[ms]")
    axes.plot(axis, curves[0], ".-", color=FILLED_COLOUR, linewidth=1, markersize=2, label="Filled")
    axes.fill_between(axis, *curves[1:], color=FILLED_COLOUR, alpha=0.2, linewidth=0, label="90% interval")
    axes.plot(axis, observed, ".-", color=OBSERVED_COLOUR, linewidth=1.3, markersize=3, label="Observed")
    axes.set_ylabel(arrangement.names[column])
    if is_dated:
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
