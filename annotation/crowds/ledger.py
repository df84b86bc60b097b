"""A recruitment's sittings and payments as CSV, with pseudonyms and none of a platform's ids."""

import csv
from typing import TYPE_CHECKING

from annotation.models import Recruitment
from hellaswag import money

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

COLUMNS = (
    *("sitting", "annotator", "started_at", "seconds", "answered", "outcome", "status"),
    *("payment", "kind", "state", "amount", "fee", "currency", "paid_at"),
)


def write_ledger(recruitment: Recruitment, file: "SupportsWrite[str]") -> None:
    """A row for each payment, and one for a sitting that has none."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(COLUMNS)
    sittings = recruitment.sittings.select_related("annotator").prefetch_related("payments")
    for s in sittings.order_by("pk").iterator(500):
        seconds = "" if s.seconds is None else round(s.seconds)
        visit = [s.pk, s.annotator, s.started_at, seconds, s.answered, s.outcome, s.status]
        paid = [
            [
                *(p.pk, p.kind, p.state, money.to_major(p.amount), money.to_major(p.fee)),
                *(recruitment.currency, p.paid_at),
            ]
            for p in s.payments.all()
        ]
        writer.writerows(visit + row for row in paid or [[None] * 7])
