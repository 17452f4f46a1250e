"""Tables in the layouts of the TFD paper: its Tables 2 and 3, measured and as published."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import sqrt
from statistics import fmean, stdev

from tfdbench.published import tsi_bench
from tfdbench.published.labels import PUBLISHED_LABELS
from tfdbench.published.tfd_paper import ABLATIONS, TABLE_2, TABLE_3, TASKS, TFD_IMPUTERS, Ablation, Scores, TaskKey
from tfdbench.report.comparisons import Column, Comparison, Entry
from tfdbench.report.score_tables import make_error_table
from tfdbench.report.table import (
    EMPTY_CELL,
    ERROR_LABELS,
    TIE_NOTE,
    Cell,
    Row,
    Table,
    get_labels,
    make_error_cells,
    make_number_cell,
    rank_rows,
)

ABLATION_HEADINGS = ["λ", "Transform", "Embedding"]
MIN_SEEDS = 3


def make_table_2(comparison: Comparison) -> Table:
    """Return the error table, limited to the paper's tasks and default settings; empty if that removes nothing."""
    columns = [column for column in comparison.columns if column in TASKS]
    entries = [entry for entry in comparison.entries if not entry.overrides and entry.records.keys() & set(columns)]
    is_unchanged = (len(columns), len(entries)) == (len(comparison.columns), len(comparison.entries))
    table = make_error_table(replace(comparison, columns=columns, entries=[] if is_unchanged else entries))
    return replace(table, slug=f"table2_{comparison.slug}", title=f"Table 2, measured: {comparison.conditions}")


def find_ablations(comparison: Comparison) -> dict[Ablation, Entry]:
    """Return the entries that are rows of Table 3, in the paper's order; none unless one of its settings changed."""
    entries = {}
    for entry in comparison.entries:
        if entry.imputer in TFD_IMPUTERS and entry.overrides.keys() <= ABLATIONS[0].overrides.keys():
            all_settings = [record.settings for records in entry.records.values() for record in records]
            ablations = {
                Ablation(*map(settings.__getitem__, Ablation._fields)) for settings in all_settings if settings
            }
            if len(ablations) == 1:  # the paper preset's own λ depends on the task
                entries[ablations.pop()] = entry
    if len(entries) < 2 or not any(entry.overrides for entry in entries.values()):
        return {}
    return {ablation: entries[ablation] for ablation in (*ABLATIONS, *sorted(entries)) if ablation in entries}


def make_ablation_tables(comparison: Comparison) -> list[Table]:
    entries = find_ablations(comparison)
    if not entries:
        return []
    changed_entries = [entry for entry in entries.values() if entry.overrides]
    columns = [column for column in comparison.columns if any(column in entry.records for entry in changed_entries)]
    rows = [_make_ablation_row(ablation, make_error_cells(entry, columns)) for ablation, entry in entries.items()]
    table = Table(
        f"table3_{comparison.slug}",
        f"Table 3, measured: {comparison.conditions}",
        get_labels(columns),
        list(ERROR_LABELS.values()),
        rank_rows(rows),
        ["Lower is better.", TIE_NOTE, "HP is the gate as released, TRUE-HP as described, and DE has no gate."],
        ABLATION_HEADINGS,
    )
    return [table, *_make_seed_tables(comparison, entries, columns)]


def make_published_tables(comparisons: Sequence[Comparison]) -> Iterator[Table]:
    """Yield the published tables that `comparisons` have a counterpart of."""
    paper_datasets = {dataset for dataset, _, _ in TASKS}
    if any(paper_datasets & comparison.datasets.keys() for comparison in comparisons):
        yield make_published_table_2()
        if any(map(find_ablations, comparisons)):
            yield _make_published_table_3()
    if any(comparison.suite == tsi_bench.SUITE for comparison in comparisons):
        yield _make_published_tsi_table()


def make_published_table_2() -> Table:
    rows = [Row(PUBLISHED_LABELS[imputer], _make_published_cells(scores, TASKS)) for imputer, scores in TABLE_2.items()]
    return Table(
        "published",
        "Published in the TFD paper (its Table 2), not measured here",
        get_labels([Column(*task) for task in TASKS]),
        list(ERROR_LABELS.values()),
        rank_rows(rows),
        ["The paper names no fold, and RMSE on PhysioNet moves by about 10% between folds."],
    )


def _make_published_table_3() -> Table:
    tasks = [task for task in TASKS if any((task, "mae") in scores for scores in TABLE_3.values())]
    rows = [_make_ablation_row(ablation, _make_published_cells(scores, tasks)) for ablation, scores in TABLE_3.items()]
    title = "Published in the TFD paper (its Table 3), not measured here"
    groups = get_labels([Column(*task) for task in tasks])
    return Table("published_table3", title, groups, list(ERROR_LABELS.values()), rank_rows(rows), [], ABLATION_HEADINGS)


def _make_published_tsi_table() -> Table:
    rows = [
        Row(label, [make_number_cell(errors[task]) for task in tsi_bench.TASKS])
        for label, errors in tsi_bench.MAE_BY_LABEL.items()
    ]
    return Table(
        "published_tsi",
        "Published on TSI-Bench (by the authors of HELIX), not measured here",
        get_labels([Column(*task) for task in tsi_bench.TASKS]),
        ["MAE"],
        rank_rows(rows),
        ["Their masks are other draws than ours. The two rows of lerp show how much that changes a task."],
    )


def _make_published_cells(scores: Scores, tasks: Sequence[TaskKey]) -> list[Cell]:
    return [make_number_cell(scores.get((task, metric))) for task in tasks for metric in ERROR_LABELS]


def _make_seed_tables(comparison: Comparison, entries: dict[Ablation, Entry], columns: list[Column]) -> list[Table]:
    """Return a table of the differences between rows against those between seeds, if one row has enough seeds."""
    reference = max(entries.values(), key=lambda entry: len(entry.get_values(columns[0], "mae")))
    # Over several folds, the spread of the runs would be mostly that of the folds.
    if len(comparison.folds) > 1 or len(reference.get_values(columns[0], "mae")) < MIN_SEEDS:
        return []
    rows = [
        _make_ablation_row(ablation, [_make_difference_cell(entry, reference, column) for column in columns])
        for ablation, entry in entries.items()
    ]
    title = f"Table 3 against the spread over seeds: {comparison.conditions}"
    note = (
        f"Each MAE minus that of {reference.label}, whose own row gives its standard deviation over seeds. "
        "Beyond: more than twice the deviation that seeds alone would give this difference."
    )
    return [Table(f"seeds_{comparison.slug}", title, get_labels(columns), ["MAE"], rows, [note], ABLATION_HEADINGS)]


def _make_difference_cell(entry: Entry, reference: Entry, column: Column) -> Cell:
    errors = entry.get_values(column, "mae")
    reference_errors = reference.get_values(column, "mae")
    if not errors or len(reference_errors) < 2:
        return EMPTY_CELL
    deviation = stdev(reference_errors)
    if entry is reference:
        return Cell(f"± {deviation:.4f}", 0, sources=entry.records[column])
    difference = fmean(errors) - fmean(reference_errors)
    is_significant = abs(difference) > 2 * deviation * sqrt(1 / len(errors) + 1 / len(reference_errors))
    cell = make_number_cell(difference, entry.records[column] + reference.records[column])
    return replace(cell, text=f"{difference:+.4f}", detail=" (beyond)" if is_significant else "")


def _make_ablation_row(ablation: Ablation, cells: list[Cell]) -> Row:
    return Row(f"{ablation.lam:g}", cells, [ablation.transform.upper(), ablation.embedding.upper()])
