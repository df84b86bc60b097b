"""Getting Django and its database ready for a command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from hellaswag.errors import WorkbenchError


def start_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hellaswag_site.settings")
    try:
        django.setup()
    except OSError as error:
        raise WorkbenchError(f"HELLASWAG_HOME cannot be used: {error}") from error
    try:
        with FileLock(settings.HOME / "migrate.lock"):
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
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
        reason = " ".join(str(error).split())
        raise WorkbenchError(f"The database is busy or away: {reason}. Try again.") from error
