"""Scripted annotators over real HTTP: one thread each, and no time to think."""

import http.client
import json
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.cookies import SimpleCookie
from typing import Any
from urllib.parse import urlencode

ANNOTATORS = 32
SECONDS, WARM_UP = 15, 5
Cycle = Callable[[], object]  # stores one answer, and fetches the next task


class Browser:
    def __init__(self, port: int, **headers: str) -> None:
        self._port, self._headers = port, headers
        self.cookies: dict[str, str] = {}

    def send(self, path: str, body: Any = None, *, form: bool = False) -> str:
        """GET, or POST when there is a body. A failed request ends the benchmark."""
        headers = {name.replace("_", "-"): value for name, value in self._headers.items()}
        headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        if body is not None:
            headers["Content-Type"] = f"application/{'x-www-form-urlencoded' if form else 'json'}"
        data = None if body is None else urlencode(body) if form else json.dumps(body)
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=300)
        try:
            connection.request("GET" if body is None else "POST", path, data, headers)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        if response.status >= 400:
            raise RuntimeError(f"{path} answered {response.status}: {text[:500]}")
        for line in response.headers.get_all("Set-Cookie", ()):
            self.cookies.update((name, part.value) for name, part in SimpleCookie(line).items())
        return text


def cycles_a_second(cycles: Sequence[Cycle]) -> list[float]:
    """Each annotator's, counting the cycles that end within the timed stretch."""
    gate = threading.Barrier(len(cycles), timeout=600)

    def work(cycle: Cycle) -> float:
        cycle()  # a first task may bring set-up work, which is not timed
        gate.wait()
        start, done = time.monotonic() + WARM_UP, 0
        while time.monotonic() < start + SECONDS:
            cycle()
            done += start < time.monotonic() <= start + SECONDS
        return done / SECONDS

    with ThreadPoolExecutor(len(cycles)) as pool:
        return list(pool.map(work, cycles))
