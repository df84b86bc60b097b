"""A whole installation in one zip file, which SQLite and PostgreSQL can both restore.

A backup names the migrations that its tables had. Restoring goes back to those, fills the tables
and migrates forward, so an old backup opens through the same steps as an old database.
"""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from django.apps import apps
from django.apps.registry import Apps
from django.conf import settings
from django.contrib.auth.models import User
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from django.utils.crypto import salted_hmac

from annotation.crowds.restoring import hold_after_restore
from corpus.models import Project
from filtering.artifacts import WEIGHTS
from hellaswag.errors import WorkbenchError
from hellaswag.progress import Commentary, quietly
from hellaswag_site import tables
from hellaswag_site.home import KEY_FILE
from hellaswag_site.startup import applied_migrations, known_migrations
from jobs.locks import alone

FORMAT = 1
_MANIFEST = "backup.json"
_LEFT_OUT = ("django_session", "corpus_listing", "workflow_storedcounts", "jobs_pulse")


@dataclass(frozen=True)
class Contents:
    rows: dict[str, int]  # by table
    files: list[str]

    def __str__(self) -> str:
        projects, votes = self.rows["corpus_project"], self.rows["annotation_vote"]
        return f"{projects:,} project(s), {votes:,} votes and {len(self.files):,} files"

    def to_json(self) -> dict[str, Any]:
        return {"rows": self.rows, "files": len(self.files)}


def _key_print() -> str:
    return salted_hmac(__name__, "", algorithm="sha256").hexdigest()


def back_up(path: Path, report: Commentary = quietly) -> Contents:
    """The site may keep running."""
    if path.exists() or not path.parent.is_dir():
        raise WorkbenchError(f"Cannot write {path}. Name a new file in a folder that exists.")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(0o600)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            contents = _write(archive, report)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.rename(path)
    except PermissionError as error:
        raise WorkbenchError(f"Cannot back up to {path}: {error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
    return contents


@contextmanager
def _one_moment() -> Iterator[None]:
    """Every read inside sees the same state, and no writer waits."""
    connection.ensure_connection()
    connection.transaction_mode = None  # type: ignore[attr-defined]  # so SQLite takes no lock
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield
    finally:
        connection.close()


def _write(archive: zipfile.ZipFile, report: Commentary) -> Contents:
    models = [m for m in apps.get_models(True) if m._meta.db_table not in _LEFT_OUT]
    rows = {}
    with ExitStack() as moment:
        with alone(WEIGHTS):  # a running job soon deletes the weights that it has done with
            moment.enter_context(_one_moment())
            migrations, made_at = sorted(applied_migrations()), timezone.now()
            names = set(_stored_files(""))
            weights = {name for name in names if name.startswith(f"{WEIGHTS}/")}
            files = _copy(weights, archive, report)
        files += _copy(names - weights, archive, report)
        for number, model in enumerate(models):
            table = model._meta.db_table
            report(number / len(models), f"Copying {table}")
            with archive.open(f"tables/{table}.jsonl", "w", force_zip64=True) as target:
                rows[table] = sum(bool(target.write(line)) for line in tables.dump(model)) - 1
    manifest = {"format": FORMAT, "made_at": made_at.isoformat(), "migrations": migrations}
    manifest |= {"rows": rows, "files": files, "key_print": _key_print()}
    if not os.environ.get("SECRET_KEY"):  # invitation links are signed with it
        manifest["secret_key"] = settings.SECRET_KEY
    archive.writestr(_MANIFEST, json.dumps(manifest, indent=1))
    return Contents(rows, files)


def _copy(names: set[str], archive: zipfile.ZipFile, report: Commentary) -> list[str]:
    copied = []
    for name in sorted(names):
        report(0, "Copying the files")
        # Only an upload can have gone, and its job then asks for it again.
        with suppress(FileNotFoundError), default_storage.open(name) as source:
            with archive.open(f"files/{name}", "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target)
            copied.append(name)
    return copied


def _stored_files(folder: str) -> Iterator[str]:
    with suppress(FileNotFoundError):
        folders, names = default_storage.listdir(folder)
        yield from (f"{folder}{name}" for name in names)
        for inner in folders:
            yield from _stored_files(f"{folder}{inner}/")


def restore(path: Path, report: Commentary = quietly) -> tuple[Contents, list[str]]:
    """With what the operator should be told. The tables are filled in one transaction."""
    if Project.objects.exists() or User.objects.exists():
        raise WorkbenchError(
            "This installation has projects or users, and a restore would replace them. Point "
            "HELLASWAG_HOME, and any DATABASE_URL, at empty ones."
        )
    with _opened(path, report) as (archive, manifest):
        for name in manifest["files"]:
            report(0, "Restoring the files")
            default_storage.delete(name)  # left by a restore that failed
            with archive.open(f"files/{name}") as source:
                default_storage.save(name, File(source))
        try:
            paid = _fill(archive, manifest, _go_back_to(manifest["migrations"]), report)
        finally:
            call_command("migrate", verbosity=0)
    notes = []
    if paid:
        notes.append(f"{paid} paid crowd(s) are held. Read the notice on each one's page.")
    if "secret_key" in manifest and not os.environ.get("SECRET_KEY"):
        (settings.HOME / KEY_FILE).write_text(manifest["secret_key"])
    elif manifest["key_print"] != _key_print():
        notes.append("SECRET_KEY differs from the backup's, so people's own links will not work.")
    return Contents(manifest["rows"], manifest["files"]), notes


@contextmanager
def _opened(path: Path, report: Commentary) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """Checked in full, before anything is changed."""
    report(0, "Checking the backup")
    try:
        archive = zipfile.ZipFile(path)
        manifest = json.loads(archive.read(_MANIFEST))
        migrations = {tuple(migration) for migration in manifest["migrations"]}
        if manifest["format"] > FORMAT or migrations - known_migrations():
            raise WorkbenchError(f"{path} is from a later version. Upgrade this one.")
        for name in manifest["files"]:
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                raise ValueError(f"{name!r} lies outside the storage")
            archive.getinfo(f"files/{name}")
        for table in manifest["rows"]:
            archive.getinfo(f"tables/{table}.jsonl")
        if damaged := archive.testzip():
            raise ValueError(f"{damaged} fails its checksum")
    except (
        OSError,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise WorkbenchError(f"{path} is not a whole backup: {error}.") from error
    with archive:
        yield archive, manifest


def _go_back_to(migrations: list[list[str]]) -> Apps:
    """Returns the models as they were then."""
    wanted = [(app, name) for app, name in migrations]
    for app in sorted({app for app, _ in known_migrations() - set(wanted)}):
        last = max((name for owner, name in wanted if owner == app), default=None)
        MigrationExecutor(connection).migrate([(app, last)])
    return MigrationExecutor(connection).loader.project_state(wanted).apps


@transaction.atomic
def _fill(
    archive: zipfile.ZipFile, manifest: dict[str, Any], then: Apps, report: Commentary
) -> int:
    """Returns how many paid crowds it holds."""
    models = then.get_models(include_auto_created=True)
    by_table = {model._meta.db_table: model for model in models}
    with connection.cursor() as cursor:
        # Migrating has made content types and permissions, under other ids.
        for statement in connection.ops.sql_flush(no_style(), list(by_table)):
            cursor.execute(statement)
        for number, (table, count) in enumerate(manifest["rows"].items()):
            report(number / len(manifest["rows"]), f"Restoring {table}")
            with archive.open(f"tables/{table}.jsonl") as lines:
                if tables.load(by_table[table], lines) != count:
                    raise WorkbenchError(f"The backup's {table} does not have its {count:,} rows.")
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    return hold_after_restore(then)
