"""Locks that hold across processes and transactions, and die with their process."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import Error, connection
from filelock import FileLock


@contextmanager
def alone(name: str) -> Iterator[None]:
    if connection.vendor != "postgresql":
        with FileLock(settings.HOME / f"{name}.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [key := zlib.crc32(name.encode())])
        try:
            yield
        finally:
            with suppress(Error):  # a lost connection has freed it
                cursor.execute("SELECT pg_advisory_unlock(%s)", [key])
