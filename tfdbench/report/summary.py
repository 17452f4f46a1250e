"""The summary table: one row for each method, with its MAE on each task, its mean rank and its skill."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from tfdbench.arrays import Floats
from tfdbench.report.bootstrap import RESAMPLE_COUNT, BootstrapScores
from tfdbench.report.comparisons import Column, Comparison, Entry
from tfdbench.report.table import EMPTY_CELL, TIE_NOTE, Cell, Row, Table, get_labels, make_metric_cell, rank_rows

REFERENCE_IMPUTER = "lerp"


def make_summary_table(comparison: Comparison) -> Table:
    """Return a table without rows unless several methods share several tasks."""
    columns, entries = _find_largest_grid(comparison)
    rows = []
    if len(columns) > 1 and len(entries) > 1:
        errors = np.array([[_stack_errors(entry, column) for column in columns] for entry in entries])
        ranks = rankdata(errors, axis=0).mean(axis=1)
        skill_cells = [EMPTY_CELL] * len(entries)
        for entry, reference in zip(entries, errors, strict=True):
            if entry.imputer == REFERENCE_IMPUTER and not entry.overrides and errors.all():
                skills = 100 * (1 - np.exp(np.log(errors / reference).mean(axis=1)))
                skill_cells = list(map(_make_estimate_cell, skills))
        error_rows = rank_rows(
            [
                Row(
                    entry.short_label,
                    [replace(make_metric_cell(entry, column, "mae"), detail="") for column in columns],
                )
                for entry in entries
            ]
        )
        for index in np.argsort(ranks[:, 0], kind="stable"):
            row = error_rows[index]
            rows.append(replace(row, cells=[*row.cells, _make_estimate_cell(ranks[index]), skill_cells[index]]))
    return Table(
        f"summary_{comparison.slug}",
        f"Measured MAE, rank and skill: {comparison.conditions}",
        [*get_labels(columns), "Mean rank", "Skill (%)"],
        [""],
        rows,
        [
            TIE_NOTE,
            "Skill is the reduction of lerp's MAE, as a geometric mean over the tasks. Brackets hold 95% intervals.",
        ],
    )


def _find_largest_grid(comparison: Comparison) -> tuple[list[Column], list[Entry]]:
    """Return the tasks and the methods that ran on all of them, preferring the most tasks that most methods share."""
    scored_columns = [
        [
            column
            for column in comparison.columns
            if "mae" in entry.bootstrap_scores.get(column, {}) and entry.get_values(column, "mae")
        ]
        for entry in comparison.entries
    ]
    grids = [
        (
            columns,
            [entry for entry, own in zip(comparison.entries, scored_columns, strict=True) if {*columns} <= {*own}],
        )
        for columns in map(list, dict.fromkeys(map(tuple, scored_columns)))
    ]
    return max(grids, key=lambda grid: (len(grid[1]) > len(comparison.entries) / 2, len(grid[0]), len(grid[1])))


def _stack_errors(entry: Entry, column: Column) -> Floats:
    """Return the MAE, followed by its value on each resample."""
    return np.append(entry.get_mean(column, "mae") or 0, entry.bootstrap_scores[column]["mae"].scores)


def _make_estimate_cell(values: Floats) -> Cell:
    interval = BootstrapScores(values[-RESAMPLE_COUNT:]).get_interval()
    return Cell(f"{values[0]:.1f}", float(values[0]), detail=f" ({interval.low:.1f} to {interval.high:.1f})")
