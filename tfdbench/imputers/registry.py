"""Imputers by name. Each, including our own, is an entry point that is loaded only on request."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfdbench.errors import InputError, make_unknown_name_error
from tfdbench.imputers.plugin_files import compute_source_version, load_module

if TYPE_CHECKING:
    from tfdbench.imputers.contract import Imputer

ENTRY_POINT_GROUP = "tfdbench.imputers"
FAMILY_GROUP = "tfdbench.imputer_families"  # each is a function from the NAME of `family:NAME` to an imputer
ALL_IMPUTERS = "all"
DEFAULT_IMPUTERS = (
    "mean", "lerp", "brits", "saits", "timesnet", "csdi", "tfd-dft", "tfd-dct", "tfd-dwt", "gaussian", "tfd-fast",
)  # fmt: skip


@cache
def get_registered_imputers() -> dict[str, EntryPoint]:
    entries: dict[str, EntryPoint] = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        if entries.setdefault(entry.name, entry).value != entry.value:
            raise InputError(f"Two imputers are named {entry.name!r}: {entries[entry.name].value} and {entry.value}.")
    return entries


def expand_names(names: Sequence[str]) -> list[str]:
    """Replace `all` with the name of every registered imputer."""
    return [member for name in names for member in (get_registered_imputers() if name == ALL_IMPUTERS else [name])]


def is_from_file(name: str) -> bool:
    return name.rpartition(":")[0].endswith(".py")


def get_public_name(name: str) -> str:
    """Return `name` without directories, since records hold no local paths."""
    return Path(name).name if is_from_file(name) else name


def load_imputer_type(name: str) -> type[Imputer[Any]]:
    from tfdbench.imputers.contract import Imputer

    prefix, _, member = name.rpartition(":")
    if prefix and (families := entry_points(group=FAMILY_GROUP, name=prefix)):
        return families[prefix].load()(member)
    registered = get_registered_imputers()
    if not is_from_file(name) and name not in registered:
        raise make_unknown_name_error("imputer", name, registered)
    try:
        imputer_type = getattr(load_module(Path(prefix)), member) if is_from_file(name) else registered[name].load()
    except Exception as error:
        raise InputError(f"Could not load imputer {name!r}: {type(error).__name__}: {error}") from error
    if not (isinstance(imputer_type, type) and issubclass(imputer_type, Imputer)):
        raise InputError(f"Imputer {name!r} is not a subclass of tfdbench's Imputer.")
    if abstract_methods := sorted(imputer_type.__abstractmethods__):
        raise InputError(f"Imputer {name!r} lacks the methods {', '.join(abstract_methods)}.")
    if is_from_file(name):
        version = compute_source_version(Path(prefix))
        imputer_type = type(member, (imputer_type,), {"version": version, "__doc__": imputer_type.__doc__})
    return imputer_type


def find_current_version(name: str) -> int | None:
    """Return the version of the imputer `name`, or None if it cannot be found here. No `.py` file is executed."""
    try:
        if is_from_file(name):
            return compute_source_version(Path(name.rpartition(":")[0]))
        return load_imputer_type(name).version
    except InputError, OSError, SyntaxError:
        return None


def group_overrides_by_imputer(
    overrides: Mapping[str, Any], imputer_types: Mapping[str, type[Imputer[Any]]]
) -> dict[str, dict[str, Any]]:
    """Distribute `overrides`, keyed by `imputer.key`, or by `key` for every imputer that has it."""
    keys_by_imputer = {name: imputer.settings_type.model_fields for name, imputer in imputer_types.items()}
    grouped: dict[str, dict[str, Any]] = {name: {} for name in imputer_types}
    # Qualified keys come last, so that they take precedence.
    for qualified_key, value in sorted(overrides.items(), key=lambda item: "." in item[0]):
        prefix, _, key = qualified_key.rpartition(".")
        names = [get_public_name(prefix)] if prefix else [name for name, keys in keys_by_imputer.items() if key in keys]
        if not names:
            raise make_unknown_name_error("setting", key, set().union(*keys_by_imputer.values()))
        for name in names:
            if name not in grouped:
                raise InputError(
                    f"The setting {qualified_key} is for {name!r}, which is not among: {', '.join(grouped)}."
                )
            grouped[name][key] = value
    return grouped
