"""Carrying some of a project's items, and its rules and texts, into a scratch database."""

from dataclasses import asdict, replace
from typing import Any

from django.db import transaction

from annotation.models import Campaign, Role, Showing
from corpus.lineups import append_lineups
from corpus.models import Item, Lineup, Pool, Project, Split, State
from corpus.projects import create_project
from hellaswag.errors import WorkbenchError
from hellaswag.filtering.cases import RESERVES
from hellaswag.verdicts import SHOWN_WRONG
from workflow.loop import Policy, advance, campaign_of, start_validation

_FIELDS = ("context", "opening", "true_ending", "category", "source")
_KEYED_FIELDS = ("role", "source", "content", "explanation")


def _wrong_endings(item: Item) -> list[str]:
    if item.lineup:
        return [item.pool.candidates[p] for p in (*item.lineup.wrong, *item.lineup.reserves)]
    if hasattr(item, "pool"):
        return item.pool.candidates[: SHOWN_WRONG + RESERVES]
    given = item.imported_endings  # a benchmark with too few to be validated
    return [text for text in given if text != item.true_ending] if len(given) > 1 else []


def describe(project: Project, count: int) -> dict[str, Any]:
    """As JSON. It only reads."""
    keyed = project.items.exclude(true_ending="").select_related("lineup", "pool")
    rows: list[dict[str, Any]] = []
    for items in (keyed.exclude(lineup=None), keyed.filter(lineup=None)):
        for item in items.order_by("shuffle").iterator(500) if len(rows) < count else ():
            if wrong := _wrong_endings(item):
                rows.append({name: getattr(item, name) for name in _FIELDS} | {"wrong": wrong})
            if len(rows) == count:
                break
    if not rows:
        raise WorkbenchError(
            f"No item of '{project}' has both a true ending and wrong ones. Build it first."
        )
    rating = project.campaigns.filter(kind=Campaign.Kind.RATE)
    tasks = project.showings.exclude(role=Role.REAL).filter(retired=False).order_by("pk")
    return {
        "name": project.name,
        "items": rows,
        "policy": asdict(replace(Policy.of(project), target=None, retrain_every=None)),
        "texts": rating.values("consent", "instructions").first() or {},
        "keyed": list(tasks.values(*_KEYED_FIELDS)),
    }


@transaction.atomic
def restore(copy: dict[str, Any]) -> Campaign:
    project = create_project("Rehearsal", description=f"A scratch copy of {copy['name']}.")
    start_validation(project, replace(Policy(**copy["policy"]), batch_size=len(copy["items"])))
    project.campaigns.update(**copy["texts"])
    campaign = campaign_of(project)
    if copy["keyed"]:
        project.showings.all().delete()
        Showing.objects.bulk_create(
            Showing(project=project, campaign=campaign, **task) for task in copy["keyed"]
        )
    for number, row in enumerate(copy["items"]):
        item = project.items.create(
            **{name: row[name] for name in _FIELDS},
            number=number,
            fingerprint=str(number),
            shuffle=number,
            imported_endings=[],
            split=Split.TRAIN,
        )
        Pool.objects.create(item=item, packed=Pool.pack(row["wrong"]))
        positions = list(range(len(row["wrong"])))
        wrong, reserves = positions[:SHOWN_WRONG], positions[SHOWN_WRONG:]
        append_lineups([Lineup(item=item, wrong=wrong, reserves=reserves, cause="import")])
    project.items.update(state=State.FILTERED)
    advance(project)
    return campaign
