import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfdbench.imputers.contract_suite import fit_test_imputer, make_imputer, make_windows


@given(st.integers(1, 9), st.integers(0, 999))
def test_lerp_is_numpys_interp_or_the_training_mean(length, seed):
    train, windows = make_windows(20, length), make_windows(4, length, seed=seed)
    filled = fit_test_imputer(make_imputer("lerp"), train).impute(windows).point
    for window, variable in np.ndindex(4, 3):
        series = windows[window, :, variable]
        observed_steps = np.flatnonzero(np.isfinite(series))
        expected = (
            np.interp(range(length), observed_steps, series[observed_steps])
            if len(observed_steps)
            else np.nanmean(train[..., variable])
        )
        np.testing.assert_allclose(filled[window, :, variable], expected)


def test_mean_comes_from_the_training_windows():
    train = make_windows(20)
    filled = fit_test_imputer(make_imputer("mean"), train).impute(np.array([[[np.nan] * 3, [1e6] * 3]])).point
    np.testing.assert_allclose(filled[0, 0], np.nanmean(train, axis=(0, 1)))
