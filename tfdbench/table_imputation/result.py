"""The result of imputing a table."""

from dataclasses import dataclass

from tfdbench.arrays import Floats
from tfdbench.table_imputation.arrangement import Arrangement
from tfdbench.table_imputation.cells import Cells
from tfdbench.table_imputation.constraints import Constraint
from tfdbench.table_imputation.estimator import Evaluation
from tfdbench.table_imputation.table_model import TableModel


@dataclass(frozen=True, kw_only=True)
class TableImputation:
    arrangement: Arrangement
    constraints: list[Constraint]
    deviation: Floats
    cells: Cells  # those that were filled
    estimates: Floats  # [3, cell]: the fill, and the bounds of its 90% interval
    draws: Floats  # [draw, cell]
    imputer: str  # the one that was named or that filled every cell, or else AUTO_IMPUTER
    weights: dict[str, float]  # each candidate's mean weight
    evaluation: Evaluation
    failures: dict[str, str]  # the error of each candidate that failed
    model: TableModel
