"""How long a build will take, said before it starts."""

import math
import os
from dataclasses import dataclass

from django.db.models import Avg, QuerySet
from django.db.models.functions import Length

from corpus.models import Item, Project
from filtering.generation import awaiting_pools
from filtering.models import Run
from hellaswag import costs
from hellaswag.presets import has_gpu
from hellaswag.settings import Settings
from workflow.builds import buildable

SAMPLE = 1000  # items whose lengths are measured
CHARACTERS_A_TOKEN = 4.3
FLOPS_A_CORE = 6.5e10  # what a build achieves on the machine in docs/benchmarks.md
FLOPS_A_GPU = 1e13  # a guess


@dataclass(frozen=True)
class TimeEstimate:
    seconds: float
    measured: bool  # scaled by this installation's own speed
    caveat: str = ""

    def __str__(self) -> str:
        minutes = max(2, math.ceil(self.seconds / 60))
        length = f"{minutes} minutes" if minutes < 120 else f"{minutes / 60:,.0f} hours"
        basis = "the last build's speed" if self.measured else "a typical machine's speed"
        return f"This should take about {length}, going by {basis}.{self.caveat}"


def _corpus(items: QuerySet[Item], count: int) -> costs.Corpus:
    sizes = items[: min(count, SAMPLE)].aggregate(
        context=Avg(Length("context") + Length("category"), default=0),
        ending=Avg(Length("true_ending"), default=0),
    )
    return costs.Corpus(
        count,
        sizes["context"] / CHARACTERS_A_TOKEN + 2,
        sizes["ending"] / CHARACTERS_A_TOKEN + 1,
    )


def _measured_speed() -> float | None:
    """From the seconds that workers spent on the latest generation, waits left out."""
    run = Run.objects.filter(kind=Run.Kind.GENERATE).exclude(finished_at=None).order_by("pk").last()
    if run is None or not run.summary["seconds"]:
        return None
    flops = costs.generation_flops(
        run.settings.generation, _corpus(run.project.items.all(), run.items)
    )
    return float(flops / run.summary["seconds"]) or None


def estimate_build(project: Project, settings: Settings, items: int) -> TimeEstimate:
    """For one worker, and that many `buildable` items."""
    corpus = _corpus(buildable(project), items)
    flops = costs.build_flops(settings, corpus)
    if not awaiting_pools(project).exists():
        flops -= costs.generation_flops(settings.generation, corpus)
    measured = _measured_speed()
    typical = FLOPS_A_GPU if has_gpu() else FLOPS_A_CORE * min(8, os.cpu_count() or 1)
    caveat = ""
    if settings.generation.server:
        caveat = " That leaves out the time that the server takes to write."
    elif unknown := costs.unknown_models(settings):
        caveat = f" That takes {unknown[0]} to have {costs.UNKNOWN_SIZE} million weights."
    return TimeEstimate(flops / (measured or typical), measured is not None, caveat)
