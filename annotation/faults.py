"""What people found wrong with a project's items."""

import csv
from collections.abc import Iterator
from typing import TYPE_CHECKING

from django.db.models import Exists, OuterRef

from annotation.models import Flag, Showing, Standing
from corpus.models import Project, State
from hellaswag.formats.spreadsheets import inert
from hellaswag.verdicts import Outcome, Verdict

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

COLUMNS = ("item", "source_id", "state", "fault", "ending", "context", "votes", "simulated")


def _faults(showing: Showing) -> Iterator[tuple[str, str]]:
    """Each fault, with the ending that has it."""
    votes = [vote for vote in showing.votes.all() if vote.standing == Standing.COUNTED]
    if showing.outcome == Outcome.DROPPED:
        yield "dropped by a reviewer", ""
    for flag in Flag:
        if any(vote.flag == flag for vote in votes):
            yield f"flagged: {flag.label.lower()}", ""
    if showing.outcome == Outcome.BAD_TRUE_ENDING:
        yield "true ending is gibberish", showing.endings[0]
    elif showing.outcome == Outcome.REPLACE and (showing.agreement or 0) <= 0.5:
        yield "true ending was not preferred", showing.endings[0]
    for ending in showing.item.endings.all() if showing.item else ():
        if ending.position in showing.wrong and ending.verdict not in ("", Verdict.STANDS):
            yield f"wrong ending is {ending.verdict}", ending.text


def write_faults(project: Project, file: "SupportsWrite[str]") -> int:
    """As CSV, a row for each fault of a decided item's last showing. Returns how many."""
    later = Showing.objects.filter(item=OuterRef("item"), number__gt=OuterRef("number"))
    showings = project.showings.filter(
        ~Exists(later), item__state__in=(State.APPROVED, State.DROPPED)
    ).select_related("item")
    writer, count = csv.writer(file, lineterminator="\n"), 0
    writer.writerow(COLUMNS)
    listed = showings.prefetch_related("votes", "item__endings").order_by("item__number")
    for showing in listed.iterator(500):
        item = showing.item
        assert item is not None
        votes = sum(vote.standing == Standing.COUNTED for vote in showing.votes.all())
        for fault, ending in _faults(showing):
            texts = (
                item.source,
                item.state,
                fault,
                ending,
                f"{item.context} {item.opening}".strip(),
            )
            writer.writerow(
                [item.number, *map(inert, texts), votes, str(project.simulated).lower()]
            )
            count += 1
    return count
