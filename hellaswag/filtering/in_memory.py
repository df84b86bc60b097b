"""A whole filtering run in one process, for notebooks and benchmarks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hellaswag.batches import chunks
from hellaswag.filtering.cases import Case, random_lineup
from hellaswag.filtering.measuring import measure
from hellaswag.filtering.panel import train_panel
from hellaswag.filtering.schedule import Schedule
from hellaswag.filtering.swaps import plan_swaps, swap
from hellaswag.seeds import derive_seed
from hellaswag.settings import Filtering
from hellaswag.stats import Estimate


@dataclass(frozen=True)
class Round:
    number: int
    before: dict[str, Estimate]  # held-out four-way accuracy, by discriminator
    swaps: int
    cases: list[Case]  # those still kept, with their lineups after the round


def run_rounds(cases: Iterable[Case], settings: Filtering, seed: int = 0) -> Iterator[Round]:
    """Yields each round as it ends. A case with no lineup gets a random one first."""
    started = (c if c.wrong else random_lineup(c, settings.assigned, seed) for c in cases)
    kept = {case.key: case for case in started if case}
    sources = {key: case.source for key, case in kept.items()}
    schedule = Schedule(len(kept))

    def load(keys: Sequence[int]) -> Iterator[Case]:
        return (kept[key] for key in keys)

    while stage := schedule.current(settings):
        round_seed = derive_seed(seed, "round", schedule.rounds)
        training, held_out = schedule.split(sources, settings, seed)
        panel = train_panel(stage.discriminators, training, load, settings, round_seed)
        marks = measure(panel, held_out, load)
        plan = plan_swaps(marks, settings)
        changes = [
            change
            for chunk in chunks(load(held_out))
            for change in swap(panel, plan, chunk, settings, round_seed)
        ]
        kept.update((change.case.key, change.case) for change in changes)
        before = {name: mark.accuracy for name, mark in marks.items()}
        exhausted = {c.case.key: c.exhausted for c in changes if c.exhausted is not None}
        for key in schedule.record({n: e.value for n, e in before.items()}, exhausted, settings):
            del kept[key]
        yield Round(schedule.rounds, before, sum(c.swaps for c in changes), list(kept.values()))
