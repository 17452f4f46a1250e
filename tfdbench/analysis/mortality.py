"""Downstream value: how well one fixed classifier predicts in-hospital death from each imputer's output."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from tfdbench.arrays import Floats, Mask
from tfdbench.datasets import physionet
from tfdbench.imputers.inference import impute_checked, impute_in_batches
from tfdbench.options import Grid
from tfdbench.progress import ProgressCallback
from tfdbench.protocol.splits import split_indices
from tfdbench.protocol.task import SCORING_BATCH_SIZE
from tfdbench.published.labels import IMPUTER_LABELS
from tfdbench.report.bootstrap import BootstrapScores, get_resample_counts
from tfdbench.report.table import Cell, Row, Table
from tfdbench.runs.cache import load_or_fit_imputer
from tfdbench.runs.plan import Fit, plan_fits

CLASSIFIER_METRICS = {"AUROC": roc_auc_score, "AUPRC": average_precision_score}


def evaluate_mortality(grid: Grid, device: str, on_progress: ProgressCallback) -> Table:
    """Compare the imputers of `grid`, which has one PhysioNet fold. Raise RuntimeError if one fails."""
    fits = plan_fits(grid)
    died = physionet.load_deaths()
    risks = {}
    for fit in fits:
        name = fit.jobs[0].run.imputer
        try:
            risks[name] = _predict_risks(fit, died, device, on_progress)
        except Exception as error:
            raise RuntimeError(f"{name} failed: {error!r}") from error
    (fold,) = grid.folds
    conditions = [f"preset {grid.preset}", f"fold {fold}", *(f"{key}={value}" for key, value in grid.settings.items())]
    if grid.budget:
        conditions.append(f"training budget {grid.budget:g} s")
    return make_mortality_table(risks, died[split_indices(len(died), fold).test], ", ".join(conditions))


def make_mortality_table(risks: Mapping[str, Floats], died: Mask, conditions: str) -> Table:
    """Tabulate the `risks` predicted from each imputer. The first is the reference for the gain."""
    resample_weights = get_resample_counts(len(died), 0, False).T
    rows: list[Row] = []
    references: dict[str, BootstrapScores] = {}
    for name, risk in risks.items():
        cells = []
        for label, metric in CLASSIFIER_METRICS.items():
            scores = BootstrapScores(
                np.array([metric(died, risk, sample_weight=weights) for weights in resample_weights])
            )
            interval = scores.get_interval()
            gain = (scores - references.setdefault(label, scores)).get_interval()
            cells += [Cell(f"{metric(died, risk):.3f}"), Cell(f"{interval.low:.3f} to {interval.high:.3f}")]
            cells.append(Cell(f"{gain.low:+.3f} to {gain.high:+.3f}" if rows else "-"))
        rows.append(Row(IMPUTER_LABELS.get(name, name), cells))
    notes = [
        f"Higher is better. {died.sum()} of {len(died)} test stays end in death.",
        "Logistic regression on each variable's first, last, lowest, highest and mean value.",
        "Only the data's own gaps are filled.",
        "Intervals are 95%, from a paired bootstrap over stays. Gain is over the first row.",
    ]
    title = f"Measured prediction of in-hospital death on PhysioNet: {conditions}"
    return Table("mortality", title, list(CLASSIFIER_METRICS), ["Score", "Interval", "Gain"], rows, notes)


def _predict_risks(fit: Fit, died: Mask, device: str, on_progress: ProgressCallback) -> Floats:
    """Return the risks of the fold's test stays. Neither the imputer nor the classifier trains on them."""
    run = fit.jobs[0].run
    stays = physionet.load_values()
    imputer, _ = load_or_fit_imputer(fit, device, partial(on_progress, f"{run.imputer}: fit"))
    batch_starts = range(0, len(stays), SCORING_BATCH_SIZE)
    batches = impute_in_batches(
        lambda batch: impute_checked(imputer.impute, stays[batch]),
        batch_starts,
        partial(on_progress, f"{run.imputer}: fill"),
    )
    features = np.concatenate([_extract_features(imputation.point) for _, imputation in batches])
    fold = split_indices(len(stays), run.fold)
    train = np.concatenate([fold.train, fold.validation])
    classifier = make_pipeline(
        QuantileTransformer(n_quantiles=100, random_state=0), LogisticRegression(alpha=10, max_iter=1000)
    )
    return classifier.fit(features[train], died[train]).predict_proba(features[fold.test])[:, 1]


def _extract_features(stays: Floats) -> Floats:
    return np.concatenate([stays[:, 0], stays[:, -1], stays.min(axis=1), stays.max(axis=1), stays.mean(axis=1)], axis=1)
