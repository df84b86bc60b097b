"""Throwaway servers on free loopback ports, for benchmarks and tests."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until(
    condition: Callable[[], T], what: str, seconds: float = 60, every: float = 0.05
) -> T:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(every)
    return value


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def postgres_folder() -> Path | None:
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    found = debians[0] if debians else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


@dataclass(frozen=True)
class Postgres:
    url: str
    crash_and_restart: Callable[[], None]


@contextmanager
def postgres_server(options: str = "") -> Iterator[Postgres]:
    if not (programs := postgres_folder()):
        raise SystemExit("PostgreSQL is not installed.")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="hellaswag-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            command = [str(programs / program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        run("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        start = ("-w", "-l", f"{folder}/log", "-o", f"-p {port} -k {folder} -h 127.0.0.1 {options}")
        run("pg_ctl", "start", *start)
        try:
            yield Postgres(
                f"postgres://tester@127.0.0.1:{port}/postgres",
                lambda: run("pg_ctl", "restart", "-m", "immediate", *start),
            )
        finally:
            run("pg_ctl", "stop", "-w", "-m", "immediate")


@contextmanager
def postgres(options: str = "") -> Iterator[str]:
    """Yields the URL of an empty database."""
    with postgres_server(options) as server:
        yield server.url


def redis_command(port: int) -> list[str]:
    return ["redis-server", "--port", str(port), "--bind", "127.0.0.1", "--save", ""]


@contextmanager
def running(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str] | None = None,
    port: int | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs the command in `folder`, where its output goes, and waits for it to listen on `port`."""
    with (folder / "output.log").open("a") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        if port:
            wait_until(lambda: listening(port) or process.poll() is not None, str(command[0]), 300)
        if process.poll() is not None:
            raise RuntimeError((folder / "output.log").read_text()[-3000:])
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
