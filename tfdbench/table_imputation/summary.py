"""What was filled and what error to expect: as data, and as text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tabulate import tabulate

from tfdbench.arrays import Mask
from tfdbench.options import AUTO_IMPUTER
from tfdbench.table_imputation.cells import LENGTH_CLASS_STARTS
from tfdbench.table_imputation.result import TableImputation
from tfdbench.tables.reader import UserTable

MAX_LISTED_NAMES = 12
UNTESTED_LENGTH_RATIO = 1.5


def summarise_imputation(table: UserTable, result: TableImputation) -> dict[str, Any]:
    """Return the summary that `--json` prints and `attrs["tfdbench"]` holds. An unknown figure is None."""
    cells, evaluation, names = result.cells, result.evaluation, result.arrangement.names
    expected = dict(evaluation.expected_errors)
    combined = expected[result.imputer] = expected.pop(AUTO_IMPUTER)
    is_known = result.arrangement.series.observed.any(axis=0)[evaluation.gaps.column]  # a dead sensor has no holdout

    def average_errors(members: Mask, unit: float = 1.0) -> dict[str, float | None]:
        return {name: _compute_mean(errors[members & is_known] * unit) for name, errors in expected.items()}

    columns = {
        names[column]: {
            "filled_cells": int(np.count_nonzero(cells.column == column)),
            "expected_mae": average_errors(evaluation.gaps.column == column, result.deviation[column]),
        }
        for column in np.unique(evaluation.gaps.column)
    }
    length_classes = {
        _format_length_class(length_class): {
            "filled_cells": int(np.count_nonzero(cells.length_class == length_class)),
            "holdout_cells": int(np.count_nonzero(evaluation.cells.length_class == length_class)),
            "expected_mae": _compute_mean(combined[(cells.length_class == length_class) & is_known]),
            "coverage": _compute_mean(evaluation.is_covered[evaluation.cells.length_class == length_class]),
        }
        for length_class in np.unique(cells.length_class).tolist()
    }
    spans = table.series.spans
    is_empty_series = ~np.logical_or.reduceat(table.series.observed.any(axis=1), spans.starts)
    return {
        "imputer": result.imputer,
        "weights": result.weights,
        "expected_mae": average_errors(is_known),
        "coverage": _compute_mean(evaluation.is_covered),
        "filled_cells": len(cells),
        "skipped_cells": int(result.arrangement.gaps.sum()) - len(cells),
        "holdout_cells": len(evaluation.cells),
        "longest_gap": int(cells.gap_length.max(initial=0)),
        "longest_tested_gap": int(evaluation.cells.gap_length.max(initial=0)),
        "columns": columns,
        "gap_lengths": length_classes,
        "constraints": {
            name: rules
            for name, constraint in zip(names, result.constraints, strict=True)
            if (rules := constraint.model_dump(exclude_defaults=True))
        },
        "empty_series": [table.series_names[index] for index in np.flatnonzero(is_empty_series)],
        "empty_columns": [
            table.sheet.names[column] for column in table.empty_columns if column not in result.arrangement.row_columns
        ],
        "failures": result.failures,
    }


def format_imputation_summary(summary: Mapping[str, Any]) -> str:
    paragraphs = []
    if summary["holdout_cells"]:
        heading = (
            f"Expected mean absolute error, from {summary['holdout_cells']:,} holdout cells that selected nothing:"
        )
        paragraphs += [heading, _format_column_table(summary)]
        if summary["gap_lengths"]:
            paragraphs.append(_format_length_table(summary["gap_lengths"]))
    lines = list(_format_constraints(summary["constraints"]))
    lines += [f"{name} failed and was left out: {cause}" for name, cause in summary["failures"].items()]
    if not summary["holdout_cells"]:
        lines.append("There are too few values for a holdout, so the error is unknown.")
    elif summary["longest_gap"] > UNTESTED_LENGTH_RATIO * summary["longest_tested_gap"]:
        lines.append(
            f"The longest gap has {summary['longest_gap']:,} steps, and the longest that could be tested has "
            f"{summary['longest_tested_gap']:,}. The error and the intervals of longer gaps are extrapolated."
        )
    lines += [
        f"These {kind} have no value, so they stay empty: {_format_names(summary[f'empty_{kind}'])}."
        for kind in ("series", "columns")
        if summary[f"empty_{kind}"]
    ]
    if summary["skipped_cells"]:
        lines.append(
            f"{summary['skipped_cells']:,} cells stay empty, in gaps that are too long or at an end of a series."
        )
    weights = summary["weights"]
    method = (
        ", ".join(f"{name} ({weight:.0%})" for name, weight in weights.items())
        if len(weights) > 1
        else summary["imputer"]
    )
    lines.append(f"Filled {summary['filled_cells']:,} cells with {method}." if weights else "No cell was filled.")
    return "\n\n".join([*paragraphs, "\n".join(lines)])


def _compute_mean(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if values.size and np.isfinite(values).all() else None


def _format_length_class(index: int) -> str:
    start, *ends = LENGTH_CLASS_STARTS[index : index + 2]
    return f"{start} to {ends[0] - 1}" if ends else f"{start} or more"


def _format_number(value: float | None, format_spec: str = ".4g") -> str:
    return "-" if value is None else format(value, format_spec)


def _format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_NAMES
    return ", ".join(names[:MAX_LISTED_NAMES]) + (f" and {omitted_count} more" if omitted_count > 0 else "")


def _format_column_table(summary: Mapping[str, Any]) -> str:
    entries = [*summary["columns"].items(), ("All, in standard deviations", summary)]
    rows = [
        [name, entry["filled_cells"], *map(_format_number, entry["expected_mae"].values())] for name, entry in entries
    ]
    return tabulate(rows, ["Column", "Cells", *summary["expected_mae"]], disable_numparse=True)


def _format_length_table(length_classes: Mapping[str, Any]) -> str:
    rows = [
        [
            label,
            entry["filled_cells"],
            entry["holdout_cells"],
            _format_number(entry["expected_mae"]),
            _format_number(entry["coverage"], ".0%"),
        ]
        for label, entry in length_classes.items()
    ]
    headers = ["Gap length", "Cells", "Holdout cells", "Error, in standard deviations", "90% interval covers"]
    return tabulate(rows, headers, disable_numparse=True)


def _format_constraints(constraints: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    labels = {
        "low": "At least {:.12g}",
        "high": "At most {:.12g}",
        "is_whole": "Whole numbers",
        "codes": "Only values that occur",
        "is_cumulative": "Never decreasing",
        "is_circular": "Directions that wrap at 360",
        "zero_minutes": "Zero at the times of day at which they always are",
    }
    names_by_label = defaultdict(list)
    for name, rules in constraints.items():
        for key, value in rules.items():
            names_by_label[labels[key].format(value)].append(name)
    for label, names in list(names_by_label.items())[:MAX_LISTED_NAMES]:
        yield f"{label}: {_format_names(names)}."
