"""Inserting rows by the hundred thousand, where model instances would cost most of the time."""

import io
import itertools
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.db import connection
from django.db.models import Model

_NULL = uuid.uuid4().hex  # which no text can equal


def insert(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Values are None, numbers, bytes, or text as the database stores it."""
    quote = connection.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            lines = io.StringIO("".join(map(_line, rows)))
            cursor.copy_expert(f"COPY {target} FROM STDIN (NULL '{_NULL}')", lines, 2**18)
        else:
            cursor.executemany(
                f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", list(rows)
            )


def _line(row: Sequence[Any]) -> str:
    """Escaped all at once. PostgreSQL stores no null character, so those mark the gaps."""
    text = "\0".join([value if type(value) is str else _text(value) for value in row])
    text = text.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r")
    return text.replace("\0", "\t") + "\n"


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    return _NULL if value is None else str(value)


def new_ids(model: type[Model], count: int) -> Iterator[int]:
    """For rows that name each other. Insert them in this transaction, before asking for more."""
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            sequence = "(SELECT pg_get_serial_sequence(%s, 'id')::regclass)"
            cursor.execute(
                f"SELECT nextval({sequence}) FROM generate_series(1, %s)", [table, count]
            )
            return iter([pk for (pk,) in cursor.fetchall()])
        cursor.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = %s", [table])
        return itertools.count(cursor.fetchone()[0] + 1)
