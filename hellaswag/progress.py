"""How long computations report to their caller."""

from collections.abc import Callable

# Receives the share done, from 0 to 1. It may raise to stop the computation.
Progress = Callable[[float], None]


def silent(_share: float) -> None:
    """The default: report nothing."""


def portion(progress: Progress, index: int, count: int) -> Progress:
    """Report part number `index` of `count` equal parts."""
    return lambda share: progress((index + share) / count)


# The same, with a few words on what is being done.
Commentary = Callable[[float, str], None]


def quietly(_share: float, _message: str) -> None:
    """The default: say nothing."""
