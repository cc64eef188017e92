"""Host names from a pattern over a machine's rack, position and serial."""

import re
from string import Formatter

from drydock.design.paths import quoted
from drydock.intake import values
from drydock.intake.rows import BadValueError, Row
from drydock.objects.errors import DrydockError

_FIELDS = ("rack", "position", "serial")


class NamePattern:
    """A pattern such as `{rack}-u{position:02}`. A width pads the value with zeros."""

    def __init__(self, pattern: str) -> None:
        try:
            self._parts = list(Formatter().parse(pattern))
        except ValueError as error:
            raise DrydockError(f"{quoted(pattern)} is not a pattern: {error}") from error
        holes = [(field, width, conversion) for _, field, width, conversion in self._parts if field is not None]
        if not holes or any(f not in _FIELDS or c or not re.fullmatch(r"(0?[1-9]d?)?", w or "") for f, w, c in holes):
            raise DrydockError("it needs {rack}, {position} or {serial}, and takes a width as in {position:02}")

    def name_of(self, row: Row) -> str:
        name = "".join(
            literal + (_word(row, field).zfill(int((width or "0").rstrip("d"))) if field else "")
            for literal, field, width, _ in self._parts
        )
        try:
            return values.host_name(name)
        except BadValueError as error:
            raise BadValueError(f"--name-pattern gives {quoted(name)}, which {error}") from None


def _word(row: Row, field: str) -> str:
    if (value := getattr(row, field)) is None:
        raise BadValueError(f"it has no {field}, which --name-pattern needs")
    return re.sub(r"[\W_]+", "-", f"{value:g}" if field == "position" else value).strip("-")
