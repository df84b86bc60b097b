"""A deployed site's processes on loopback, any of which can be killed."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import Popen

from benchmarks.common import ROOT, note
from benchmarks.services import Postgres, free_port, postgres_server, redis_command, running

_HELLASWAG = [sys.executable, "-m", "hellaswag_site"]


class Stack:
    def __init__(self, folder: Path, postgres: Postgres) -> None:
        self.folder, self.postgres = folder, postgres
        web, redis = free_port(), free_port()
        self.site = f"http://127.0.0.1:{web}"
        self.environment = {
            "DJANGO_SETTINGS_MODULE": "hellaswag_site.settings",
            "HELLASWAG_HOME": str(folder / "home"),
            "DATABASE_URL": postgres.url,
            "REDIS_URL": f"redis://127.0.0.1:{redis}/0",
            "PUBLIC_URL": self.site,
            "FILES_URL": "",
            "PYTHONPATH": str(ROOT),
            "OMP_NUM_THREADS": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        gunicorn = [sys.executable, "-m", "gunicorn", "-w2", "--threads=8", "--preload"]
        self._commands = {
            "Redis": (redis_command(redis), redis),
            "web": ([*gunicorn, f"-b127.0.0.1:{web}", "hellaswag_site.wsgi"], web),
            "model worker": ([*_HELLASWAG, "worker", "--queues=gpu"], None),
            "crowd worker": ([*_HELLASWAG, "worker", "--queues=cpu,crowd"], None),
            "scheduler": ([*_HELLASWAG, "scheduler"], None),
        }
        self._running = {name: ExitStack() for name in self._commands}
        self._processes: dict[str, Popen[bytes]] = {}

    @property
    def names(self) -> list[str]:
        return list(self._commands)

    def start(self, name: str) -> None:
        command, port = self._commands[name]
        process = running(command, self.folder, os.environ, port)
        self._processes[name] = self._running[name].enter_context(process)

    def restart_exited(self) -> None:
        """As Docker does. One that starts while the database is away says so, and exits."""
        for name, process in self._processes.items():
            if process.poll() is not None:
                note(f"The {name} exited with {process.returncode}, and is started again.")
                self.start(name)

    def kill(self, name: str) -> None:
        """With its children, and no chance to tidy up."""
        self._running[name].close()


@contextmanager
def stack(folder: Path, settings: Mapping[str, str], postgres_options: str) -> Iterator[Stack]:
    """This process gets the same environment. Nothing but PostgreSQL is started yet."""
    with postgres_server(postgres_options) as postgres:
        made = Stack(folder, postgres)
        os.environ.update(made.environment | dict(settings))
        try:
            yield made
        finally:
            for name in made.names:
                made.kill(name)
