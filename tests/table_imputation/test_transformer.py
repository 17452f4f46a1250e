import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import tfdbench
from tfdbench.table_imputation.transformer import TableImputer

ORDER_DEPENDENT_CHECKS = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"], "a fill depends on the rows around it"
)


@parametrize_with_checks(
    [TableImputer(preset="smoke")], expected_failed_checks=lambda estimator: ORDER_DEPENDENT_CHECKS
)
def test_scikit_learn_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("error::UserWarning")
def test_pipeline_and_saved_transformer():
    level = np.random.default_rng(0).normal(size=600).cumsum()
    truth = pd.DataFrame({"a": level, "b": -level})
    incomplete = truth.copy()
    incomplete.loc[450:470, "a"] = np.nan
    pipeline = make_pipeline(TableImputer(preset="smoke"), LinearRegression()).fit(incomplete[:400], level[:400])
    np.testing.assert_allclose(pipeline.predict(incomplete[400:]), level[400:], atol=0.3)
    pipeline[0].save("model")
    pd.testing.assert_frame_equal(TableImputer.load("model").transform(incomplete), pipeline[0].transform(incomplete))


@pytest.mark.parametrize(
    "make_data",
    [
        lambda values: np.array(values, dtype=float),
        lambda values: np.array(values, dtype=np.float32)[:, None],
        lambda values: pd.Series(values, name="x"),
        lambda values: pd.Series(values),
        lambda values: pl.Series("x", values),
        lambda values: pl.DataFrame({"x": values, "note": list("abc")}),
        lambda values: pa.table({"x": values}),
        lambda values: pa.chunked_array([values]),
    ],
)
def test_result_has_the_type_of_the_input(make_data):
    expected = make_data([1.0, 2.0, 3.0])
    data = make_data([1.0, None, 3.0])
    for actual in (
        tfdbench.impute(data, "lerp"),
        TableImputer("lerp").fit_transform(data) if np.ndim(data) > 1 else expected,
    ):
        assert type(actual) is type(expected)
        assert str(actual).partition("\n")[2] == str(expected).partition("\n")[2]
        np.testing.assert_array_equal(np.array(actual), np.array(expected), strict=True)
