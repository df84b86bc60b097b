"""Which round comes next, which items it holds out, and which items are given up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean

from hellaswag.seeds import derive_seed
from hellaswag.settings import FINE_TUNED, Filtering, Stage
from hellaswag.splits import assign_folds
from hellaswag.stats import CHANCE

TOLERANCE = 0.005  # a stage has converged when no discriminator is further above chance
STRIKES = 2  # searches in a row that find no hard candidate, before an item is set aside


@dataclass
class Schedule:
    """A run's position. Its fields are plain JSON, so that a job can keep it as its cursor."""

    items: int  # at the start
    stage: int = 0
    rounds: int = 0  # finished, over all stages
    accuracies: list[dict[str, float]] = field(default_factory=list)  # this stage's, by round
    strikes: dict[str, int] = field(default_factory=dict)  # by case key
    set_aside: list[int] = field(default_factory=list)
    converged: bool = False  # the last stage to end did so before its limit of rounds

    def current(self, settings: Filtering) -> Stage | None:
        return settings.stages[self.stage] if self.stage < len(settings.stages) else None

    def split(
        self, sources: Mapping[int, str], settings: Filtering, seed: int
    ) -> tuple[list[int], list[int]]:
        """The keys to train on and the keys held out.

        Folds take turns, so that every item is held out once before any is held out again.
        """
        folds = settings.stages[self.stage].folds
        cycle, turn = divmod(len(self.accuracies), folds)
        if settings.published:
            cycle, turn = self.rounds, 0
        assigned = assign_folds(sources.values(), folds, derive_seed(seed, self.stage, cycle))
        gone = set(self.set_aside)
        training: list[int] = []
        held_out: list[int] = []
        for key, source in sources.items():
            if key not in gone:
                (held_out if assigned[source] == turn else training).append(key)
        return training, held_out

    def record(
        self, accuracies: dict[str, float], exhausted: Mapping[int, bool], settings: Filtering
    ) -> list[int]:
        """Move on by one round, and return the keys to set aside now."""
        stage = settings.stages[self.stage]
        self.rounds += 1
        self.accuracies.append(accuracies)
        room = int(stage.set_aside * self.items) - len(self.set_aside)
        given_up: list[int] = []
        for key, is_exhausted in sorted(exhausted.items()):
            strikes = self.strikes.pop(str(key), 0) + 1
            if is_exhausted and strikes >= STRIKES and len(given_up) < room:
                given_up.append(key)
            elif is_exhausted:
                self.strikes[str(key)] = strikes
        self.set_aside += given_up
        # One round's figure is too loose to stop on, so this takes a whole turn of the folds.
        recent = self.accuracies[-stage.folds :]
        self.converged = (
            not settings.published
            and len(recent) == stage.folds
            and all(fmean(r[name] for r in recent) <= CHANCE + TOLERANCE for name in accuracies)
        )
        if self.converged or len(self.accuracies) == stage.rounds:
            self.stage += 1
            self.accuracies = []
        return given_up

    def share(self, settings: Filtering, rounds_ahead: int = 0) -> float:
        """A rough share of the run's time: a round with a neural model counts for thirty."""
        costs = [30 if set(stage.discriminators) & _NEURAL else 1 for stage in settings.stages]
        totals = [cost * stage.rounds for cost, stage in zip(costs, settings.stages, strict=True)]
        current = sum(costs[self.stage : self.stage + 1]) * (len(self.accuracies) + rounds_ahead)
        return (sum(totals[: self.stage]) + current) / sum(totals)


_NEURAL = FINE_TUNED | {"stylistic"}
