"""Error against rate, and against the training budget."""

from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from tfdbench.published.tfd_paper import TASKS, get_best_published_score, get_published_score
from tfdbench.report.comparisons import Column, Comparison, Entry
from tfdbench.report.figures.style import add_legend, get_line_style, make_panels, none_to_nan, render_figure
from tfdbench.report.rendered_figure import RenderedFigure
from tfdbench.report.table import ERROR_LABELS

MIN_BAR_SLOTS = 8  # or a single bar would fill its panel


def plot_error_by_rate(comparison: Comparison) -> RenderedFigure:
    """Plot a panel for each data set and metric. A data set with one rate, or with its own gaps, gets bars."""
    groups, metrics = comparison.column_groups, comparison.metrics
    height = 1 + 3.25 * len(metrics) + len(comparison.entries) / 6
    figure = Figure(figsize=(3 + 4.6 * len(groups), height), layout="constrained")
    for row, metric in zip(figure.subplots(len(metrics), len(groups), squeeze=False), metrics, strict=True):
        for axes, columns in zip(row, groups, strict=True):
            (_plot_bars if len(columns) == 1 else _plot_lines)(axes, comparison.entries, columns, metric)
    level = Line2D([], [], color="grey", linestyle=":", marker="x", label="Best published (not measured here)")
    add_legend(figure, comparison.entries, [level] if any(column in TASKS for column in comparison.columns) else [])
    return render_figure(figure, f"error_by_rate_{comparison.slug}", f"Measured error: {comparison.conditions}")


def plot_error_by_time(slug: str, budgeted: Sequence[Comparison]) -> RenderedFigure:
    """Plot a panel for each task, from comparisons that differ only in their budget, shortest first."""
    points: dict[Column, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    entries = {entry.label: entry for comparison in budgeted for entry in comparison.entries}
    for comparison in budgeted:
        for entry in comparison.entries:
            for column in entry.records:
                points[column][entry.label].append((comparison.budget or 0, none_to_nan(entry.get_mean(column, "mae"))))
    # A task that ran at one budget has no curve to show.
    points = {column: curve for column, curve in points.items() if max(map(len, curve.values())) > 1} or points
    budgets = [comparison.budget or 0 for comparison in budgeted]
    figure, row = make_panels(len(points))
    for axes, column in zip(row, points, strict=True):
        for label, curve in points[column].items():
            axes.plot(*zip(*curve, strict=True), **get_line_style(entries[label]))
            if level := get_published_score(entries[label].imputer, column, "mae"):
                axes.axhline(level, color=get_line_style(entries[label])["color"], linestyle=":")
        axes.set(title=column.label, xlabel="Seconds of training", ylabel="MAE", xscale="log")
        axes.set_xticks(budgets, [f"{budget:g}" for budget in budgets])
        axes.minorticks_off()
    levels = Line2D([], [], color="grey", linestyle=":", label="Published, in the method's colour")
    add_legend(figure, list(entries.values()), [levels])
    return render_figure(
        figure, f"error_by_time_{slug}", f"Measured error against training time: preset {budgeted[0].preset}"
    )


def _plot_lines(axes: Axes, entries: list[Entry], columns: list[Column], metric: str) -> None:
    rates = [column.rate or 0 for column in columns]
    for entry in entries:
        axes.plot(rates, [none_to_nan(entry.get_mean(column, metric)) for column in columns], **get_line_style(entry))
    axes.plot(rates, [none_to_nan(get_best_published_score(column, metric)) for column in columns], "x:", color="grey")
    axes.set(
        title=columns[0].group_label,
        xlabel="Fraction of observed cells hidden",
        ylabel=ERROR_LABELS[metric],
        xticks=rates,
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _plot_bars(axes: Axes, entries: list[Entry], columns: list[Column], metric: str) -> None:
    entries = [entry for entry in entries if columns[0] in entry.records]
    errors = [none_to_nan(entry.get_mean(columns[0], metric)) for entry in entries]
    bars = axes.barh(range(len(entries)), errors, color=[get_line_style(entry)["color"] for entry in entries])
    axes.bar_label(bars, fmt="%.3g", padding=3)
    if best := get_best_published_score(columns[0], metric):
        axes.axvline(best, color="grey", linestyle=":")
    axes.set_yticks(range(len(entries)), [entry.short_label for entry in entries])
    axes.set(title=columns[0].label, xlabel=ERROR_LABELS[metric])
    axes.margins(x=0.16)
    axes.set_ylim(max(len(entries), MIN_BAR_SLOTS) - 0.4, -0.6)
    axes.grid(visible=False, axis="y")
