"""`tfdbench.TableImputer`, a scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import narwhals
import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from tfdbench.imputers.model_file import require_model_path
from tfdbench.imputers.presets import DEFAULT_PRESET
from tfdbench.options import AUTO_IMPUTER, ImputeOptions, TableOptions
from tfdbench.progress import ignore_progress
from tfdbench.table_imputation.driver import impute_table
from tfdbench.table_imputation.fills import make_edits
from tfdbench.table_imputation.summary import summarise_imputation
from tfdbench.table_imputation.table_model import TableModel, load_table_model
from tfdbench.tables.native import NativeTable
from tfdbench.tables.reader import read_table


class TableImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fills the gaps of time series whose rows are in order or have a time. The parameters are those of `impute`.

    `fit` trains on one table, and `transform` fills any table with the same columns and time step.
    """

    def __init__(
        self,
        imputer: str = AUTO_IMPUTER,
        *,
        preset: str = DEFAULT_PRESET,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        device: str = "auto",
        max_gap: int | str | None = None,
        extrapolate: bool = True,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        circular: str | Sequence[str] | None = None,
        id: str | Sequence[str] | None = None,
        time: str | Sequence[str] | None = None,
        ignore: str | Sequence[str] | None = None,
        missing: str | float | Sequence[str | float] | None = None,
        freq: str | None = None,
    ) -> None:
        self.imputer = imputer
        self.preset = preset
        self.settings = settings
        self.seed = seed
        self.device = device
        self.max_gap = max_gap
        self.extrapolate = extrapolate
        self.bounds = bounds
        self.circular = circular
        self.id = id
        self.time = time
        self.ignore = ignore
        self.missing = missing
        self.freq = freq

    def fit(self, X: Any, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: object = None) -> Any:
        return self._fill(X, None)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return self._fill(X, self.model_)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model in the format of `impute --save-model`."""
        check_is_fitted(self, "model_")
        require_model_path(Path(path))
        self.model_.save(Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str], **parameters: Any) -> Self:
        """Return a fitted transformer. The file holds no parameter for reading or filling, so give those again."""
        transformer = cls(**parameters)
        transformer.model_ = load_table_model(Path(path), transformer._make_options()[1])
        return transformer

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _make_options(self) -> tuple[TableOptions, ImputeOptions]:
        parameters = {name: value for name, value in self.get_params().items() if value is not None}
        return TableOptions.pop_from(parameters), ImputeOptions(**parameters)

    def _fill(self, data: Any, model: TableModel | None) -> Any:
        table_options, options = self._make_options()
        is_frame = narwhals.dependencies.is_into_dataframe(data)
        is_loaded = model is not None and not hasattr(self, "n_features_in_")  # the model then checks the names
        if not (narwhals.dependencies.is_into_series(data) or (is_frame and is_loaded)):
            checks = {} if is_frame else {"ensure_all_finite": "allow-nan", "dtype": [np.float64, np.float32]}
            data = validate_data(self, data, reset=model is None, skip_check_array=is_frame, **checks)
        source = NativeTable(data)
        table = read_table(source.sheet, table_options)
        result = impute_table(table, options, ignore_progress, model, needs_model=True)
        if model is None:
            self.model_ = result.model
            self.summary_ = summarise_imputation(table, result)
        return source.apply_edits(table.sheet, *make_edits(table, result, options))
