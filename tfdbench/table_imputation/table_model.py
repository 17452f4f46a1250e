"""A fitted imputer with everything that it needs to fill a later table."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from tfdbench.errors import InputError, Option
from tfdbench.imputers.model_file import TABLE_FORMAT, open_model_file, write_model_file
from tfdbench.imputers.registry import get_public_name, group_overrides_by_imputer, is_from_file, load_imputer_type
from tfdbench.imputers.scaling import Scaler
from tfdbench.options import AUTO_IMPUTER, MAX_WINDOW, ImputeOptions
from tfdbench.storage import DEFAULT_MODE
from tfdbench.table_imputation.candidate import Candidate, Encoding
from tfdbench.table_imputation.constraints import Constraint
from tfdbench.table_imputation.selection import make_runtime

STATE_PREFIX = "imputer."


class ModelDescription(BaseModel):
    """The defaults migrate format `table-1`, which lacks those keys."""

    imputer: str
    columns: list[str]
    step: str
    window: int = Field(ge=2, le=MAX_WINDOW)
    knows_time_of_day: bool
    is_wide: bool = False
    constraints: dict[str, Constraint] = {}
    decimals: dict[str, int | None] = {}  # by the name of the sheet's column


@dataclass(frozen=True)
class TableModel:
    description: ModelDescription
    candidate: Candidate

    def save(self, path: Path, max_mode: int = DEFAULT_MODE) -> None:
        imputer, scaler = self.candidate.imputer, self.candidate.encoding.scaler
        arrays = {STATE_PREFIX + name: array for name, array in imputer.state().items()}
        arrays |= {"mean": scaler.mean, "deviation": scaler.deviation}
        description = self.description.model_dump_json()
        write_model_file(
            path, TABLE_FORMAT, imputer.settings, imputer.version, arrays, max_mode, description=description
        )


def load_table_model(path: Path, options: ImputeOptions) -> TableModel:
    with open_model_file(path, TABLE_FORMAT) as (metadata, arrays):
        description = ModelDescription.model_validate_json(metadata["description"])
        name = description.imputer
        is_named = options.imputer != AUTO_IMPUTER
        # A model that was sent to the user must not choose a file of code to run.
        if (is_named or is_from_file(name)) and get_public_name(options.imputer) != name:
            raise InputError(f"{path} holds a model of {name}. Name that with ", Option("imputer"), ".")
        imputer_type = load_imputer_type(options.imputer if is_named else name)
        saved_settings = imputer_type.settings_type.model_validate_json(metadata["settings"])
        user_overrides = group_overrides_by_imputer(options.settings, {name: imputer_type})[name]
        if fixed_keys := sorted(user_overrides.keys() - saved_settings.list_sampling_keys()):
            raise InputError(Option("settings"), f" cannot change {', '.join(fixed_keys)} of a saved model.")
        values = saved_settings.dump_all_values() | dict(imputer_type.point_estimate_overrides) | user_overrides
        imputer = imputer_type(imputer_type.configure(options.preset, values), make_runtime(imputer_type, options))
        imputer.restore({key.removeprefix(STATE_PREFIX): arrays[key] for key in arrays if key.startswith(STATE_PREFIX)})
        constraints = [description.constraints.get(column, Constraint()) for column in description.columns]
        encoding = Encoding(
            scaler=Scaler(arrays["mean"], arrays["deviation"]),
            circular_columns=[index for index, constraint in enumerate(constraints) if constraint.is_circular],
            has_time_of_day=description.knows_time_of_day,
        )
        return TableModel(
            description, Candidate(name=name, imputer=imputer, encoding=encoding, window=description.window)
        )
