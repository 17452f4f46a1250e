"""Which figures a report has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import matplotlib

from tfdbench.report.comparisons import Comparison
from tfdbench.report.figures import details, errors
from tfdbench.report.figures.example import plot_examples
from tfdbench.report.figures.style import STYLE, limit_entries, select_leading_entries
from tfdbench.report.rendered_figure import RenderedFigure


def render_figures(comparisons: Sequence[Comparison]) -> list[RenderedFigure]:
    with matplotlib.rc_context(STYLE):
        return list(_generate_figures(comparisons))


def _generate_figures(comparisons: Sequence[Comparison]) -> Iterator[RenderedFigure]:
    budget_series = defaultdict(list)
    for comparison in comparisons:
        yield errors.plot_error_by_rate(select_leading_entries(comparison))
        if comparison.budget:
            budget_series[replace(comparison, budget=None).slug].append(limit_entries(comparison))
    yield from (errors.plot_error_by_time(slug, series) for slug, series in budget_series.items() if len(series) > 1)

    largest = max(comparisons, key=lambda comparison: len(comparison.entries))
    for plot in (details.plot_error_by_cost, details.plot_error_by_variable, details.plot_calibration, plot_examples):
        yield from plot(limit_entries(largest))
    for comparison in comparisons:
        yield from details.plot_lambda_sweep(comparison)
