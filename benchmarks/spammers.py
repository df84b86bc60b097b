"""Simulated campaigns, through the functions that the page uses: who is flagged, and how soon."""

import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from benchmarks import campaigns
from benchmarks.common import Result, note, parser, report
from hellaswag_site.startup import start_django

SEEDS, ITEMS, HONEST, TASKS, WITHIN = 10, 400, 21, 40, 20
SPAMMERS = ["random", "first", "longest"] * 3


def pick(kind: str | float, endings: list[str], true: int, rng: random.Random) -> int:
    """An honest annotator's kind is their accuracy, on checks as on real items."""
    places = range(len(endings))
    if isinstance(kind, float):
        return true if rng.random() < kind else rng.choice([p for p in places if p != true])
    habits = {"first": 0, "longest": max(places, key=lambda place: len(endings[place]))}
    return habits.get(kind, rng.choice(places))


def campaign(table: list[dict[str, Any]], seed: int) -> Counter[str]:
    """There is no quiz, so that spammers get as far as the tasks. Their ratings look ordinary."""
    from annotation.models import Role
    from annotation.turns import take_turn
    from annotation.votes import Answer
    from annotation.weighing import weigh_if_due
    from workflow.loop import Policy, campaign_of, start_validation

    project, rng = campaigns.imported(f"Seed {seed}", table, seed), random.Random(seed)
    start_validation(project, Policy(quiz_size=0, batch_size=ITEMS))
    running = campaign_of(project)
    kinds: list[str | float] = [*SPAMMERS, *(rng.uniform(0.7, 0.95) for _ in range(HONEST))]
    crowd = [(project.annotators.create(simulated_as=str(k)[:6]).pk, k) for k in kinds]
    answers: dict[int, Answer] = {}
    counts: Counter[str] = Counter()
    for task in range(TASKS + 1):
        for pk, kind in rng.sample(crowd, len(crowd)):
            turn = take_turn(pk, running.pk, answers.get(pk), consent=True, rng=rng)
            if turn.annotator.flagged:
                crowd.remove((pk, kind))
                counts["honest flagged"] += isinstance(kind, float)
                counts["caught"] += isinstance(kind, str) and task <= WITHIN
            elif lease := turn.lease:
                best = pick(kind, lease.endings, lease.order.index(0), rng)
                ratings = ["likely" if p == best else "unlikely" for p in range(len(lease.order))]
                second = (best + 1) % len(ratings)
                answers[pk] = Answer(lease.token, ratings, best, second, seconds=40)
                counts.update(tasks=1, checks=lease.showing.role == Role.CHECK)
        weigh_if_due(running, timed=False)
    return counts


def main() -> None:
    arguments = parser(__doc__).parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HELLASWAG_HOME=home, DATABASE_URL="", REDIS_URL="")
        start_django()
        table = campaigns.rows(arguments.data, ITEMS)
        for seed in range(SEEDS):
            counts += campaign(table, seed)
            note(f"After seed {seed}: {dict(counts)}")
    caught, spammers = counts["caught"], SEEDS * len(SPAMMERS)
    wronged, honest = counts["honest flagged"], SEEDS * HONEST
    share = counts["checks"] / counts["tasks"]
    results = [
        Result(
            f"Simulated spammers flagged within {WITHIN} tasks",
            f"{caught} of {spammers}",
            "95%",
            caught >= 0.95 * spammers,
        ),
        Result(
            f"Simulated honest annotators flagged within {TASKS}",
            f"{wronged} of {honest}",
            "at most 2%",
            wronged <= 0.02 * honest,
        ),
        Result("Checks among tasks", f"{share:.1%}", "at most 15%", share <= 0.15),
    ]
    report(results, arguments.check)


if __name__ == "__main__":
    main()
