"""Short chores that a `cpu` worker does every few seconds. Each must be safe to repeat or skip."""

import logging
from collections.abc import Callable

from django.db import connection

logger = logging.getLogger(__name__)

EVERY_SECONDS = 5
Chore = Callable[[], None]
_CHORES: list[Chore] = []


def periodic(chore: Chore) -> Chore:
    _CHORES.append(chore)
    return chore


def do_chores() -> None:
    for chore in _CHORES:
        try:
            chore()
        except Exception:
            logger.exception("%s failed, and will be tried again.", chore.__name__)
            connection.close()
