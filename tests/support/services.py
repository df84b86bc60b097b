"""Real servers for tests, which are skipped where one is not installed."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks import services
from benchmarks.services import free_port, postgres_folder, wait_until

__all__ = ["free_port", "lacking", "postgres", "postgres_folder", "redis", "wait_until"]


def lacking(reason):
    """Skip, except in CI, where a skipped test would pass for a working one."""
    if os.environ.get("REQUIRE_SERVICES"):
        pytest.fail(reason)
    pytest.skip(reason)


def postgres():
    if not postgres_folder():
        lacking("PostgreSQL is not installed")
    return services.postgres("-F")


@contextmanager
def redis():
    if not shutil.which("redis-server"):
        lacking("Redis is not installed")
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        services.running(services.redis_command(port), Path(folder), port=port),
    ):
        yield f"redis://127.0.0.1:{port}/0"
