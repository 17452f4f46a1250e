"""Cut gaps into a real table, and compare `tfdbench.impute` with its peers in error and time.

python benchmarks/own_data.py ETTh1.csv --plot outage.png
python benchmarks/own_data.py AirQualityUCI.csv --missing=-200 --gaps short --method auto
"""

import time
import warnings
from functools import partial
from pathlib import Path

import click
import lightgbm
import numpy as np
import pandas as pd
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from sklearn.impute import IterativeImputer

import tfdbench
from tfdbench.gaps import find_runs
from tfdbench.options import TableOptions
from tfdbench.tables.reader import read_table

HIDDEN_FRACTION = 0.1
MAX_OUTAGE_STEPS = 336
BLACKOUT_PROBABILITY = 0.05
NETWORK_SECONDS = 60


def sample_short_gap(generator, column_count):
    return generator.integers(1, 25), generator.integers(column_count)


def sample_mixed_gap(generator, column_count):
    """Return a log-uniform length, and one column or all of them."""
    length = round(MAX_OUTAGE_STEPS ** generator.random())
    return length, slice(None) if generator.random() < BLACKOUT_PROBABILITY else generator.integers(column_count)


def sample_mask(shape, sample_gap, seed):
    generator = np.random.default_rng(seed)
    hidden = np.zeros(shape, dtype=bool)
    while hidden.mean() < HIDDEN_FRACTION:
        start = generator.integers(shape[0])
        length, columns = sample_gap(generator, shape[1])
        hidden[start : start + length, columns] = True
    return hidden


def fill_with_tfdbench(frame, imputer, **options):
    return tfdbench.impute(frame, imputer, missing="none", device="cpu", progress=False, **options)


def fill_with_iterative_imputer(frame):
    with warnings.catch_warnings(action="ignore"):
        return IterativeImputer(random_state=0).set_output(transform="pandas").fit_transform(frame)


def fill_with_lightgbm(frame):
    """Regress each column on the others, the calendar and its adjacent days; then interpolate the residuals."""
    calendar = [frame.index.hour, frame.index.day_of_week, np.arange(len(frame))]
    filled = frame.copy()
    for name, column in frame.items():
        days = [column.shift(freq=f"{day}D").reindex(frame.index) for day in (-7, -1, 1, 7)]
        features = np.column_stack([frame.drop(columns=name), *calendar, *days])
        model = lightgbm.train(
            {"objective": "l1", "verbose": -1}, lightgbm.Dataset(features[column.notna()], column.dropna()), 300
        )
        predictions = pd.Series(model.predict(features), frame.index)
        filled[name] = predictions + (column - predictions).interpolate(limit_direction="both")
    return filled


GAP_SAMPLERS = {"mixed": sample_mixed_gap, "short": sample_short_gap}
METHODS = {
    "auto": partial(fill_with_tfdbench, imputer="auto", intervals=True),
    "lerp": lambda frame: frame.interpolate(limit_direction="both"),
    "IterativeImputer": fill_with_iterative_imputer,
    "LightGBM": fill_with_lightgbm,
    "SAITS": partial(fill_with_tfdbench, imputer="saits", budget=NETWORK_SECONDS),
    "HELIX": partial(fill_with_tfdbench, imputer="pypots:HELIX", budget=NETWORK_SECONDS, settings={"d_model": 32}),
}


def plot_longest_outage(truth, hidden, filled, path):
    """Plot the first column's longest gap, so that the example is not chosen by its error."""
    name = truth.columns[0]
    runs = find_runs(hidden[None, :, 0])
    start, length = runs.start[runs.length.argmax()], runs.length.max()
    context, gap = truth[name].iloc[max(0, start - 96) : start + length + 96], filled.iloc[start : start + length]
    figure = Figure(figsize=(10, 3), layout="constrained")
    axes = figure.add_subplot(ylabel=name)
    axes.plot(context, color="#555555", linewidth=1, label="truth")
    axes.plot(gap[name], color="#D55E00", label="fill")
    axes.fill_between(gap.index, gap[f"{name}_p05"], gap[f"{name}_p95"], color="#D55E0033", label="90% interval")
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


@click.command(help=__doc__)
@click.argument("path", type=Path)
@click.option("--missing", multiple=True)
@click.option("--gaps", type=click.Choice(GAP_SAMPLERS), default="mixed")
@click.option("--method", "methods", type=click.Choice(METHODS), multiple=True, default=list(METHODS))
@click.option("--seed", default=0)
@click.option("--plot", type=Path, help="Plot an outage as `auto` fills it.")
def main(path, missing, gaps, methods, seed, plot):
    table = read_table(path, TableOptions(missing=missing))
    truth = pd.DataFrame(table.series.values, pd.DatetimeIndex(table.timeline.times), table.variables)
    hidden = sample_mask(truth.shape, GAP_SAMPLERS[gaps], seed) & truth.notna().to_numpy()
    for name in methods:
        start = time.perf_counter()
        filled = METHODS[name](truth.mask(hidden))
        seconds = time.perf_counter() - start
        error = ((filled[truth.columns] - truth).abs() / truth.std(ddof=0)).to_numpy()[hidden].mean()
        print(f"{name}: standardised MAE {error:.4f} in {seconds:.1f} s", flush=True)
        if plot and name == "auto":
            plot_longest_outage(truth, hidden, filled, plot)


if __name__ == "__main__":
    main()
