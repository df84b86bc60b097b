"""Weights that one step leaves for another, which may run on another machine."""

import uuid

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from jobs.locks import alone

WEIGHTS = "weights"  # names their folder, and the lock on deleting from it


def save_weights(data: bytes) -> str:
    """Each write gets a new name, so a worker that lost its claim cannot replace a file in use."""
    return default_storage.save(f"{WEIGHTS}/{uuid.uuid4().hex}", ContentFile(data))


def read_weights(name: str) -> bytes:
    with default_storage.open(name) as file:
        return bytes(file.read())


def discard_weights(name: str) -> None:
    """After the commit, since a step that rolls back will need the file again."""

    def discard() -> None:
        with alone(WEIGHTS):  # a backup may be about to copy it
            default_storage.delete(name)

    transaction.on_commit(discard, robust=True)
