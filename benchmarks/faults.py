"""Kill and restart a working site at seeded moments, and count what is lost.

Simulated annotators vote over HTTP, a stand-in for Prolific pays some of them, and filtering runs.
"""

import random
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from annotation.crowds.standins.prolific import ProlificStandIn
from annotation.crowds.standins.server import Fault
from benchmarks import campaigns
from benchmarks.common import Result, note, parser, report
from benchmarks.services import wait_until
from benchmarks.stack import Stack, stack
from benchmarks.visitors import Visitors
from hellaswag.presets import customise
from hellaswag.settings import Judge
from hellaswag_site.startup import start_django

if TYPE_CHECKING:
    from corpus.models import Project

TASKS, SECONDS_A_FAULT, PATIENCE = 10, 4, 90
PAY = "POST bulk-bonus-payments/ID/pay"  # the one call that pays again when it is repeated
POSTGRES = "PostgreSQL"
PACE = {"JOB_SILENCE_SECONDS": "6", "CROWD_POLL_SECONDS": "1", "CROWD_SETTLE_SECONDS": "1"}
UNSAFE = "-c synchronous_commit=off -c wal_writer_delay=10s"
LINEAR = replace(
    customise("quick", discriminators=("overlap", "ngrams"), rounds=9, paraphrase_screen=False),
    judges=(Judge("tfidf"),),
)


@dataclass(frozen=True)
class Scene:
    site: Stack
    platform: ProlificStandIn
    rows: list[dict[str, Any]]
    annotators: int
    faults: int
    seed: int


def open_study(scene: Scene) -> tuple[str, str]:
    """Returns the address of a participant link, and an admin's token."""
    from annotation.crowds import recruitments
    from annotation.models import Recruitment
    from dashboard.accounts import ensure_admin
    from dashboard.tokens import create_token
    from workflow.loop import Policy, campaign_of, start_validation

    project, admin = campaigns.imported("rated", scene.rows), ensure_admin()
    policy = Policy(2, 3, quiz_size=0, pause_careless=False, batch_size=len(scene.rows) // 3)
    start_validation(project, policy)
    terms = {"campaign": campaign_of(project), "title": "Rate", "tasks": TASKS}
    pay = {"minutes": 3, "reward": 100, "budget": 10**5, "at_once": scene.annotators // 4}
    paid = Recruitment(crowd="prolific", description="Rate.", **terms, **pay)
    recruitments.quote(paid, 0)
    recruitments.launch(paid, admin)
    link = Recruitment(crowd="link", options={"parameter": "id"}, **terms)
    return recruitments.launch(link, admin).address, create_token(admin, "Faults")


def start_filtering(scene: Scene, name: str) -> "Project":
    from workflow.builds import start_build

    own = [
        {"context": row["ctx"], "ending": row["endings"][0], "candidates": row["endings"][1:]}
        for row in scene.rows[:300]
    ]
    project = campaigns.imported(name, own)
    start_build(project, LINEAR, 0)
    return project


def is_filtering() -> bool:
    from jobs.models import ACTIVE, Job

    return Job.objects.filter(kind="build", status__in=ACTIVE).exists()


def arrive(scene: Scene, visitors: Visitors, link: str, number: int) -> None:
    """One in four comes through Prolific. Together they last as long as the faults do."""
    rng, span = random.Random(f"{scene.seed} {number}"), scene.faults * SECONDS_A_FAULT
    time.sleep(span * 0.7 * number / scene.annotators)
    if number % 4:
        visitors.rate(f"{link}?id=simulated{number}", rng, span * 0.5 / TASKS)
    else:
        visitors.rate_for_pay(f"simulated{number}", scene.platform, rng, span * 0.15 / TASKS)


@contextmanager
def in_mid_payment(platform: ProlificStandIn) -> Iterator[None]:
    """Once the platform has paid a bonus and before it replies, if that happens soon."""
    paid, struck = threading.Event(), threading.Event()

    def hold_the_reply() -> None:
        paid.set()
        struck.wait(PATIENCE)

    platform.after[PAY] = hold_the_reply
    if paid.wait(SECONDS_A_FAULT / 2):
        note("It is in mid-payment.")
    yield
    struck.set()


def strike(scene: Scene, between: Callable[[], object]) -> list[tuple[float, float]]:
    """Each part in a shuffled turn, so that none is spared. Returns when Redis was down."""
    from django.db import connection

    rng, parts, outages = random.Random(scene.seed), [POSTGRES, *scene.site.names], []
    order = [part for _ in range(scene.faults) for part in rng.sample(parts, len(parts))]
    for number, part in enumerate(order[: scene.faults], 1):
        between()
        time.sleep(rng.uniform(0.5, 2 * SECONDS_A_FAULT - 3))
        note(f"Fault {number} of {scene.faults}: {part}.")
        if part == POSTGRES:
            scene.site.postgres.crash_and_restart()
            connection.close()
            continue
        with in_mid_payment(scene.platform) if part == "crowd worker" else nullcontext():
            scene.site.kill(part)
        if part == "Redis":
            outages.append((time.monotonic(), time.monotonic() + SECONDS_A_FAULT))
            time.sleep(SECONDS_A_FAULT)
        scene.site.start(part)
    return outages


def run(scene: Scene, patience: float) -> list[Result]:
    from benchmarks import losses
    from jobs.models import LogLine

    link, token = open_study(scene)
    scene.platform.planned[PAY] = [Fault.LOST_REPLY, Fault.LATE_ERROR]
    for name in scene.site.names:
        scene.site.start(name)
    truths = {row["ctx"]: row["endings"][0] for row in scene.rows}
    ends_at = time.monotonic() + 2 * scene.faults * SECONDS_A_FAULT + patience
    visitors, filtered = Visitors(scene.site.site, truths, ends_at), list["Project"]()
    act_as_admin = partial(visitors.act_as_admin, "rated", token, scene.platform)

    def keep_busy() -> None:
        scene.site.restart_exited()
        if not is_filtering():
            filtered.append(start_filtering(scene, f"filtered-{len(filtered)}"))
        act_as_admin()

    def is_over(people: list[Future[None]]) -> bool:
        scene.site.restart_exited()
        gone = all(person.done() for person in people)
        return act_as_admin() and gone and not is_filtering()

    with ThreadPoolExecutor(scene.annotators) as pool:
        people = [pool.submit(arrive, scene, visitors, link, n) for n in range(scene.annotators)]
        outages = strike(scene, keep_busy)
        with suppress(TimeoutError):  # what is still undone then counts as lost
            wait_until(partial(is_over, people), "the work", patience, every=1)
        visitors.deadline = 0
    for error in (failed := [error for person in people if (error := person.exception())])[:3]:
        note(f"An annotator could not finish: {error!r}")
    undisturbed = start_filtering(scene, "undisturbed")
    with suppress(TimeoutError):
        wait_until(lambda: not is_filtering(), "the undisturbed run", patience, every=0.5)
    without_redis = sum(a < at < b for _, at in visitors.acknowledged.values() for a, b in outages)
    note(f"{LogLine.objects.filter(text__contains='queued again').count()} steps were rescued.")
    return [
        losses.none_of("Annotators who could not finish", len(failed), len(people)),
        *losses.of_votes(visitors.acknowledged),
        Result(
            "Votes acknowledged while Redis was down", str(without_redis), "some", without_redis > 0
        ),
        *losses.of_jobs(filtered, undisturbed),
        *losses.of_pay(scene.platform),
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--annotators", type=int, default=200)
    options.add_argument("--faults", type=int, default=36, help="six strike every part once")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument(
        "--unsafe", action="store_true", help="acknowledge commits before they are on disk"
    )
    given = options.parse_args()
    rows = campaigns.rows(given.data, max(150, given.annotators * TASKS // 2))
    with tempfile.TemporaryDirectory() as folder, ProlificStandIn(given.seed).serving() as platform:
        with stack(Path(folder), PACE | platform.settings(), UNSAFE * given.unsafe) as site:
            start_django()
            scene = Scene(site, platform, rows, given.annotators, given.faults, given.seed)
            results = run(scene, PATIENCE / (4 if given.unsafe else 1))
        if not all(result.met for result in results):
            note((Path(folder) / "output.log").read_text()[-6000:])
    report(results, given.check)


if __name__ == "__main__":
    main()
