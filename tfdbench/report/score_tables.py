"""The tables of scores and costs."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from tfdbench.published.labels import DATASET_LABELS
from tfdbench.published.tfd_paper import PUBLISHED_PRESET, get_published_score
from tfdbench.records import Record
from tfdbench.report.comparisons import Column, Comparison, Entry
from tfdbench.report.table import (
    EMPTY_CELL,
    ERROR_LABELS,
    TIE_NOTE,
    Cell,
    Row,
    Table,
    drop_empty_rows,
    get_labels,
    make_error_cells,
    make_metric_cell,
    make_number_cell,
    rank_rows,
)

UNDER_TRAINED_MARGIN = 0.15
UNDER_TRAINED_MARK = "†"
BANDS = ["Low", "Middle", "High"]


def make_score_tables(comparison: Comparison) -> list[Table]:
    tables = [
        make_error_table(comparison),
        make_uncertainty_table(comparison),
        make_validation_table(comparison),
        *make_unit_tables(comparison),
    ]
    return [table for table in tables if table.rows]


def make_error_table(comparison: Comparison) -> Table:
    columns = comparison.columns
    rows = [
        Row(
            f"{entry.label} {UNDER_TRAINED_MARK}" if _is_under_trained(entry) else entry.label,
            make_error_cells(entry, columns, comparison.metrics),
        )
        for entry in comparison.entries
    ]
    notes = ["Lower is better.", TIE_NOTE]
    if comparison.preset != PUBLISHED_PRESET or comparison.budget:
        notes.append("This is not the paper's budget, so the ranking says nothing about the methods at full size.")
    if any(column.dataset not in DATASET_LABELS for column in columns):
        notes.append("Errors on your own data are in standard deviations.")
    if any(map(_is_under_trained, comparison.entries)):
        notes.append(
            f"{UNDER_TRAINED_MARK} Under-trained: "
            f"an MAE is more than {UNDER_TRAINED_MARGIN:.0%} above its published value."
        )
    if any(cell.detail for row in rows for cell in row.cells):
        notes.append("± is the standard deviation over n runs.")
    title = f"Measured error: {comparison.conditions}"
    measures = [ERROR_LABELS[metric] for metric in comparison.metrics]
    return Table(f"error_{comparison.slug}", title, get_labels(columns), measures, rank_rows(rows), notes)


def make_interval_table(comparison: Comparison) -> Table:
    columns = [_make_interval_cells(comparison.entries, column) for column in comparison.columns]
    rows = [
        Row(entry.label, [cell for column in columns for cell in column[index]])
        for index, entry in enumerate(comparison.entries)
    ]
    return Table(
        f"intervals_{comparison.slug}",
        f"95% intervals of the MAE and of its excess over the lowest: {comparison.conditions}",
        get_labels(comparison.columns),
        ["MAE", "Excess"],
        drop_empty_rows(rows),
        ["From a paired bootstrap over the test windows, in blocks where they are consecutive. Seeds add to this."],
    )


def make_uncertainty_table(comparison: Comparison) -> Table:
    rows = []
    for entry in comparison.entries:
        cells = []
        for column in comparison.columns:
            draws = max((record.draws for record in entry.records.get(column, [])), default=0)
            scores = [make_metric_cell(entry, column, metric) for metric in ("crps", "coverage90")]
            cells += [*scores, make_number_cell(draws, entry.records[column], 0)] if draws else [EMPTY_CELL] * 3
        rows.append(Row(entry.label, cells))
    return Table(
        f"uncertainty_{comparison.slug}",
        f"Measured uncertainty: {comparison.conditions}",
        get_labels(comparison.columns),
        ["CRPS", "Coverage", "Draws"],
        drop_empty_rows(rows),
        ["Coverage is that of the 90% interval. Few draws raise CRPS and lower coverage."],
    )


def make_validation_table(comparison: Comparison) -> Table:
    rows = [
        Row(
            entry.label,
            [
                make_number_cell(entry.get_validation_mae(name), entry.get_dataset_records(name), 4)
                for name in comparison.datasets
            ],
        )
        for entry in comparison.entries
    ]
    return Table(
        f"validation_{comparison.slug}",
        f"Measured error on the validation data: {comparison.conditions}",
        list(comparison.datasets.values()),
        ["MAE"],
        rank_rows(drop_empty_rows(rows)),
        ["Choose settings by this table, not by the test error."],
    )


def make_unit_tables(comparison: Comparison) -> list[Table]:
    """Return a table for each task on a user's own table."""
    tables = []
    for column in comparison.columns:
        entries = [entry for entry in comparison.entries if entry.get_values(column, "mae")]
        if column.dataset in DATASET_LABELS or not any(entry.records[column][0].variable_mae for entry in entries):
            continue
        rows = [
            Row(name, [_make_unit_cell(entry.records[column], variable) for entry in entries])
            for variable, name in enumerate(comparison.get_variable_names(column))
        ]
        title = f"MAE in each variable's own units, {column.label}: {comparison.conditions}"
        slug = f"units_{column.slug}_{comparison.slug}"
        tables.append(Table(slug, title, [entry.short_label for entry in entries], ["MAE"], rows, [], ["Variable"]))
    return tables


def make_band_table(comparison: Comparison) -> Table:
    columns = [
        column
        for column in comparison.columns
        # Most windows must be complete, or the few series that are would not stand for the data.
        if any(_has_enough_spectra(record) for entry in comparison.entries for record in entry.records.get(column, []))
    ]
    rows = [
        Row(entry.label, [cell for column in columns for cell in _make_band_cells(entry.records.get(column, []))])
        for entry in comparison.entries
    ]
    return Table(
        f"bands_{comparison.slug}",
        f"Measured error by frequency band: {comparison.conditions}",
        get_labels(columns),
        BANDS,
        rank_rows(drop_empty_rows(rows)),
        ["The error's energy as a fraction of the signal's, on complete series, in thirds of the frequencies above 0."],
    )


def make_cost_table(comparison: Comparison) -> Table:
    rows = [
        Row(
            entry.label,
            [cell for dataset in comparison.datasets for cell in _make_cost_cells(entry.get_dataset_records(dataset))],
        )
        for entry in comparison.entries
    ]
    return Table(
        f"cost_{comparison.slug}",
        f"Measured cost: {comparison.conditions}",
        list(comparison.datasets.values()),
        ["Steps", "Fit (s)", "Score (s)", "Threads"],
        rows,
        ["Means over runs. A fit serves every rate; the time to score is for one rate."],
    )


def _make_interval_cells(entries: Sequence[Entry], column: Column) -> list[list[Cell]]:
    scores = [make_metric_cell(entry, column, "mae") for entry in entries]
    best = min((score for score in scores if score.bootstrap), key=lambda score: score.value or 0, default=EMPTY_CELL)
    pairs = []
    for score in scores:
        if not (score.bootstrap and best.bootstrap):
            pairs.append([EMPTY_CELL] * 2)
            continue
        interval = score.bootstrap.get_interval()
        excess = (score.bootstrap - best.bootstrap).get_interval()
        excess_text = "lowest" if score is best else f"{excess.low:.3f} to {excess.high:.3f}"
        tie = " (tie)" if score is not best and score.is_tied_with(best) else ""
        pairs.append(
            [
                Cell(f"{interval.low:.3f} to {interval.high:.3f}", interval.low, sources=score.sources),
                Cell(excess_text, excess.low, detail=tie, sources=score.sources),
            ]
        )
    return pairs


def _make_unit_cell(records: Sequence[Record], variable: int) -> Cell:
    errors = [error for record in records if (error := record.variable_mae[variable]) is not None]
    return Cell(f"{fmean(errors):.4g}", fmean(errors), sources=records) if errors else EMPTY_CELL


def _has_enough_spectra(record: Record) -> bool:
    return bool(record.by_frequency and record.by_window and record.by_frequency.series >= len(record.by_window.cells))


def _make_band_cells(records: Sequence[Record]) -> list[Cell]:
    spectra = [record.by_frequency for record in records if record.by_frequency]
    if not spectra or len(spectra) < len(records):
        return [EMPTY_CELL] * len(BANDS)
    energies = np.sum([[spectrum.error[1:], spectrum.signal[1:]] for spectrum in spectra], axis=0)
    sums = [band.sum(axis=1).tolist() for band in np.array_split(energies, len(BANDS), axis=1)]
    return [make_number_cell(error / signal if signal else None, records) for error, signal in sums]


def _make_cost_cells(records: Sequence[Record]) -> list[Cell]:
    records = [record for record in records if not record.find_problem()]
    if not records:
        return [EMPTY_CELL] * 4
    costs = [(record.steps, record.seconds.fit or 0, record.seconds.impute or 0) for record in records]
    machines = [machine for record in records for machine in record.machines.values()]
    threads = sorted({machine.threads or 1 for machine in machines if machine.device == "cpu"})
    hardware = [*map(str, threads), *{"GPU" for machine in machines if machine.device != "cpu"}]
    return [
        *(make_number_cell(fmean(values), records, 0) for values in zip(*costs, strict=True)),
        Cell("/".join(hardware), sources=records),
    ]


def _is_under_trained(entry: Entry) -> bool:
    for column, records in entry.records.items():
        error = entry.get_mean(column, "mae")
        target = get_published_score(entry.imputer, column, "mae")
        if records[0].steps and error and target and error > (1 + UNDER_TRAINED_MARGIN) * target:
            return True
    return False
