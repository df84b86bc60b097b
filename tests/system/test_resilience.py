"""Short versions of two benchmarks, whose checks are of correctness and not of time."""

import subprocess
import sys

import pytest

from benchmarks.common import ROOT
from tests.support import services

SHORT = ("faults.py", "--annotators=24", "--faults=6")


def check(script, *options):
    command = [sys.executable, ROOT / "benchmarks" / script, "--check", "--data=absent", *options]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def _servers():
    with services.redis():
        services.postgres()  # each skips the test if it is not installed


@pytest.mark.usefixtures("_servers")
def test_nothing_is_lost_when_every_part_is_killed_once():
    done = check(*SHORT)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.usefixtures("_servers")
def test_the_harness_sees_the_loss_when_commits_are_not_durable():
    done = check(*SHORT, "--unsafe")
    (votes,) = (line for line in done.stdout.splitlines() if "Acknowledged votes" in line)
    assert (done.returncode, votes.endswith("| NO |")) == (1, True)


def test_no_damaged_file_crashes_or_stalls_a_reader():
    done = check("fuzzing.py", "--files=600")
    assert done.returncode == 0, done.stdout + done.stderr
