"""Growing an open campaign in SQL, since importing a million items would dwarf the measurement."""

from typing import Any

from django.db import connection
from django.db.models import Max, Model

from annotation.models import Annotator, Campaign, Lease, Showing, Slot
from corpus.models import Ending, Item, Lineup, Pool


def _sql(statement: str, *values: Any) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)


def multiply(campaign: Campaign, times: int) -> None:
    """Copy every item that is with people, and its pool, lineup, endings, showing and slots."""
    shown = "SELECT id FROM corpus_item WHERE state = 'validating' AND id <= {item}"
    tables: dict[type[Model], str] = {
        Item: f"id IN ({shown})",
        Pool: f"item_id IN ({shown})",
        Lineup: f"item_id IN ({shown}) AND cause = 'validation'",
        Ending: "true",
        Showing: "role = 'real'",
        Slot: "true",
    }
    last = {model: model._default_manager.aggregate(last=Max("pk"))["last"] for model in tables}
    _sql(
        "SET session_replication_role = replica"
    )  # copies of sound rows need no foreign-key checks
    for model, condition in tables.items():
        columns = {}
        for field in model._meta.concrete_fields:
            column, target = (
                f'"{field.column}"',
                field.related_model or (field.primary_key and model),
            )
            if target in last:
                columns[column] = f"{column} + copy * {last[target]}"
            elif field.name in ("source", "fingerprint"):
                columns[column] = f"{column} || '-' || copy"
            else:
                columns[column] = column
        if model is Item:
            columns['"number"'] = f"number + copy * {last[Item]}"
        table = model._meta.db_table
        _sql(
            f"INSERT INTO {table} ({', '.join(columns)}) SELECT {', '.join(columns.values())} "
            f"FROM generate_series(1, {times - 1}) copy, {table} "
            f"WHERE {condition.format(item=last[Item])} ORDER BY copy, {model._meta.pk.column}"
        )
        if model is not Pool:
            _sql(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
    _sql("RESET session_replication_role")


def put_ahead(annotator: Annotator, campaign: Campaign, count: int) -> None:
    """Give them a vote on each of the first `count` showings, whose other slots stay open."""
    _sql(
        """INSERT INTO annotation_lease (token, annotator_id, showing_id, campaign_id, source,
            "order", is_repeat, skipped, comment, created_at)
        SELECT gen_random_uuid(), %s, id, campaign_id, source, '[0,1,2,3,4,5]',
            false, false, '', now()
        FROM annotation_showing WHERE role = 'real' ORDER BY id LIMIT %s""",
        annotator.pk,
        count,
    )
    _sql(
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
