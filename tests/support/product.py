"""The installed product, driven from outside as separate processes."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.support.services import wait_until

COMMAND = [sys.executable, "-m", "hellaswag_site"]


class Product:
    def __init__(self, folder, **environment):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        inherited = {k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"}
        self.environment = inherited | {"HELLASWAG_HOME": str(folder / "home")} | environment

    def run(self, *arguments, check=True, stdin=""):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            env=self.environment,
            input=stdin,
            text=True,
            capture_output=True,
            timeout=300,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == 0 or not check, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    @contextmanager
    def background(self, *arguments):
        """Yields the process, whose output is in `process.log`."""
        log = self.folder / f"{len(list(self.folder.glob('*.log')))}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                env=self.environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)
                try:
                    process.wait(20)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            print(log.read_text())

    @contextmanager
    def serving(self, *arguments):
        """Yields the process, with the admin's sign-in `link` and the `site`'s address."""
        with self.background("serve", "--port", 0, *arguments) as process:
            pattern = re.compile(r"(http://\S+)/sign-in/\S+/\n")
            found = wait_until(lambda: pattern.search(process.log.read_text()), "the sign-in link")
            process.link, process.site = found[0].strip(), found[1]
            yield process


def tiny_build(models, path):
    """Arguments for a build with every kind of step, which takes seconds."""
    return (
        *("build", path, "--project", "demo", "--preset", "quick", "--no-judges", "--rounds", 4),
        *("--generator", models[0], "--discriminator", models[1], "--panel", "ngrams,transformer"),
        *("--no-paraphrase-screen", "--drafts", 20),
    )
