"""How well discriminators do on items that they did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hellaswag import stats
from hellaswag.batches import CHUNK, chunks
from hellaswag.filtering.cases import Load
from hellaswag.filtering.panel import Panel
from hellaswag.progress import Progress, silent


@dataclass(frozen=True)
class Marks:
    """One discriminator's result on each item."""

    sources: list[str]
    four_way: list[float]
    pairwise: list[float]

    @property
    def accuracy(self) -> stats.Estimate:
        return stats.accuracy(self.four_way, self.sources)

    @property
    def pairwise_accuracy(self) -> float:
        return float(np.mean(self.pairwise))


def measure(
    panel: Panel, keys: Sequence[int], load: Load, progress: Progress = silent
) -> dict[str, Marks]:
    marks = {name: Marks([], [], []) for name in panel}
    for number, cases in enumerate(chunks(load(keys))):
        progress(number * CHUNK / len(keys))
        questions = [case.question(case.wrong) for case in cases]
        for name, discriminator in panel.items():
            for case, scores in zip(cases, discriminator.score(questions), strict=True):
                marks[name].sources.append(case.source)
                marks[name].four_way.append(stats.four_way(scores))
                marks[name].pairwise.append(stats.pairwise(scores))
    return marks
