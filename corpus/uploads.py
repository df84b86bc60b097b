"""An uploaded file that waits while its owner previews it, and the job that imports it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Self

from django.core import signing
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from corpus.importing import stage
from corpus.models import Project
from hellaswag.errors import FormatError
from hellaswag.formats.reading import Reader
from jobs import control
from jobs.models import Job, Queue, Status
from jobs.steps import Commit, Context, Next, job_kind

FOLDER, KEPT_FOR = "uploads", timedelta(days=1)


@contextmanager
def on_disk(file: "File[bytes]") -> Iterator[Path]:
    with NamedTemporaryFile() as copy:
        for chunk in file.chunks():
            copy.write(chunk)
        copy.flush()
        yield Path(copy.name)


@dataclass(frozen=True)
class Upload:
    name: str  # as the user had it
    stored: str

    @classmethod
    def keep(cls, file: "File[bytes]") -> Self:
        _discard_old()
        return cls(file.name or "", default_storage.save(f"{FOLDER}/{uuid.uuid4().hex}", file))

    @classmethod
    def from_ticket(cls, ticket: str) -> Self | None:
        try:
            upload = cls(*signing.loads(ticket, salt=FOLDER, max_age=KEPT_FOR))
        except signing.BadSignature:
            return None
        return upload if default_storage.exists(upload.stored) else None

    @property
    def ticket(self) -> str:
        """Signed, so that a form cannot name any other stored file."""
        return signing.dumps([self.name, self.stored], salt=FOLDER)

    @property
    def size(self) -> int:
        return default_storage.size(self.stored)

    @contextmanager
    def reader(self, options: dict[str, Any]) -> Iterator[Reader]:
        try:
            file = default_storage.open(self.stored)
        except FileNotFoundError:
            raise FormatError("The upload is gone. Choose the file again.") from None
        with file, on_disk(file) as path:
            yield Reader(path, name=self.name, **options)

    def discard(self) -> None:
        default_storage.delete(self.stored)


def _discard_old() -> None:
    unfinished = Job.objects.filter(kind="import").exclude(status=Status.DONE)
    needed = {params["upload"]["stored"] for params in unfinished.values_list("params", flat=True)}
    with suppress(FileNotFoundError):
        for name in {f"{FOLDER}/{name}" for name in default_storage.listdir(FOLDER)[1]} - needed:
            if default_storage.get_modified_time(name) < timezone.now() - KEPT_FOR:
                default_storage.delete(name)


def start_import(project: Project, upload: Upload, options: dict[str, Any]) -> Job:
    params = {"project": project.pk, "upload": asdict(upload), "options": options}
    return control.start("import", project.scope, params, 0)


@job_kind("import", "Import a file", Queue.CPU)
def _import(context: Context) -> Commit:
    upload = Upload(**context.params["upload"])
    with upload.reader(context.params["options"]) as reader:
        staged = stage(reader, context.report)

    def commit() -> Next:
        imported = staged.store(Project.objects.get(pk=context.params["project"]))
        transaction.on_commit(upload.discard, robust=True)
        said = [str(imported), *reader.notes, *(f"Left out. {row}" for row in reader.skipped)]
        result = asdict(imported) | {"notes": reader.notes, "skipped": reader.skipped}
        return Next(result, done=True, remarks=said)

    return commit
