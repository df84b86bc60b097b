"""Any table's rows as lines of JSON, which every kind of database reads back exactly."""

import base64
import json
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

from django.db import connection
from django.db.models import Field, JSONField, Model

from corpus.bulk import insert
from hellaswag.batches import chunks

ROWS = 200  # in memory at once; a pool's frozen features take 100 KB


def _fields(model: type[Model]) -> list["Field[Any, Any]"]:
    return sorted(model._meta.local_concrete_fields, key=lambda field: field.attname)


def _plain(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date) else str(value)


def dump(model: type[Model]) -> Iterator[bytes]:
    """The first line names the columns."""
    names = [field.attname for field in _fields(model)]
    rows = model._base_manager.order_by("pk").values_list(*names).iterator(ROWS)
    yield json.dumps(names).encode() + b"\n"
    yield from (json.dumps(row, default=_plain).encode() + b"\n" for row in rows)


def load(model: type[Model], lines: Iterable[bytes]) -> int:
    """Not through instances, which would stamp their rows with the present time."""
    rows, count = map(json.loads, lines), 0
    fields = [{field.attname: field for field in _fields(model)}[name] for name in next(rows)]
    for chunk in chunks(rows, ROWS):
        stored = ([_stored(*pair) for pair in zip(fields, row, strict=True)] for row in chunk)
        insert(model, [str(field.column) for field in fields], stored)
        count += len(chunk)
    return count


def _stored(field: "Field[Any, Any]", value: Any) -> Any:
    if value is None:
        return None
    if isinstance(field, JSONField):
        return json.dumps(value)
    value = field.to_python(value)
    if isinstance(value, memoryview):
        return bytes(value)
    return field.get_db_prep_save(value, connection)
