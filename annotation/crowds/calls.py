"""How a call to a platform can fail. With money at stake, what matters is whether it acted."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from django.conf import settings

from hellaswag.errors import WorkbenchError

T = TypeVar("T")
ATTEMPTS = 5
CONNECT_SECONDS, READ_SECONDS = 5, 25


class CrowdError(WorkbenchError):
    pass


class RefusedError(CrowdError):
    """It did not act, and would say the same again."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class UnavailableError(CrowdError):
    """It did not act: the call was throttled, or never reached it."""


class UnknownOutcomeError(CrowdError):
    """It may have acted: a timeout, a broken reply or a server error."""


def patiently(call: Callable[[], T], *, harmless: bool, attempts: int = ATTEMPTS) -> T:
    """Try again with backoff. After an unknown outcome, only if repeating the call is harmless."""
    for attempt in range(attempts - 1):
        try:
            return call()
        except UnavailableError:
            pass
        except UnknownOutcomeError:
            if not harmless:
                raise
        time.sleep(settings.CROWD_BACKOFF_SECONDS * 2**attempt * random.uniform(0.5, 1))
    return call()


def scrubbed(text: object, *secrets: str) -> str:
    """A platform's words, fit to be stored and shown."""
    cleaned = " ".join(str(text).replace("\0", "").split())
    for secret in filter(None, secrets):
        cleaned = cleaned.replace(secret, "[hidden]")
    return cleaned[:400]
