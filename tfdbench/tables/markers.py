"""The texts and numbers that stand for a gap or for zero, in all columns or in one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tfdbench.errors import InputError, make_unknown_name_error
from tfdbench.options import TableOptions

NO_SENTINELS = "none"
GAP_WORDS = frozenset({
    "", "na", "n/a", "n.a.", "nan", "nat", "null", "missing", "<na>", "?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}",
    "\\n", "#n/a", "#div/0!", "#value!", "#num!", "#null!", "#ref!", "#name?",
})  # fmt: skip
AMBIGUOUS_WORDS = frozenset({"nil", "none"})  # some tables mean a gap by them, and others zero


class Markers(NamedTuple):
    """The lower-case texts that the user declared for one column."""

    gaps: set[str]
    zeros: set[str]
    checks_sentinels: bool


def get_markers(names: Sequence[str], options: TableOptions) -> list[Markers]:
    """Return the markers of each column, from entries of the form VALUE or COLUMN=VALUE."""

    def group_by_column(entries: Sequence[str]) -> dict[int | None, set[str]]:
        groups: dict[int | None, set[str]] = defaultdict(set)
        for entry in entries:
            name, _, value = entry.rpartition("=")
            groups[find_column(names, name) if name else None].add(value.strip().lower())
        return groups

    gaps, zeros = group_by_column(options.missing), group_by_column(options.zero)
    return [
        Markers(
            gaps=(gaps[None] - {NO_SENTINELS}) | gaps[column],
            zeros=zeros[None] | zeros[column],
            checks_sentinels=NO_SENTINELS not in gaps[None] | gaps[column],
        )
        for column in range(len(names))
    ]


def list_marker_texts(options: TableOptions) -> frozenset[str]:
    """Return every text that may stand for a number in some column."""
    declared = {entry.rpartition("=")[2].strip().lower() for entry in (*options.missing, *options.zero)}
    return GAP_WORDS | AMBIGUOUS_WORDS | declared


def find_column(names: Sequence[str], name: str) -> int:
    for normalise in (str, lambda text: text.strip().casefold()):
        matches = [index for index, header in enumerate(names) if normalise(header) == normalise(name)]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are named {name!r}.")
        if matches:
            return matches[0]
    raise make_unknown_name_error("column", name, names)
