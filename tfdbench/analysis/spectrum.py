"""Whether a data set's energy is more localised in time or in frequency."""

import numpy as np
from tabulate import tabulate

from tfdbench.arrays import Floats
from tfdbench.errors import InputError
from tfdbench.spectral import delocalisation, one_sided_energy

BAR_WIDTH = 50  # characters for all of the energy


def describe_spectrum(dataset: str, windows: Floats) -> str:
    series = _extract_complete_series(windows)
    if not len(series):
        raise InputError(f"No variable of {dataset} both varies and is complete in any window, so it has no spectrum.")
    window_count, length, variable_count = windows.shape
    energy = one_sided_energy(series[..., 0])
    fractions = (energy / energy.sum(axis=1, keepdims=True)).mean(axis=0)
    energy_rows = [
        (cycles, f"{length / cycles:.3g}", f"{fraction:.1%}", "#" * round(BAR_WIDTH * fraction))
        for cycles, fraction in enumerate(fractions[1:], start=1)
    ]
    spreads = {power: delocalisation(series, power) for power in (1, 2)}
    spread_rows = [(f"distance to the power {power}", *map(np.mean, spread)) for power, spread in spreads.items()]
    frequency_fraction = np.mean(spreads[2].frequency < spreads[2].time)
    paragraphs = [
        f"{dataset}: {len(series):,} of {window_count * variable_count:,} training series of {length} steps are "
        "complete and vary.\nEach is centred and measured separately.",
        tabulate(energy_rows, ["Cycles", "Period (steps)", "Energy", ""], disable_numparse=True),
        tabulate(spread_rows, ["Delocalisation", "Time", "Frequency"], floatfmt=".2f"),
        f"Smaller is more localised. {frequency_fraction:.0%} of the series are more localised in frequency "
        "than in time.",
    ]
    return "\n\n".join(paragraphs)


def _extract_complete_series(windows: Floats) -> Floats:
    """Return the complete, non-constant series, as centred windows of one variable."""
    series = windows.mT.reshape(-1, windows.shape[1], 1)
    series = series[(series.max(axis=1) > series.min(axis=1))[:, 0]]  # false where there is a NaN
    return series - series.mean(axis=1, keepdims=True)
