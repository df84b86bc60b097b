"""A reviewer's decisions, which overrule the votes."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation import people, slots, verdicts
from annotation.models import Action, Campaign, Showing
from annotation.showings import (
    DECISION_FIELDS,
    lock_all,
    lock_item,
    lock_latest,
    send_batch,
    show_again,
)
from corpus.models import Item, Lineup, Pool, Project, Reason, State
from corpus.projects import lock_project
from corpus.searching import relist
from hellaswag.errors import WorkbenchError
from hellaswag.text import normalise_ending, tidy, words
from hellaswag.verdicts import NEEDED_WRONG, Outcome, Verdict
from jobs.models import ACTIVE, Job

CHANGED = "This item has changed since you opened it. Look at it again."


def queue(project: Project) -> QuerySet[Item]:
    waiting = project.showings.exclude(review="").values("item")
    return project.items.filter(pk__in=waiting).exclude(state=State.SET_ASIDE).order_by("number")


def causes(item: Item) -> list[str]:
    return sorted({showing.review for showing in item.showings.all()} - {""})


@transaction.atomic
def refer(campaign: Campaign, numbers: Sequence[int], by: User, note: str) -> int:
    """Queue those of these items that are still in the benchmark. Returns how many.

    A review is of a showing, so an unsent item is sent first.
    """
    project = lock_project(campaign.project)  # so that two changes to many showings cannot cross
    send_batch(campaign, len(numbers), numbers)
    items = project.items.filter(number__in=numbers, state__in=(State.VALIDATING, State.APPROVED))
    referred = list(items.exclude(pk__in=queue(project)).order_by("number"))
    for item in referred:
        Showing.objects.filter(pk=lock_latest(item.pk).pk).update(review=Showing.Review.AUDITED)
        Action.objects.create(project=project, user=by, verb="queued", item=item, note=note)
    return len(referred)


def note_seen(showing: Showing, user: User) -> None:
    """Someone who has been shown the answer is not asked to rate that source."""
    if showing.project.simulated:
        return
    annotator = people.annotator_for(showing.project, user)
    defaults = {"campaign": showing.campaign, "source": showing.source, "order": []}
    with transaction.atomic():
        people.locked(showing.project.annotators.filter(pk=annotator.pk)).get()
        annotator.leases.get_or_create(showing=showing, defaults=defaults)
        annotator.leases.filter(source=showing.source).update(skipped=True)
        slots.release(annotator, showing.pk)


@contextmanager
def _reviewing(seen: Showing, by: User, verb: str, note: str) -> Iterator[tuple[Showing, Item]]:
    """`seen` is the showing that the reviewer was looking at."""
    with transaction.atomic():
        showing = lock_all(seen.item_id or 0)
        item = lock_item(showing)
        if showing.pk != seen.pk:
            raise WorkbenchError(CHANGED)
        if item.state == State.SET_ASIDE:
            raise WorkbenchError("This item has become a check, and is no longer in the benchmark.")
        showing.review = ""
        yield showing, item
        item.showings.exclude(review="").update(review="")
        Action.objects.create(project_id=item.project_id, user=by, verb=verb, item=item, note=note)


def _overrule(showing: Showing, outcome: Outcome) -> None:
    slots.resize(showing, 0)
    showing.outcome, showing.decided_at, showing.overruled = outcome, timezone.now(), True
    showing.save(update_fields=DECISION_FIELDS)


def _sort(showing: Showing, item: Item, rejected: Collection[int]) -> dict[int, Verdict]:
    """`rejected` holds ranks. An ending that people called gibberish keeps that verdict."""
    gibberish = set(
        item.endings.filter(verdict=Verdict.GIBBERISH).values_list("position", flat=True)
    )
    return {
        position: Verdict.STANDS
        if rank not in rejected
        else Verdict.GIBBERISH
        if position in gibberish
        else Verdict.PLAUSIBLE
        for rank, position in enumerate(showing.wrong, 1)
    }


def _standing(sorted_endings: dict[int, Verdict]) -> list[int]:
    return [position for position, verdict in sorted_endings.items() if verdict == Verdict.STANDS]


def dismiss(seen: Showing, by: User, note: str = "") -> None:
    """Take it out of the queue, and leave it to the votes."""
    with _reviewing(seen, by, "dismissed", note):
        pass


def approve(seen: Showing, rejected: Collection[int], by: User, note: str = "") -> None:
    with _reviewing(seen, by, "approved", note) as (showing, item):
        endings = _sort(showing, item, rejected)
        if len(_standing(endings)) < NEEDED_WRONG:
            raise WorkbenchError(f"An approved item needs {NEEDED_WRONG} wrong endings that stand.")
        _overrule(showing, Outcome.APPROVED)
        verdicts.approve(item, _standing(endings), endings)


def drop(seen: Showing, by: User, note: str = "") -> None:
    with _reviewing(seen, by, "dropped", note) as (showing, item):
        _overrule(showing, Outcome.DROPPED)
        verdicts.drop(item, Reason.REVIEWER)


def replace(seen: Showing, rejected: Collection[int], by: User, note: str = "") -> None:
    with _reviewing(seen, by, "replaced endings of", note) as (showing, item):
        endings = _sort(showing, item, rejected)
        standing = _standing(endings)
        ranked = [*standing, *item.current.reserves]
        if len(standing) == len(endings):
            raise WorkbenchError("Tick the endings to replace.")
        if not verdicts.has_newcomer(standing, ranked):
            raise WorkbenchError(
                "This item has too few reserves. Edit the ending, or drop the item."
            )
        _overrule(showing, Outcome.REPLACE)
        show_again(showing.campaign, item, showing, ranked, endings)


def edit(seen: Showing, context: str, endings: Sequence[str], by: User, note: str = "") -> None:
    """`endings` go by rank. The new version goes out to people, and no earlier rating counts."""
    if len(endings) != len(seen.endings):
        raise WorkbenchError(f"Give all {len(seen.endings)} endings, with the true one first.")
    context, before = tidy(context), [seen.content["context"], *seen.endings]
    as_written = Lineup.objects.filter(item=seen.item_id, cause=Lineup.Cause.IMPORT).exists()
    continues = bool(seen.content["opening"])
    endings = [
        tidy(new)
        if as_written or new == old
        else normalise_ending(new, context, continues=continues)
        for new, old in zip(endings, seen.endings, strict=True)
    ]
    changes = [
        f"{a!r} became {b!r}." for a, b in zip(before, [context, *endings], strict=True) if a != b
    ]
    if not changes:
        raise WorkbenchError("Nothing was changed.")
    if not all(map(words, [context, *endings])) or len(set(endings)) < len(endings):
        raise WorkbenchError(
            "The context and every ending need words, and the endings must differ."
        )
    with _reviewing(seen, by, "edited", " ".join([*changes, note]).strip()) as (showing, item):
        # A release pins lineups, and reads the texts only once its judges are done.
        if Job.objects.filter(scope=item.project.scope, kind="release", status__in=ACTIVE).exists():
            raise WorkbenchError("A release is being made. Edit the item when it is done.")
        pool = item.pool.candidates
        pool += [text for text in endings[1:] if text not in pool]
        Pool.objects.filter(pk=item.pk).update(packed=Pool.pack(pool))
        item.context, item.true_ending = context, endings[0]
        item.save(update_fields=["context", "true_ending"])
        relist(item)
        item.endings.filter(position=None).update(text=endings[0])
        wrong = [pool.index(text) for text in endings[1:]]
        reserves = [position for position in item.current.reserves if position not in wrong]
        _overrule(showing, Outcome.REPLACE)
        show_again(showing.campaign, item, showing, [*wrong, *reserves], {}, edited=True)
