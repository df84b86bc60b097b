"""Getting Django and its database ready for a command."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from hellaswag.errors import WorkbenchError, is_disk_full
from jobs.locks import alone


@functools.cache
def known_migrations() -> frozenset[tuple[str, str]]:
    return frozenset(MigrationLoader(None).graph.nodes)


def applied_migrations() -> set[tuple[str, str]]:
    return set(MigrationRecorder(connection).applied_migrations())


def is_migrated() -> bool:
    return known_migrations() <= applied_migrations()


def start_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hellaswag_site.settings")
    try:
        django.setup()
    except OSError as error:
        raise WorkbenchError(f"HELLASWAG_HOME cannot be used: {error}") from error
    except ImproperlyConfigured as error:
        raise WorkbenchError(str(error)) from error
    except ValueError as error:
        raise WorkbenchError(f"A setting in the environment cannot be read: {error}") from error
    try:
        if newer := applied_migrations() - known_migrations():
            raise WorkbenchError(
                f"The database is from a later version ({'.'.join(min(newer))}). Upgrade this one."
            )
        if not is_migrated():
            with alone("migrate"):
                call_command("migrate", verbosity=0)
    except OperationalError as error:
        reason = " ".join(str(error).split())
        raise WorkbenchError(f"The database cannot be opened: {reason}") from error


@contextmanager
def database() -> Iterator[None]:
    start_django()
    try:
        yield
    except OperationalError as error:
        if is_disk_full(error):
            raise
        reason = " ".join(str(error).split())
        raise WorkbenchError(f"The database is busy or away: {reason}. Try again.") from error
