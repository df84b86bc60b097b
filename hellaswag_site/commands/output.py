"""Results go to standard output; progress and notes go to standard error."""

import json
import sys
import time
from argparse import Namespace
from typing import Any, Self

from hellaswag.progress import Progress

LOG_EVERY_SECONDS = 15


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def result(arguments: Namespace, data: dict[str, Any], text: str) -> None:
    print(json.dumps(data) if arguments.json else text)


class ProgressLine:
    """One line that rewrites itself on a terminal, and an occasional new line in a log."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._last, self._shown_at = "", -float("inf")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def step(self, message: str) -> Progress:
        return lambda share: self.update(share, message)

    def update(self, share: float, message: str) -> None:
        filled = round(20 * share)
        line = f"[{'#' * filled:.<20}] {share:4.0%} {message}"
        if line == self._last:
            return
        if self._live:
            print(f"\r\033[K{line[:79]}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() - self._shown_at >= LOG_EVERY_SECONDS:
            note(line)
        else:
            return
        self._last, self._shown_at = line, time.monotonic()

    def clear(self) -> None:
        if self._live and self._last:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
        self._last = ""
