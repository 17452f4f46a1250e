"""Errors caused by the user's input."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from pydantic import ValidationError

_CLI_NAMES = {"settings": "set"}


@dataclass(frozen=True)
class Option:
    """An option named in an error message, with an optional value. Each interface formats it in its own syntax."""

    name: str
    value: object = None

    def format_for_python(self) -> str:
        return f"`{self.name}`" if self.value is None else f"`{self.name}={self.value!r}`"

    def format_for_cli(self) -> str:
        flag = "--" + _CLI_NAMES.get(self.name, self.name).replace("_", "-")
        if self.value is None:
            return flag
        items = self.value if isinstance(self.value, list) else [self.value]
        text = " ".join(shlex.quote(f"{item:.15g}" if isinstance(item, float) else str(item)) for item in items)
        return f"{flag}={text}" if text.startswith("-") else f"{flag} {text}"


class InputError(Exception):
    """Bad input. The arguments are the parts of the message: strings, and an `Option` for each option it names."""

    def __str__(self) -> str:
        return "".join(part.format_for_python() if isinstance(part, Option) else part for part in self.args)

    def format_for_cli(self) -> str:
        return "".join(part.format_for_cli() if isinstance(part, Option) else part for part in self.args)


def make_unknown_name_error(kind: str, name: str, known_names: Iterable[str]) -> InputError:
    choices = sorted(known_names)
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[matches[0]]!r}?" if matches else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Known: {', '.join(choices) or 'none'}.")


def format_validation_error(error: ValueError) -> str:
    """Return one line: the first of pydantic's errors with its field, or the message of any other error."""
    if not isinstance(error, ValidationError):
        return str(error)
    detail = error.errors()[0]
    field_path = ".".join(map(str, detail["loc"]))
    message = detail["msg"].removeprefix("Value error, ")
    return f"{field_path}: {message}" if field_path else message
