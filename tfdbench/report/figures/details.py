"""Detailed figures of one comparison. Each yields nothing if the records lack what it shows."""

from collections.abc import Iterator
from statistics import fmean, stdev

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from tfdbench.arrays import Floats
from tfdbench.published.tfd_paper import TABLE_3, Ablation
from tfdbench.records import Record
from tfdbench.report.comparisons import Column, Comparison
from tfdbench.report.figures.style import add_legend, get_line_style, make_panels, render_figure
from tfdbench.report.paper_tables import find_ablations
from tfdbench.report.rendered_figure import RenderedFigure

MAX_VARIABLES = 60
MIN_SECONDS = 0.1


def plot_error_by_cost(comparison: Comparison) -> Iterator[RenderedFigure]:
    columns = comparison.representative_columns
    figure, row = make_panels(len(columns), 6.5)
    for axes, column in zip(row, columns, strict=True):
        for entry in comparison.entries:
            if (error := entry.get_mean(column, "mae")) is not None:
                seconds = fmean(
                    (record.seconds.fit or 0) + (record.seconds.impute or 0) for record in entry.records[column]
                )
                axes.plot(max(seconds, MIN_SECONDS), error, markersize=8, **get_line_style(entry))
        axes.set(title=column.label, xlabel="Seconds to fit and score", ylabel="MAE")
        if axes.lines:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")  # the default is written in mathtext, which is off
            axes.minorticks_off()
    add_legend(figure, comparison.entries)
    yield render_figure(
        figure, f"error_by_cost_{comparison.slug}", f"Measured error against compute: {comparison.conditions}"
    )


def plot_error_by_variable(comparison: Comparison) -> Iterator[RenderedFigure]:
    for column in comparison.representative_columns:
        records = [(entry, entry.records[column]) for entry in comparison.entries if entry.get_values(column, "mae")]
        errors = [(entry, _compute_variable_errors(records)) for entry, records in records if records[0].by_variable]
        if not errors:
            continue
        # Lowest error first, subsampled evenly if there are too many.
        order = np.argsort(np.fmin.reduce([variable_errors for _, variable_errors in errors]))
        order = order[:: -(-len(order) // MAX_VARIABLES)]
        figure = Figure(figsize=(max(8, 3 + 0.27 * len(order)), 7), layout="constrained")
        axes = figure.subplots()
        names = comparison.get_variable_names(column)
        for entry, variable_errors in errors:
            axes.plot(variable_errors[order], **get_line_style(entry, linestyle="none"))
        axes.set_xticks(range(len(order)), [names[index] for index in order], rotation=90)
        axes.set(ylabel="MAE", ylim=0)
        add_legend(figure, [entry for entry, _ in errors])
        title = f"Measured error per variable, {column.label}: {comparison.conditions}"
        yield render_figure(figure, f"error_by_variable_{column.slug}_{comparison.slug}", title)


def plot_calibration(comparison: Comparison) -> Iterator[RenderedFigure]:
    curves = [
        (column, entry, np.mean([record.below_quantile for record in records], axis=0))
        for entry in comparison.entries
        for column, all_records in entry.records.items()
        if (records := [record for record in all_records if record.below_quantile])
    ]
    columns = [column for column in comparison.columns if any(column == curve[0] for curve in curves)]
    if not columns:
        return
    figure, row = make_panels(len(columns), 4.8)
    for column, entry, below in curves:
        levels = np.arange(1, len(below) + 1) / (len(below) + 1)
        row[columns.index(column)].plot(levels, below, **get_line_style(entry))
    for axes, column in zip(row, columns, strict=True):
        axes.axline((0, 0), (1, 1), color="grey", linestyle=":")
        axes.set(title=column.label, xlabel="Quantile of the draws", ylabel="True values below it")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    entries = {entry.label: entry for _, entry, _ in curves}
    add_legend(figure, list(entries.values()), [Line2D([], [], color="grey", linestyle=":", label="Calibrated")])
    yield render_figure(figure, f"calibration_{comparison.slug}", f"Measured calibration: {comparison.conditions}")


def plot_lambda_sweep(comparison: Comparison) -> Iterator[RenderedFigure]:
    swept = {
        ablation.lam: entry
        for ablation, entry in sorted(find_ablations(comparison).items())
        if ablation == Ablation(ablation.lam)
    }
    columns = [item for item in comparison.columns if sum(item in entry.records for entry in swept.values()) > 2]
    if not columns:
        return
    figure, row = make_panels(len(columns), 4.5)
    style = get_line_style(next(iter(swept.values())), linestyle="-", fillstyle="full")
    for axes, column in zip(row, columns, strict=True):
        errors_by_lambda = {lam: errors for lam, entry in swept.items() if (errors := entry.get_values(column, "mae"))}
        spreads = [stdev(item) if len(item) > 1 else np.nan for item in errors_by_lambda.values()]
        axes.errorbar(list(errors_by_lambda), [*map(fmean, errors_by_lambda.values())], spreads, **style)
        if levels := _get_published_sweep(column):
            axes.plot(*zip(*levels, strict=True), "x:", color="grey")
        axes.set(title=column.label, xlabel="λ: 0 is frequency only, 1 is time only", ylabel="MAE", xticks=list(swept))
    measured_handle = Line2D([], [], label="TFD (DFT), ± the deviation over runs", **style)
    published_handle = Line2D([], [], color="grey", linestyle=":", marker="x", label="Published (not measured here)")
    add_legend(
        figure,
        [],
        [measured_handle, published_handle] if any(map(_get_published_sweep, columns)) else [measured_handle],
    )
    yield render_figure(figure, f"lambda_{comparison.slug}", f"Measured error against λ: {comparison.conditions}")


def _get_published_sweep(column: Column) -> list[tuple[float, float]]:
    """Return the published MAE at each λ."""
    return sorted(
        (ablation.lam, scores[column, "mae"])
        for ablation, scores in TABLE_3.items()
        if ablation == Ablation(ablation.lam) and (column, "mae") in scores
    )


def _compute_variable_errors(records: list[Record]) -> Floats:
    cells, absolute = np.array([[sums.cells, sums.absolute] for record in records if (sums := record.by_variable)]).sum(
        0
    )
    return absolute / np.where(cells > 0, cells, np.nan)
