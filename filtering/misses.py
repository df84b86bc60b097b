"""A model's misses, and the tags by which reviewers sort them."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, QuerySet

from filtering.models import Evaluation, Miss, Tag
from hellaswag.batches import chunks
from hellaswag.errors import WorkbenchError
from hellaswag.evaluation import scores
from hellaswag.text import tidy

USUAL_TAGS = ("language convention", "ambiguity", "discourse relation", "knowledge beyond the text")
LONGEST_TAG = 60


def store(evaluation: Evaluation, scored: scores.Evaluation) -> None:
    rows = (
        Miss(
            evaluation=evaluation,
            content=content,
            split=example.split,
            zero_shot=example.zero_shot,
            domain=example.domain,
            category=example.category,
        )
        for example, content in scored.misses()
    )
    for chunk in chunks(rows):
        Miss.objects.bulk_create(chunk)


@transaction.atomic
def retag(miss: Miss, before: Iterable[str], after: Iterable[str], by: User) -> None:
    """`before` is what the reviewer saw, so that a tag which another has added since stays."""
    names = {tidy(name).lower() for name in after} - {""}
    if bad := [name for name in names if len(name) > LONGEST_TAG or not name.isprintable()]:
        raise WorkbenchError(f"A tag has at most {LONGEST_TAG} characters: {bad[0][:80]!r}.")
    miss.tags.filter(name__in=set(before) - names).delete()
    tags = [Tag(miss=miss, name=name, user=by) for name in sorted(names - set(before))]
    Tag.objects.bulk_create(tags, ignore_conflicts=True)


def count_tags(misses: QuerySet[Miss]) -> dict[str, int]:
    """The usual tags, and then the reviewers' own."""
    counts = Tag.objects.filter(miss__in=misses).values_list("name").annotate(Count("pk"))
    return dict.fromkeys(USUAL_TAGS, 0) | dict(counts.order_by("name"))
