"""One imputed window, with a panel for each variable, as in the paper's Figures 4 to 7."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tfdbench.published.tfd_paper import TFD_IMPUTERS
from tfdbench.report.comparisons import Column, Comparison, Entry
from tfdbench.report.examples import Example, read_example
from tfdbench.report.figures.style import add_legend, get_line_style, render_figure
from tfdbench.report.rendered_figure import RenderedFigure

MAX_PANELS = 36
MAX_COLUMNS = 6
_POINTS: dict[str, Any] = {"markersize": 3.5, "linestyle": "none"}
_VISIBLE: dict[str, Any] = dict(_POINTS, color="#666666", marker="x", label="Visible")
_HIDDEN: dict[str, Any] = dict(_POINTS, color="#D55E00", marker="o", label="Hidden truth")


def plot_examples(comparison: Comparison) -> Iterator[RenderedFigure]:
    for column in comparison.columns:
        if examples := _select_examples(comparison, column):
            figure = _plot_grid(examples, comparison.get_variable_names(column))
            title = f"One test window of {column.label}, with the 90% interval where there are draws"
            yield render_figure(figure, f"example_{column.slug}_{comparison.slug}", f"{title}: {comparison.conditions}")


def _select_examples(comparison: Comparison, column: Column) -> list[tuple[Entry, Example]]:
    scored = [entry for entry in comparison.entries if entry.get_values(column, "mae")]
    examples = []
    for entry in sorted(scored, key=lambda entry: entry.get_mean(column, "mae") or 0):
        record = min(entry.records[column], key=lambda record: (record.fold, record.seed))
        if example := read_example(record.compute_identity()):
            examples.append((entry, example))
    return examples[:1] + [pair for pair in examples[1:] if pair[0].imputer in TFD_IMPUTERS][:1]


def _plot_grid(examples: list[tuple[Entry, Example]], names: list[str]) -> Figure:
    truth, hidden, *_ = examples[0][1]
    count = min(len(names), MAX_PANELS)
    time = np.arange(len(truth))
    column_count = min(MAX_COLUMNS, int(np.ceil(np.sqrt(count))))
    row_count = -(-count // column_count)
    figure = Figure(figsize=(max(8, 2.4 * column_count), 1.2 + 1.7 * row_count), layout="constrained")
    for variable in range(count):
        axes = figure.add_subplot(row_count, column_count, variable + 1)
        for entry, example in examples:
            axes.plot(example.point[:, variable], **get_line_style(entry, marker="", linewidth=1))
            if example.interval.size:
                low, high = example.interval[..., variable]
                axes.fill_between(time, low, high, color=get_line_style(entry)["color"], alpha=0.15, linewidth=0)
        for cells, style in ((~hidden[:, variable], _VISIBLE), (hidden[:, variable], _HIDDEN)):
            axes.plot(time[cells], truth[cells, variable], **style)
        axes.set_title(names[variable], fontsize=9)
        axes.tick_params(labelsize=7)
    handles = [Line2D([], [], **style) for style in (_VISIBLE, _HIDDEN)]
    add_legend(figure, [entry for entry, _ in examples], handles)
    return figure
