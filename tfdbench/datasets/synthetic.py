"""A built-in, seeded data set with trend, high-frequency detail and correlated variables."""

import numpy as np

from tfdbench.arrays import Floats

WINDOW_COUNT, LENGTH, VARIABLE_COUNT = 1000, 32, 6


def generate_values(seed: int = 0) -> Floats:
    """Return complete windows in which six variables mix a trend, a slow wave and a fast wave, plus noise."""
    generator = np.random.RandomState(seed)  # NumPy keeps this generator's stream fixed across releases
    time = np.arange(LENGTH) / LENGTH

    def make_wave(min_cycles: float, max_cycles: float) -> Floats:
        cycles = generator.uniform(min_cycles, max_cycles, (WINDOW_COUNT, 1))
        phase = generator.uniform(size=(WINDOW_COUNT, 1))
        return generator.uniform(0.5, 1.5, (WINDOW_COUNT, 1)) * np.sin(2 * np.pi * (cycles * time + phase))

    trend = generator.normal(size=(WINDOW_COUNT, 1)) + generator.normal(size=(WINDOW_COUNT, 1)) * (2 * time - 1)
    factors = np.stack([trend, make_wave(1, 3), 0.6 * make_wave(8, 12)], axis=-1)
    loadings = generator.uniform(0.4, 1.0, (3, VARIABLE_COUNT)) * generator.choice([-1, 1], (3, VARIABLE_COUNT))
    values = factors @ loadings + generator.normal(scale=0.1, size=(WINDOW_COUNT, LENGTH, VARIABLE_COUNT))
    # Rounding removes last-bit differences between maths libraries, which would change the fingerprint.
    return np.round(values + 10 * np.arange(1, VARIABLE_COUNT + 1), 3)
