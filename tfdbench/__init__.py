"""A benchmark harness for time-series imputation."""

from typing import TYPE_CHECKING, Any

from tfdbench.api import impute, run
from tfdbench.errors import InputError

if TYPE_CHECKING:
    from tfdbench.table_imputation.transformer import TableImputer

__all__ = ["InputError", "TableImputer", "impute", "run"]


def __getattr__(name: str) -> Any:
    if name != "TableImputer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tfdbench.table_imputation.transformer import TableImputer  # scikit-learn takes a second to import

    return TableImputer
