"""The half of a round that spreads over workers: scoring a shard's candidates and swapping."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from corpus.models import Lineup
from filtering import artifacts
from filtering.cases import case_loader, store_lineups
from filtering.models import Round, Run
from hellaswag.batches import chunks
from hellaswag.filtering.measuring import Marks
from hellaswag.filtering.panel import load_panel
from hellaswag.filtering.swaps import Plan, swap
from jobs.models import Queue
from jobs.steps import Child, Commit, Context, Next, State, job_kind

SHARD = 256


def shard_jobs(
    kind: str, run: Run, number: int, weights: str, keys: Sequence[int], seed: int, **params: Any
) -> list[Child]:
    """One seed serves all shards, since each item draws from it by its own key."""
    shared = {"run": run.pk, "round": number, "weights": weights} | params
    return [Child(kind, shared | {"items": shard}, seed) for shard in chunks(keys, SHARD)]


def scores_before(marks: Mapping[str, Marks]) -> dict[str, Any]:
    return {
        name: {"before": asdict(mark.accuracy), "pairwise": mark.pairwise_accuracy}
        for name, mark in marks.items()
    }


@job_kind("swap", "Swap easy endings for hard ones", Queue.GPU)
def swap_shard(context: Context) -> Commit:
    started, params = time.monotonic(), context.params
    context.announce(f"Round {params['round']}: looking for harder endings", 0, 1)
    run = Run.objects.get(pk=params["run"])
    settings = run.settings.filtering
    panel = load_panel(artifacts.read_weights(params["weights"]), settings)
    cases = list(case_loader(run.project_id)(params["items"]))
    changes = swap(panel, Plan(**params["plan"]), cases, settings, context.seed)
    seconds = time.monotonic() - started

    def commit() -> Next:
        proposals = zip(cases, (change.case for change in changes), strict=True)
        chosen_by = f"{run}, round {params['round']}"
        cause, margins = Lineup.Cause(run.kind), {c.case.key: c.margins for c in changes}
        stored = store_lineups(run.project_id, proposals, cause, chosen_by, margins)
        result = {
            "items": len(changes),
            "changed": len(stored),
            "swaps": sum(change.swaps for change in changes if change.case.key in stored),
            "after": {name: sum(change.after[name] for change in changes) for name in panel},
            "exhausted": [[c.case.key, c.exhausted] for c in changes if c.exhausted is not None],
            "seconds": seconds,
        }
        return Next(result, done=True)

    return commit


def record_round(run: Run, measured: State, results: Sequence[State], set_aside: int = 0) -> None:
    """`measured` holds the round's first half; `results` come from its shards."""
    items = sum(result["items"] for result in results)
    Round.objects.create(
        run=run,
        number=measured["number"],
        stage=measured["stage"],
        trained_on=measured["trained_on"],
        scores={
            name: score | {"after": sum(result["after"][name] for result in results) / items}
            for name, score in measured["scores"].items()
        },
        swaps=sum(result["swaps"] for result in results),
        set_aside=set_aside,
        seconds=measured["seconds"] + sum(result["seconds"] for result in results),
    )
