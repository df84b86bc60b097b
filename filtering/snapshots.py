"""Freezing a dataset, so that a job and its result always mean the same examples."""

import uuid
from collections.abc import Iterator
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import QuerySet

from corpus.models import Item, Lineup, Project, State
from filtering.models import Snapshot
from hellaswag.datasets import Dataset, Example
from hellaswag.errors import WorkbenchError
from hellaswag.formats.datasets import domain_of
from hellaswag.seeds import derive_seed
from hellaswag.verdicts import NEEDED_WRONG


def store(data: bytes) -> str:
    return default_storage.save(f"examinations/{uuid.uuid4().hex}", ContentFile(data))


def fetch(name: str) -> bytes:
    try:
        with default_storage.open(name) as file:
            return bytes(file.read())
    except FileNotFoundError:
        raise WorkbenchError(f"The stored file {name} is missing. Restore a backup.") from None


def load(snapshot: Snapshot) -> Dataset:
    return Dataset.from_bytes(fetch(snapshot.file)) if snapshot.file else _current(snapshot)


def of_file(project: Project, dataset: Dataset) -> Snapshot:
    return project.snapshots.create(origin=Snapshot.Origin.FILE, **frozen(project, dataset))


def frozen(project: Project, dataset: Dataset) -> dict[str, Any]:
    """A snapshot's fields, with its file stored."""
    known = {text for example in dataset.examples for text in (example.source, example.context)}
    undecided = project.items.exclude(state__in=(State.APPROVED, State.DROPPED, State.SET_ASIDE))
    unrated = any(map(known.intersection, undecided.values_list("source", "context").iterator()))
    return {"name": dataset.name, "file": store(dataset.to_bytes()), "unrated": unrated}


def of_project(project: Project) -> Snapshot:
    """The job that first needs it freezes it, since a large project takes too long for a page."""
    if not complete_items(project).exists():
        raise WorkbenchError(f"'{project}' has no filtered items yet. Build it first.")
    return project.snapshots.create(origin=Snapshot.Origin.PROJECT, name=project.name, unrated=True)


def complete_items(project: Project) -> QuerySet[Item]:
    return project.items.filter(state__in=(State.FILTERED, State.VALIDATING, State.APPROVED))


def _current(snapshot: Snapshot) -> Dataset:
    return Dataset(snapshot.name, list(_examples(snapshot.project)))


def _examples(project: Project) -> Iterator[Example]:
    items = complete_items(project).select_related("lineup", "pool").order_by("number")
    for item in items.iterator(500):
        endings = list(item.imported_endings)
        if item.current.cause != Lineup.Cause.IMPORT:
            endings = [item.pool.candidates[p] for p in item.current.wrong[:NEEDED_WRONG]]
            endings.insert(derive_seed(item.shuffle) % (len(endings) + 1), item.true_ending)
        yield Example(
            *(str(item.number), item.context, tuple(endings), endings.index(item.true_ending)),
            *(item.source, item.opening, item.category, domain_of(item.domain, item.source)),
            *(item.split, item.zero_shot),
        )
