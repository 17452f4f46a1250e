"""Mixing weights of the candidates, for each column and type of gap."""

from itertools import product

import numpy as np

from tfdbench.arrays import Floats
from tfdbench.table_imputation.cells import Cells

GAP_TYPE_COUNT = 4
WEIGHT_STEPS = 4  # weights are multiples of one over this
# The evidence of a column's own gaps of one type is combined with these many gaps' worth of pooled evidence.
TYPE_PRIOR_GAPS = 6
OVERALL_PRIOR_GAPS = 6
COLUMN_PRIOR_GAPS = 4
PREFERENCE = 0.03  # the fraction by which a mix must beat the preferred candidate, on pooled evidence


def select_weights(errors: Floats, cells: Cells, column_count: int) -> Floats:
    """Return `[column, gap type, candidate]` weights, from `[candidate, cell]` errors. The last one is preferred."""
    options = _list_weight_options(len(errors))
    group_count = column_count * GAP_TYPE_COUNT
    groups = cells.column * GAP_TYPE_COUNT + cells.gap_type
    sums = np.array([np.bincount(groups, np.abs(weights @ errors), group_count) for weights in options]).T
    sums = sums.reshape(column_count, GAP_TYPE_COUNT, -1)
    gap_counts = cells.count_gaps(groups, group_count).reshape(column_count, GAP_TYPE_COUNT, 1)

    def score_options(axis: tuple[int, ...], max_gaps: float) -> Floats:
        """Return the log error of each option, weighted by the number of gaps behind it."""
        totals = sums.sum(axis, keepdims=True)
        log_errors = np.log(totals + 1e-3 * totals.mean(axis=-1, keepdims=True) + 1e-12)
        return np.minimum(gap_counts.sum(axis, keepdims=True), max_gaps) * log_errors

    scores = score_options((), np.inf) + score_options((1,), COLUMN_PRIOR_GAPS)
    scores += score_options((0,), TYPE_PRIOR_GAPS) + score_options((0, 1), OVERALL_PRIOR_GAPS)
    scores += PREFERENCE * (TYPE_PRIOR_GAPS + OVERALL_PRIOR_GAPS) * (1 - options[:, -1]) ** 2
    return options[scores.argmin(axis=-1)]


def _list_weight_options(candidate_count: int) -> Floats:
    counts = np.array(list(product(range(WEIGHT_STEPS + 1), repeat=candidate_count)))
    return counts[counts.sum(axis=1) == WEIGHT_STEPS] / WEIGHT_STEPS
