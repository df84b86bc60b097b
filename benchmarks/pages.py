"""Dashboard pages at 250,000 items with 1,000,000 simulated votes, beside a tenth of that."""

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from benchmarks import campaigns
from benchmarks.common import Result, note, parser, report, timed
from benchmarks.services import postgres
from hellaswag_site.startup import start_django

SEED_ITEMS, COPIES, ROUNDS, VISITS = 500, {"small": 50, "large": 500}, 3, 4
PAGES = (
    *("", "items/", "items/?state=dropped&after=20000", "items/?q=woman", "items/?q=unheard-of"),
    *("items/{item}/", "crowds/", "annotators/", "guidance/", "review/", "review/{item}/"),
    *("audits/", "evaluations/", "history/", "members/", "build/", "validation/"),
)


def use(database: str) -> None:
    from django.db import connection

    connection.close()
    connection.settings_dict["NAME"] = database


def prepare(data: Path) -> list[str]:
    """Two databases of copies of one simulated project. Returns the addresses to time."""
    from annotation.models import Annotator, Showing, Vote
    from benchmarks.enlarging import execute, multiply_with_votes
    from corpus.models import Item
    from corpus.searching import list_more
    from workflow.counts import recount
    from workflow.loop import Policy
    from workflow.simulation import simulate

    project = campaigns.imported("p", campaigns.rows(data, SEED_ITEMS))
    simulate(project, Policy(4, 5, max_showings=1, batch_size=100), wait_for=print)
    shown = Showing.objects.exclude(item=None).order_by("pk")
    Showing.objects.filter(pk__in=shown[:10]).update(review=Showing.Review.FLAGGED)
    item = shown.values_list("item__number", flat=True)[0]
    for name, copies in COPIES.items():
        use("postgres")
        execute(f"CREATE DATABASE {name} TEMPLATE postgres")
        use(name)
        multiply_with_votes(copies)
        execute("ANALYZE")
        while list_more(project):
            pass
        execute("VACUUM ANALYZE")
        items, votes, people = (model.objects.count() for model in (Item, Vote, Annotator))
        seconds = timed(lambda: recount(project))[1]
        note(
            f"{items:,} items, {votes:,} votes, {people:,} annotators; counted in {seconds:.1f} s."
        )
    return ["/", *(f"/projects/p/{page}".format(item=item) for page in PAGES)]


def measure(addresses: list[str]) -> list[Result]:
    """The two sizes take turns, so that a busy spell slows both."""
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from dashboard.accounts import ensure_admin

    seconds, queries = defaultdict(list), {}
    for name in [*COPIES] * ROUNDS:
        use(name)
        client = Client(headers={"Host": "127.0.0.1"})
        client.force_login(ensure_admin())
        for address in addresses:
            for _ in range(VISITS):
                with CaptureQueriesContext(connection) as made:
                    response, took = timed(lambda: client.get(address))  # noqa: B023
                if response.status_code != 200:
                    raise RuntimeError(f"{address} answered {response.status_code}.")
                seconds[name, address].append(took)
            queries[name, address] = len(made)
    results = []
    for address in addresses:
        small, large = (1000 * median(seconds[name, address]) for name in COPIES)
        few, many = (queries[name, address] for name in COPIES)
        figures = f"{large:.0f} ms against {small:.0f}: {large / small:.1f}x; "
        figures += f"{many} queries against {few}"
        results.append(
            Result(f"`{address}`", figures, "2x at most", large <= 2 * small and many <= few)
        )
    return results


def main() -> None:
    given = parser(__doc__).parse_args()
    # Durability is not what is measured, and loading is faster without it.
    options = "-F -c max_wal_size=8GB -c shared_buffers=1GB -c full_page_writes=off"
    with postgres(options) as url, tempfile.TemporaryDirectory() as home:
        os.environ.update(HELLASWAG_HOME=home, DATABASE_URL=url, REDIS_URL="")
        start_django()
        report(measure(prepare(given.data)), given.check)


if __name__ == "__main__":
    main()
