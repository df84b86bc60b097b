"""Growing a campaign in SQL, since importing a million items would dwarf the measurement."""

from collections.abc import Mapping
from typing import Any

from django.db import connection
from django.db.models import Max, Model

from annotation.models import Annotator, Campaign, Lease, Showing, Slot, Vote
from corpus.models import Ending, Item, Lineup, Pool


def execute(statement: str, *values: Any) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)


def multiply(campaign: Campaign, times: int) -> None:
    """Copy every item that is with people, and its pool, lineup, endings, showing and slots."""
    shown = "(SELECT id FROM corpus_item WHERE state = 'validating' AND id <= {item})"
    tables = {
        Item: f"id IN {shown}",
        Pool: f"item_id IN {shown}",
        Lineup: f"item_id IN {shown} AND cause = 'validation'",
    }
    _copy(tables | {Ending: "true", Showing: "role = 'real'", Slot: "true"}, times)


def multiply_with_votes(times: int) -> None:
    """Copy the whole of the only project, with new annotators who answered the same checks."""
    everything = (Item, Pool, Lineup, Ending, Slot, Annotator, Lease, Vote)
    _copy(dict.fromkeys(everything, "true") | {Showing: "role = 'real'"}, times)


def _copy(tables: Mapping[Any, str], times: int) -> None:
    last = {model: model.objects.aggregate(last=Max("pk", default=0))["last"] for model in tables}
    keyed = [0, *Showing.objects.filter(item=None).values_list("pk", flat=True)]
    items = Item.objects.count()

    def copied(model: type[Model], field: Any) -> str:
        column, target = f'"{field.column}"', field.related_model or (field.primary_key and model)
        if target is Showing:
            return f"{column} + copy * {last[Showing]} * ({column} <> ALL(ARRAY{keyed}))::int"
        if target in last:
            return f"{column} + copy * {last[target]}"
        if field.name in ("source", "fingerprint"):
            return f"right({column}, 32) || '-' || copy"
        if (model, field.name) == (Item, "number"):
            return f"number + copy * {items}"
        return "gen_random_uuid()" if field.name == "token" else column

    execute("SET session_replication_role = replica")  # copies of sound rows need no checks
    for model, condition in tables.items():
        fields, table = model._meta.concrete_fields, model._meta.db_table
        names = ", ".join(f'"{field.column}"' for field in fields)
        execute(
            f"INSERT INTO {table} ({names}) SELECT {', '.join(copied(model, f) for f in fields)} "
            f"FROM generate_series(1, {times - 1}) copy, {table} "
            f"WHERE {condition.format(item=last[Item])} ORDER BY copy, {model._meta.pk.column}"
        )
        if model is not Pool:
            execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
    execute("RESET session_replication_role")


def put_ahead(annotator: Annotator, campaign: Campaign, count: int) -> None:
    """Give them a vote on each of the first `count` showings, whose other slots stay open."""
    execute(
        """INSERT INTO annotation_lease (token, annotator_id, showing_id, campaign_id, source,
            "order", is_repeat, skipped, comment, created_at)
        SELECT gen_random_uuid(), %s, id, campaign_id, source, '[0,1,2,3,4,5]',
            false, false, '', now()
        FROM annotation_showing WHERE role = 'real' ORDER BY id LIMIT %s""",
        annotator.pk,
        count,
    )
    execute(
        """INSERT INTO annotation_vote (lease_id, showing_id, annotator_id, ratings, best, second,
            flag, comment, seconds, standing, created_at)
        SELECT id, showing_id, annotator_id, 'luuuuu', 0, 1, '', '', 40, 'counted', now()
        FROM annotation_lease"""
    )
    rated = Slot.objects.filter(showing__in=Lease.objects.values("showing"))
    annotator.cursor = rated.aggregate(last=Max("pk"))["last"]
    Slot.objects.filter(
        pk__in=rated.values("showing").annotate(last=Max("pk")).values("last")
    ).delete()
    annotator.campaign, annotator.qualified = campaign, True
    annotator.answered = annotator.changes = annotator.handed = count
    annotator.save()
