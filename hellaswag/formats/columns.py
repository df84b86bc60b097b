"""A user's own word on which column is which."""

from collections.abc import Mapping
from typing import Any

from hellaswag.errors import FormatError
from hellaswag.formats import cells
from hellaswag.formats.tables import field_name

FIELDS = (
    *("context", "ending", "endings", "label", "text", "premise", "hypothesis"),
    *("category", "domain", "source_id"),
)
# What is still read from a file whose text is mapped. Any other column might compete with it.
_KEPT = {*map(field_name, FIELDS), "ind", "split", "splittype"} - {"endings", "text", "premise"}


class Columns:
    """From text such as 'context=Scene, endings=A+B+C, label=Key'."""

    def __init__(self, mapping: str) -> None:
        self._sources: dict[str, list[str]] = {}
        for part in filter(str.strip, mapping.split(",")):
            field, _, headers = (piece.strip() for piece in part.partition("="))
            names = [field_name(header) for header in headers.split("+")]
            if field not in FIELDS or not all(names):
                raise FormatError(
                    f"'{part.strip()}' is not FIELD=COLUMN. The fields: {', '.join(FIELDS)}."
                )
            self._sources[field_name(field)] = names
        self.needed = {name for names in self._sources.values() for name in names}

    def apply(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if missing := self.needed - fields.keys():
            raise FormatError(f"there is no column '{min(missing)}'")
        has_text = not self._sources.keys().isdisjoint({"context", "text", "premise"})
        kept = _KEPT if has_text and self._sources.keys() != {"context"} else fields.keys()
        mapped = {name: fields[name] for name in fields if name in kept and name not in self.needed}
        for field, names in self._sources.items():
            values = [fields[name] for name in names]
            if len(values) > 1 and field != "endings":
                values = [" ".join(cells.text(value, field, optional=True) for value in values)]
            mapped[field] = values if len(values) > 1 else values[0]
        return mapped
