"""The queue of wanted votes. Its two hot statements are SQL, since the ORM can express neither."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import connection
from django.db.models import F, Q
from django.utils import timezone

from annotation.models import Annotator, Campaign, Showing, Slot

LEASE_TIME = timedelta(minutes=15)

# OFFSET 0 keeps this a probe of one index. Without it, stale statistics can make PostgreSQL read
# the annotator's whole history.
_OPEN_TO_ANNOTATOR = """
    s.campaign_id = %(campaign)s AND NOT EXISTS (
        SELECT 1 FROM annotation_lease l
        WHERE l.annotator_id = %(annotator)s AND l.source = s.source AND CASE
            WHEN l.showing_id = s.showing_id THEN l.skipped OR EXISTS (
                SELECT 1 FROM annotation_vote v
                WHERE v.showing_id = l.showing_id AND v.lease_id = l.id
            )
            ELSE %(strict)s
        END
        LIMIT 1 OFFSET 0
    )"""


@functools.cache
def _claim_sql(locks: bool) -> str:
    """Search on from the annotator's cursor, so that someone far ahead never walks past all that
    they have rated. Only when that finds nothing, search up to it."""
    ahead, behind = (
        f"""(SELECT s.id FROM annotation_slot s
             WHERE s.id {side} %(cursor)s AND (s.held_until IS NULL OR s.held_until < %(now)s)
                 AND {_OPEN_TO_ANNOTATOR}
             ORDER BY s.id LIMIT 1 {"FOR NO KEY UPDATE SKIP LOCKED" if locks else ""})"""
        for side in (">", "<=")
    )
    return f"""
        UPDATE annotation_slot SET holder_id = %(annotator)s, held_until = %(until)s
        WHERE id = COALESCE({ahead}, {behind})
        RETURNING id, showing_id, source,
            (SELECT w.content FROM annotation_showing w WHERE w.id = annotation_slot.showing_id),
            EXISTS (
                SELECT 1 FROM annotation_lease l
                WHERE l.annotator_id = %(annotator)s AND l.source = annotation_slot.source
            ),
            EXISTS (
                SELECT 1 FROM annotation_lease l
                WHERE l.annotator_id = %(annotator)s AND l.showing_id = annotation_slot.showing_id
            )"""


@dataclass(frozen=True)
class Claim:
    slot_id: int
    showing: Showing  # with only what a task needs
    source_seen: bool
    showing_seen: bool


def _parameters(annotator: Annotator, campaign: Campaign) -> dict[str, Any]:
    now, adapt = timezone.now(), connection.ops.adapt_datetimefield_value
    return {
        "annotator": annotator.pk,
        "cursor": annotator.cursor,
        "campaign": campaign.pk,
        "strict": not campaign.allow_repeats,
        "now": adapt(now),
        "until": adapt(now + LEASE_TIME),
    }


def claim(annotator: Annotator, campaign: Campaign) -> Claim | None:
    sql = _claim_sql(connection.features.has_select_for_update_skip_locked)
    with connection.cursor() as cursor:
        cursor.execute(sql, _parameters(annotator, campaign))
        rows = cursor.fetchall()
    for slot_id, showing_id, source, content, *seen in rows:
        showing = Showing(pk=showing_id, source=source, content=json.loads(content))
        return Claim(slot_id, showing, *map(bool, seen))
    return None


def any_open_to(annotators: Sequence[Annotator], campaign: Campaign) -> bool:
    """Whether a slot remains that one of them may fill, held by someone else or not."""
    if not annotators:
        return False
    ids = ", ".join(f"({annotator.pk:d})" for annotator in annotators)
    open_to = _OPEN_TO_ANNOTATOR.replace("%(annotator)s", "people.id")
    with connection.cursor() as cursor:
        cursor.execute(
            f"""WITH people (id) AS (VALUES {ids}) SELECT 1 FROM people
            WHERE EXISTS (SELECT 1 FROM annotation_slot s WHERE {open_to} LIMIT 1 OFFSET 0)
            LIMIT 1""",
            _parameters(annotators[0], campaign),
        )
        return cursor.fetchone() is not None


def renew(annotator: Annotator, showing: Showing) -> bool:
    """Hold their slot for longer, or another of the showing's if theirs was taken."""
    now = timezone.now()
    for condition in (Q(holder=annotator), Q(held_until=None) | Q(held_until__lt=now)):
        found = showing.slots.filter(condition).select_for_update(skip_locked=True, no_key=True)
        if slot := found.first():
            Slot.objects.filter(pk=slot.pk).update(holder=annotator, held_until=now + LEASE_TIME)
            return True
    return False


def release(annotator: Annotator, showing_id: int) -> None:
    Slot.objects.filter(showing=showing_id, holder=annotator).update(holder=None, held_until=None)


def fill(annotator: Annotator, showing: Showing) -> None:
    """Their own slot. A late vote takes a free one, or else the one that was taken last."""
    with connection.cursor() as cursor:
        cursor.execute(
            """DELETE FROM annotation_slot WHERE id = (
                SELECT id FROM annotation_slot WHERE showing_id = %s
                ORDER BY CASE
                    WHEN holder_id = %s THEN 0
                    WHEN held_until IS NULL OR held_until < %s THEN 1
                    ELSE 2
                END, held_until DESC
                LIMIT 1
            )""",
            [showing.pk, annotator.pk, connection.ops.adapt_datetimefield_value(timezone.now())],
        )


def new_slots(showing: Showing, count: int) -> list[Slot]:
    return [
        Slot(showing_id=showing.pk, campaign_id=showing.campaign_id, source=showing.source)
        for _ in range(count)
    ]


def resize(showing: Showing, count: int) -> None:
    """Leave `count` slots open, those that are held before others. The caller holds the showing."""
    held_first = showing.slots.order_by(F("held_until").desc(nulls_last=True))
    ids = list(held_first.values_list("pk", flat=True))
    Slot.objects.filter(pk__in=ids[count:]).delete()
    Slot.objects.bulk_create(new_slots(showing, count - len(ids)))
