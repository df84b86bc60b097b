"""Errors whose message is written for the user, and is shown without a traceback."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

DISK_FULL = "A disk is full. Free some space, and try again."


class WorkbenchError(Exception):
    """A request that cannot be met. The message names the cause and, where one exists, the fix."""


class FormatError(WorkbenchError):
    """A file that cannot be understood."""


class ModelError(WorkbenchError):
    """A model that cannot be found, downloaded, reached or used."""


@contextmanager
def located(place: str, end: str = "") -> Iterator[None]:
    """Puts the file or the line in front of a FormatError's message."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{place}: {error}{end}") from None


def is_disk_full(error: BaseException | None) -> bool:
    """As the system, SQLite or PostgreSQL says it, however that has been wrapped since."""
    return error is not None and (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"
        or getattr(error, "pgcode", None) == "53100"
        or is_disk_full(error.__cause__)
    )
