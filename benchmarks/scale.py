"""One filtering round through the real jobs and database, at full size and at a tenth of it."""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from benchmarks.common import Result, note, parser, real_prompts, report
from hellaswag.batches import chunks
from hellaswag.presets import QUICK
from hellaswag.settings import Stage

CANDIDATES = 100
SETTINGS = replace(
    QUICK,
    filtering=replace(
        QUICK.filtering,
        stages=(Stage(("overlap", "ngrams"), 1, 5),),
        embedder=None,
        reader=None,
        matcher=None,
    ),
)


def fill(items: int, data: Path) -> None:
    """Synthetic candidates, nearly all distinct: halves of two real endings, spliced."""
    from django.db import transaction

    from corpus.lineups import append_lineups
    from corpus.models import Item, Lineup, Pool, Project

    rng, prompts = random.Random(0), real_prompts(data, 5000)
    halves = [prompt.true_ending.split() for prompt in prompts]
    heads = [" ".join(words[: len(words) // 2]) for words in halves]
    tails = [" ".join(words[len(words) // 2 :]) for words in halves]

    def spliced(count: int) -> list[str]:
        return list(map("{} {}".format, rng.choices(heads, k=count), rng.choices(tails, k=count)))

    project = Project.objects.create(slug="scale", name="Scale")
    for numbers in chunks(range(items), 5000):
        rows = [
            Item(
                project=project,
                number=number,
                fingerprint=str(number),
                shuffle=number,
                context=f"{prompts[number % len(prompts)].context} {spliced(1)[0]}",
                true_ending=prompts[number % len(prompts)].true_ending,
                imported_endings=[],
                source=str(number),
                split="train",
                state="generated",
            )
            for number in numbers
        ]
        with transaction.atomic():
            Item.objects.bulk_create(rows)
            Pool.objects.bulk_create(
                Pool(item=r, packed=Pool.pack(spliced(CANDIDATES))) for r in rows
            )
            append_lineups(
                [Lineup(item=r, wrong=[0, 1, 2], reserves=[], cause="random") for r in rows]
            )


def one_round() -> None:
    from corpus.models import Project
    from filtering.models import Round
    from jobs import control, worker

    project = Project.objects.get()
    params = {"project": project.pk, "settings": SETTINGS.to_json()}
    started = time.process_time()
    job = worker.finish(control.start("filter", project.scope, params, 0))
    if job.error or not Round.objects.get().swaps:
        sys.exit(job.error or "The round swapped nothing, so it measured nothing.")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(json.dumps([time.process_time() - started, peak / 1e9]))


def measure(items: int, data: Path) -> tuple[float, float]:
    """CPU seconds and peak gigabytes, of a process that does nothing but the round."""
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"HELLASWAG_HOME": home, "DATABASE_URL": "", "REDIS_URL": ""}
        for part in ("fill", "round"):
            note(f"{items:,} items: {part}")
            command = [
                sys.executable,
                __file__,
                f"--part={part}",
                f"--items={items}",
                f"--data={data}",
            ]
            output = subprocess.check_output(command, env=environment)
    seconds, gigabytes = json.loads(output)
    return seconds, gigabytes


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--items", type=int, default=250_000)
    options.add_argument("--part", choices=("fill", "round"), help="used by the benchmark itself")
    arguments = options.parse_args()
    if arguments.part:
        from hellaswag_site.startup import start_django

        start_django()
        fill(arguments.items, arguments.data) if arguments.part == "fill" else one_round()
        return
    small, _ = measure(arguments.items // 10, arguments.data)
    large, gigabytes = measure(arguments.items, arguments.data)
    results = [
        Result(
            f"Peak memory, {arguments.items:,} items",
            f"{gigabytes:.2f} GB",
            "under 4 GB",
            gigabytes < 4,
        ),
        Result(
            "CPU time against a tenth",
            f"{large:.0f} s / {small:.0f} s = {large / small:.1f}x",
            "at most 12x",
            large <= 12 * small,
        ),
    ]
    report(results, arguments.check)


if __name__ == "__main__":
    main()
