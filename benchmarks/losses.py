"""What must hold once the faults are over."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from django.db.models import Count, F, Q, Sum

from annotation.crowds.standins.server import StandIn
from annotation.models import PLACED, Payment, Showing, Standing, Vote
from benchmarks.common import Result, note
from corpus.models import Project
from jobs.models import Job, Status


def none_of(what: str, count: int, among: int) -> Result:
    """With nothing to look at, it proves nothing, and is not met."""
    return Result(what, f"{count} of {among:,}", "0", count == 0 and among > 0)


def of_votes(acknowledged: Mapping[str, tuple[str, float]]) -> list[Result]:
    stored = defaultdict(list)
    for vote in Vote.objects.exclude(standing=Standing.VOID).select_related("lease", "showing"):
        stored[str(vote.lease.token)].append(vote.showing.endings[vote.best or 0])
    wrong = sum(stored[token] != [picked] for token, (picked, _) in acknowledged.items())
    showings = Showing.objects.exclude(item=None).annotate(
        placed=Count("votes", Q(votes__standing__in=PLACED), distinct=True),
        free=Count("slots", distinct=True),
    )
    over = Q(placed__gt=F("campaign__max_votes")) | ~Q(wanted=F("placed") + F("free"))
    return [
        none_of("Acknowledged votes not stored exactly once", wrong, len(acknowledged)),
        none_of("Showings over or off their count", showings.filter(over).count(), len(showings)),
    ]


def _outcome(project: Project) -> object:
    items = project.items.order_by("number")
    (run,) = project.runs.filter(kind="filter") or [None]
    return (
        list(items.values_list("state", "lineup__wrong", "lineup__reserves")),
        run and (list(run.rounds.values_list("scores", "swaps")), run.summary),
    )


def of_jobs(disturbed: Sequence[Project], undisturbed: Project) -> list[Result]:
    jobs, expected = Job.objects.exclude(kind="reconcile"), _outcome(undisturbed)
    for job in jobs.exclude(status=Status.DONE)[:5]:
        note(f"The {job} is {job.status}. {job.error}")
    different = sum(_outcome(project) != expected for project in disturbed)
    return [
        none_of("Jobs unfinished", jobs.exclude(status=Status.DONE).count(), jobs.count()),
        none_of("Filtering runs unlike an undisturbed one", different, len(disturbed)),
    ]


def of_pay(platform: StandIn) -> list[Result]:
    """By the platform's own ledger. Each sitting is owed a reward and a bonus."""
    paid = Counter((entry.sitting, entry.kind) for entry in platform.ledger)
    owed = [(sitting, kind) for sitting in platform.finished for kind in ("reward", "bonus")]
    ours = Payment.objects.filter(state=Payment.State.PAID).aggregate(sum=Sum("amount", default=0))
    theirs, lost = sum(entry.amount for entry in platform.ledger), platform.faults.total()
    return [
        Result("Bonuses paid with no clear reply", str(lost), "some", lost > 0),
        none_of("Payments made twice", sum(count > 1 for count in paid.values()), len(owed)),
        none_of("Payments never made", sum(key not in paid for key in owed), len(owed)),
        none_of("Pence by which the two ledgers differ", abs(ours["sum"] - theirs), theirs),
    ]
