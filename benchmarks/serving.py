"""Answer-and-next cycles over HTTP, on gunicorn and PostgreSQL, beside Label Studio and Potato."""

import json
import os
import random
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from benchmarks import campaigns, peers
from benchmarks.common import ROOT, Result, note, parser, report
from benchmarks.load import ANNOTATORS, Browser, Cycle, cycles_a_second
from benchmarks.services import free_port, postgres, running

ITEMS, TURN = 10_000, "/api/v1/turn/"
Rows = list[dict[str, Any]]


def annotator(send: Callable[[Any], Any], truths: dict[str, str], seed: int) -> Cycle:
    """Passes the quiz, then errs often enough that extra votes and replacements are part of it."""
    rng, reply = random.Random(seed), send({"consent": True})

    def cycle() -> None:
        nonlocal reply
        if not (task := reply["task"]):
            raise RuntimeError(reply["idle"])
        size, best = len(task["endings"]), task["endings"].index(truths[task["context"]])
        if not reply["quiz"] and rng.random() < 0.2:
            best = rng.randrange(size)
        ratings = rng.choices(["likely", "unlikely", "gibberish"], [1, 8, 1], k=size)
        ratings[best] = "likely"
        answer = {
            "token": task["token"],
            "ratings": ratings,
            "best": best,
            "second": (best + 1) % size,
        }
        reply = send({"answer": answer})

    while reply["quiz"]:
        cycle()
    return cycle


def prepare(rows: Rows, times: int) -> list[str]:
    """A campaign with the default quiz, checks and weighing, all of whose items are out."""
    from django.contrib.auth.models import User
    from django.db import connection

    from annotation.people import annotator_for
    from annotation.views import make_pass
    from annotation.weighing import weigh
    from benchmarks import enlarging
    from workflow.loop import Policy, campaign_of, start_validation

    project = campaigns.imported("Serving", rows)
    # A script answers in no time, which may get it flagged. It is scored, but must go on.
    start_validation(project, Policy(batch_size=len(rows), pause_careless=False))
    campaign = campaign_of(project)
    users = [User.objects.create_user(f"a{number}") for number in range(ANNOTATORS)]
    for user in users:
        project.members.create(user=user, role="annotator")
    people = [annotator_for(project, user) for user in users]
    if times > 1:
        enlarging.multiply(campaign, times)
    with connection.cursor() as cursor:
        # Or autovacuum would take up the new rows during the timing. The annotator gets ahead
        # afterwards, which leaves those statistics stale.
        cursor.execute("VACUUM ANALYZE")
        if times > 1:
            enlarging.put_ahead(people[0], campaign, times * ITEMS // 10)
            weigh(campaign)
        cursor.execute("CHECKPOINT")
    note(f"{project.items.filter(state='validating').count():,} items are out.")
    return [make_pass(person, campaign) for person in people]


def most_statements(passes: list[str], truths: dict[str, str]) -> int:
    """In any of 640 further cycles. BEGIN and COMMIT are not counted."""
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    def sender(token: str) -> Callable[[Any], Any]:
        client = Client(headers={"Authorization": f"Bearer {token}", "Host": "127.0.0.1"})
        return lambda body: client.post(TURN, body, "application/json").json()

    counts = []
    for cycle in [annotator(sender(t), truths, seed) for seed, t in enumerate(passes)] * 20:
        connection.queries_log.clear()  # it has a limit, past which a cycle would count as none
        with CaptureQueriesContext(connection) as queries:
            cycle()
        counts.append(sum(query["sql"] not in ("BEGIN", "COMMIT") for query in queries))
    return max(counts)


@dataclass(frozen=True)
class Measured:
    rates: list[float]
    statements: int


def ours(rows: Rows, times: int, folder: Path) -> Measured:
    """Needs a process of its own, since Django is set up once."""
    from hellaswag_site.startup import start_django

    truths, port = {row["ctx"]: row["endings"][0] for row in rows}, free_port()
    with postgres("-c max_wal_size=8GB") as url:
        os.environ.update(
            HELLASWAG_HOME=str(folder), DATABASE_URL=url, REDIS_URL="", PYTHONPATH=str(ROOT)
        )
        start_django()
        passes = prepare(rows, times)

        def sender(token: str) -> Callable[[Any], Any]:
            browser = Browser(port, Authorization=f"Bearer {token}")
            return lambda body: json.loads(browser.send(TURN, body))

        server = [
            sys.executable,
            "-m",
            "gunicorn",
            "-w2",
            f"-b127.0.0.1:{port}",
            "hellaswag_site.wsgi",
        ]
        scheduler = [sys.executable, "-m", "hellaswag_site", "scheduler"]
        with running(server, folder, port=port), running(scheduler, folder):
            cycles = [annotator(sender(token), truths, seed) for seed, token in enumerate(passes)]
            rates = cycles_a_second(cycles)
        return Measured(rates, most_statements(passes, truths))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--times", type=int, default=100, help="the large campaign over the small")
    arguments = options.parse_args()
    rows = campaigns.rows(arguments.data, ITEMS + 45)  # the quiz and the checks take 45

    def apart(work: Callable[..., Any], *given: Any) -> Any:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as pool,
        ):
            outcome = pool.submit(work, *given, Path(folder)).result()
        note(
            f"{work.__name__}: {outcome if isinstance(outcome, float) else sum(outcome.rates):.1f}"
        )
        return outcome

    small = apart(ours, rows, 1)
    rate, results = sum(small.rates), []
    for name, peer, target in (
        ("Label Studio", peers.label_studio, 12),
        ("Potato", peers.potato, 7),
    ):
        theirs = apart(peer, rows[:ITEMS])
        figures = f"{rate:.0f} against {theirs:.1f}: {rate / theirs:.1f}x"
        results.append(
            Result(
                f"Cycles a second, against {name}", figures, f"{target}x", rate >= target * theirs
            )
        )
    large = apart(ours, rows, arguments.times)
    kept, ahead = sum(large.rates) / rate, large.rates[0] / (sum(large.rates) / ANNOTATORS)
    statements = max(small.statements, large.statements)
    results += [
        Result(
            f"Rate kept at {arguments.times * ITEMS:,} items",
            f"{sum(large.rates):.0f}: {kept:.0%}",
            "80%",
            kept >= 0.8,
        ),
        Result("The annotator far ahead, against the mean", f"{ahead:.0%}", "80%", ahead >= 0.8),
        Result("Most SQL statements in a cycle", str(statements), "15", statements <= 15),
    ]
    report(results, arguments.check)


if __name__ == "__main__":
    main()
