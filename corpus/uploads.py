"""An uploaded file that waits while its owner previews it, or corrects how it is read."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Self

from django.core import signing
from django.core.files import File
from django.core.files.storage import default_storage
from django.utils import timezone

from hellaswag.errors import FormatError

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

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        try:
            file = default_storage.open(self.stored)
        except FileNotFoundError:
            raise FormatError("The upload is gone. Choose the file again.") from None
        with file, on_disk(file) as path:
            yield path

    def discard(self) -> None:
        default_storage.delete(self.stored)


def _discard_old() -> None:
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(FOLDER)[1]:
            if default_storage.get_modified_time(f"{FOLDER}/{name}") < timezone.now() - KEPT_FOR:
                default_storage.delete(f"{FOLDER}/{name}")
