"""The process that sweeps up lost jobs, and does the apps' chores. Any number of them may run."""

import logging
import time
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TypeVar

from django.db import connection
from django.utils import timezone

from jobs import control
from jobs.models import Pulse

logger = logging.getLogger(__name__)

EVERY_SECONDS = 2
T = TypeVar("T")
Chore = Callable[[], None]
_CHORES: list[Chore] = [control.sweep]


def periodic(chore: Chore) -> Chore:
    """A chore must be short, and safe to repeat or skip."""
    _CHORES.append(chore)
    return chore


def for_each(things: Iterable[T], work: Callable[[T], object]) -> None:
    """Within a chore, so that trouble in one project holds up no other. It raises at the end."""
    errors = []
    for thing in things:
        try:
            work(thing)
        except Exception as error:
            error.add_note(f"It was working on {thing!r}.")
            errors.append(error)
    if errors:
        raise ExceptionGroup("Part of a chore failed", errors)


def last_round() -> datetime | None:
    return Pulse.objects.values_list("at", flat=True).first()


def _beat() -> None:
    Pulse.objects.update_or_create(pk=1, defaults={"at": timezone.now()})


def _try(chore: Chore) -> bool:
    try:
        chore()
    except Exception:
        logger.exception("%s failed, and will be tried again.", chore.__name__)
        connection.close()
        return False
    return True


def do_chores() -> None:
    """Only a round in which nothing failed counts, so that a health check sees the others."""
    if all([*map(_try, _CHORES)]):
        _try(_beat)


def schedule(until: Callable[[], bool]) -> None:
    """It needs no Redis, so batches still go out and votes are still weighed without it."""
    while not until():
        do_chores()
        time.sleep(EVERY_SECONDS)
