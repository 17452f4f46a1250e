"""From a table to its fills, in the user's units."""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from tfdbench.arrays import Floats
from tfdbench.errors import InputError, Option
from tfdbench.imputers.model_file import require_model_path
from tfdbench.imputers.registry import get_public_name, load_imputer_type
from tfdbench.imputers.scaling import Scaler
from tfdbench.options import AUTO_IMPUTER, ImputeOptions
from tfdbench.progress import ProgressCallback, ignore_progress
from tfdbench.storage import DEFAULT_MODE
from tfdbench.table_imputation.arrangement import Arrangement, arrange_table, is_worth_widening
from tfdbench.table_imputation.candidate import Encoding
from tfdbench.table_imputation.cells import Cells
from tfdbench.table_imputation.constraints import Constraint, apply_user_constraints, detect_constraint
from tfdbench.table_imputation.error_model import NORMAL_INTERVAL_QUANTILE
from tfdbench.table_imputation.estimator import INTERVAL_SIGNS, Estimator, wrap_imputer_errors
from tfdbench.table_imputation.fills import require_fillable, require_unused_column_names
from tfdbench.table_imputation.holdout import sample_holdout
from tfdbench.table_imputation.result import TableImputation
from tfdbench.table_imputation.selection import BASELINE_IMPUTER, LONG_GAP_IMPUTER, list_auto_imputers, make_candidates
from tfdbench.table_imputation.table_model import ModelDescription, TableModel, load_table_model
from tfdbench.tables.reader import UserTable

MIN_SCORE_DRAWS = 20  # to measure the spread of each cell's draws
MAX_DRAW_CELLS = 10**8


def impute_table(
    table: UserTable,
    options: ImputeOptions,
    on_progress: ProgressCallback,
    model: TableModel | None = None,
    needs_model: bool = False,
    model_mode: int = DEFAULT_MODE,
) -> TableImputation:
    """Fill `table`, with `model` if there is one. With `needs_model`, one is fitted even if there is no gap."""
    if options.save_model:
        require_model_path(options.save_model)
    model = model or (load_table_model(options.model, options) if options.model else None)
    arrangement = _arrange_table(table, model)
    series = arrangement.series
    require_unused_column_names(table, arrangement, options)
    constraints = _find_constraints(arrangement, model, options)
    cells = _locate_cells_to_fill(table, arrangement, options)
    require_fillable(table, arrangement, cells)
    if options.draws and max(options.draws, MIN_SCORE_DRAWS) * series.values.size > MAX_DRAW_CELLS:
        limit = f" is limited to {MAX_DRAW_CELLS:,} cells over all draws, counting at least {MIN_SCORE_DRAWS}."
        raise InputError(Option("draws"), limit)
    encoding = Encoding(
        scaler=Scaler.fit(series.values[None]),
        circular_columns=[index for index, constraint in enumerate(constraints) if constraint.is_circular],
        has_time_of_day=False,
    )
    deviation = (model.candidate.encoding if model else encoding).scaler.deviation
    window = model.description.window if model else table.window
    names = _list_imputers(arrangement, cells, window, options, model, needs_model or bool(options.save_model))
    fit_options = options.model_copy(update={"settings": {}}) if model else options
    candidates = make_candidates(names, arrangement, encoding, window, fit_options, on_progress)

    holdout = sample_holdout(series, cells, options.seed)
    estimator = Estimator(arrangement, constraints, deviation, holdout)
    named = None if options.imputer == AUTO_IMPUTER else get_public_name(options.imputer)
    failures = {}
    for candidate in [*candidates, *([model.candidate] if model else [])]:
        is_saved = model is not None and candidate is model.candidate
        try:
            with wrap_imputer_errors(candidate.name):
                if not is_saved:
                    candidate.fit(arrangement, holdout.selection | holdout.evaluation, holdout.selection, table.periods)
                estimator.add_candidate(candidate, partial(on_progress, f"evaluate {candidate.name}"))
        except InputError as error:
            if is_saved or candidate.name in (named, BASELINE_IMPUTER):
                raise
            failures[candidate.name] = repr(error.__cause__)
    if named:
        estimator.select_named(named)
    else:
        estimator.select_mixture()

    point, half_widths = estimator.estimate(cells, on_progress)
    weights = {name: float(values.mean()) for name, values in estimator.compute_weights(cells).items() if values.any()}
    scores = _sample_normal_scores(arrangement, cells, estimator, options)
    model = model or _make_model(table, arrangement, constraints, estimator, named)
    if options.save_model:
        model.save(options.save_model, model_mode)
    return TableImputation(
        arrangement=arrangement,
        constraints=constraints,
        deviation=deviation,
        cells=cells,
        estimates=estimator.constrain(point + INTERVAL_SIGNS * half_widths, cells),
        draws=estimator.constrain(point + scores * half_widths / NORMAL_INTERVAL_QUANTILE, cells)
        if len(scores)
        else scores,
        imputer=named or (AUTO_IMPUTER if len(weights) > 1 else next(iter(weights), model.description.imputer)),
        weights=weights,
        evaluation=estimator.evaluate(cells),
        failures=failures,
        model=model,
    )


def _arrange_table(table: UserTable, model: TableModel | None) -> Arrangement:
    if not model:
        return arrange_table(table, is_worth_widening(table))
    description = model.description
    # A model may have been fitted on row numbers, or on Unix times as plain numbers, which have no unit to compare.
    is_comparable = description.step[-1].isalpha() == table.frequency[-1].isalpha() and description.step != "1 row"
    if is_comparable and table.frequency != description.step and table.series.max_length > 1:
        message = f"{table.name} has steps of {table.frequency}, and the model has steps of {description.step}. See "
        raise InputError(message, Option("freq"), ".")
    return arrange_table(table, description.is_wide, description.columns)


def _find_constraints(arrangement: Arrangement, model: TableModel | None, options: ImputeOptions) -> list[Constraint]:
    saved = model.description.constraints if model else {}
    value_counts = arrangement.series.observed.sum(axis=0)
    constraints = [
        saved[name]
        if name in saved and (not value_counts[column] or saved[name].is_circular)
        else detect_constraint(arrangement.series, column, arrangement.time_of_day)
        for column, name in enumerate(arrangement.names)
    ]
    return apply_user_constraints(constraints, arrangement.names, options)


def _locate_cells_to_fill(table: UserTable, arrangement: Arrangement, options: ImputeOptions) -> Cells:
    cells = Cells.locate(arrangement.series, arrangement.gaps)
    if options.max_gap is not None:
        cells = cells.select(cells.gap_length <= table.timeline.grid.count_steps(options.max_gap))
    return cells if options.extrapolate else cells.select(cells.has_before & cells.has_after)


def _list_imputers(
    arrangement: Arrangement,
    cells: Cells,
    window: int,
    options: ImputeOptions,
    model: TableModel | None,
    needs_model: bool,
) -> list[str]:
    """Return the imputers to fit. A saved model only needs the cheap ones that guard against its failures."""
    if options.imputer == AUTO_IMPUTER and not model:
        names = list_auto_imputers(arrangement.series, options) if len(cells) or needs_model else [BASELINE_IMPUTER]
    else:
        names = [BASELINE_IMPUTER] if model else [BASELINE_IMPUTER, options.imputer]
    imputer_type = type(model.candidate.imputer) if model else load_imputer_type(names[-1])
    has_gap_beyond_window = not imputer_type.fills_any_length and (cells.gap_length > window).any()
    if LONG_GAP_IMPUTER not in names and (has_gap_beyond_window or options.draws):
        names.insert(1, LONG_GAP_IMPUTER)
    return [name for name in dict.fromkeys(names) if not model or name != model.description.imputer]


def _sample_normal_scores(
    arrangement: Arrangement, cells: Cells, estimator: Estimator, options: ImputeOptions
) -> Floats:
    """Return `[draw, cell]` unit normal scores, correlated over time and across columns as the errors are."""
    if not options.draws or not len(cells):
        return np.zeros((options.draws or 0, len(cells)))
    with wrap_imputer_errors(LONG_GAP_IMPUTER):
        candidate = estimator.candidates[LONG_GAP_IMPUTER]
        imputer = copy(candidate.imputer)
        imputer.settings = imputer.configure(
            options.preset, dict(imputer.settings) | {"draws": max(options.draws, MIN_SCORE_DRAWS)}
        )
        estimates = replace(candidate, imputer=imputer).estimate(arrangement.series, None, cells, ignore_progress)
    errors = estimator.subtract(estimates[1:], estimates[0], cells)
    return (errors / (np.sqrt(np.mean(errors**2, axis=0)) + 1e-300))[: options.draws]


def _make_model(
    table: UserTable, arrangement: Arrangement, constraints: list[Constraint], estimator: Estimator, named: str | None
) -> TableModel:
    """Keep the named or the best candidate. The baseline is fitted again on every table, so it need not be kept."""
    names = [named] if named else [name for name in estimator.candidates if name != BASELINE_IMPUTER]
    candidate = estimator.find_best_candidate(names[::-1] or [BASELINE_IMPUTER])
    description = ModelDescription(
        imputer=candidate.name,
        columns=arrangement.names,
        step=table.frequency,
        window=candidate.window,
        knows_time_of_day=candidate.encoding.has_time_of_day,
        is_wide=arrangement.is_wide,
        constraints=dict(zip(arrangement.names, constraints, strict=True)),
        decimals={table.sheet.names[column]: form.decimals for column, form in table.number_formats.items()},
    )
    return TableModel(description, candidate)
