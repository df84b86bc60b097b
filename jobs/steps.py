"""What a kind of job must provide: a function that computes its next step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from hellaswag.progress import Progress
from jobs.models import Job, Queue

State = dict[str, Any]


@dataclass(frozen=True)
class Child:
    kind: str
    params: dict[str, Any]
    seed: int


@dataclass(frozen=True)
class Next:
    """What follows a step. The job sleeps until all of `children` are done."""

    state: State = field(default_factory=dict)
    done: bool = False
    children: Sequence[Child] = ()
    # The job's progress now, and when the children are done.
    shares: tuple[float, float] | None = None
    remarks: Sequence[str] = ()  # for the log


# Stores a step's result. It runs in the transaction that moves the cursor, and only while the
# worker still holds the claim, so it happens exactly once.
Commit = Callable[[], Next]


@dataclass(frozen=True)
class Context:
    """A step computes from these alone, and writes nothing to the database before its commit."""

    job: Job
    seed: int  # from the job's seed and the step's number
    # announce(message, start, end) names the work that takes the job from one share to another.
    announce: Callable[[str, float, float], Progress]

    @property
    def params(self) -> dict[str, Any]:
        return dict(self.job.params)

    @property
    def state(self) -> State:
        return dict(self.job.state)

    def report(self, share: float, message: str) -> None:
        self.announce(message, share, share)

    def results(self) -> list[State]:
        """The final states of the children that the previous step spawned, in its order."""
        children = self.job.children.filter(born_at_step=self.job.step).order_by("pk")
        return list(children.values_list("state", flat=True))


Step = Callable[[Context], Commit]


@dataclass(frozen=True)
class Kind:
    title: str
    queue: Queue
    step: Step


KINDS: dict[str, Kind] = {}


def job_kind(name: str, title: str, queue: Queue) -> Callable[[Step], Step]:
    """Register a step function. Each app imports its own from its AppConfig.ready()."""

    def register(step: Step) -> Step:
        KINDS[name] = Kind(title, queue, step)
        return step

    return register
