"""Workers are killed outright, and the run must end as an undisturbed one does."""

import os
import signal
import sqlite3
from contextlib import closing

import psycopg2
import pytest

from tests.support import services, texts
from tests.support.product import Product, tiny_build
from tests.support.services import wait_until


def outcome(product):
    product.run("export", "--project", "demo", "--out", product.folder / "out", "--unvalidated")
    rounds = product.json("status", "--project", "demo")["rounds"]
    files = {path.name: path.read_text() for path in (product.folder / "out").rglob("*.jsonl")}
    return files, [(round_["discriminators"], round_["swaps"]) for round_ in rounds]


@pytest.fixture(scope="module")
def build(tiny_models, tmp_path_factory):
    path = texts.write_csv(tmp_path_factory.mktemp("text") / "items.csv", texts.rows(100))
    return tiny_build(tiny_models, path)


@pytest.fixture(scope="module")
def undisturbed(build, tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("undisturbed"), OMP_NUM_THREADS="1")
    product.run(*build)
    files, rounds = outcome(product)
    assert sum(swaps for _, swaps in rounds) > 0
    return files, rounds


def running(database, kind, step=0):
    """The id of the process that is running such a job, once there is one."""

    def find():
        cursor = database.cursor()
        cursor.execute(
            f"SELECT worker FROM jobs_job WHERE status = 'running' "
            f"AND kind = '{kind}' AND step >= {step}"
        )
        return cursor.fetchall()

    return int(wait_until(find, f"a {kind} job", 120)[0][0].rpartition(":")[2])


def sqlite(product):
    product.run("projects")
    return closing(sqlite3.connect(product.folder / "home/db.sqlite3"))


@pytest.mark.slow
def test_a_killed_build_resumes_when_run_again(build, undisturbed, tmp_path):
    product = Product(tmp_path, OMP_NUM_THREADS="1")
    with sqlite(product) as database, product.background(*build) as process:
        assert running(database, "filter", step=2) == process.pid
        process.kill()
        process.wait()
    assert "Resuming" in product.run(*build).stderr
    assert outcome(product) == undisturbed


@pytest.mark.slow
def test_serve_replaces_a_killed_worker_and_ctrl_c_stops_everything(build, undisturbed, tmp_path):
    product = Product(tmp_path, OMP_NUM_THREADS="1")
    with sqlite(product) as database:
        with product.background(*build):
            running(database, "tune")
        with product.serving("--no-sample") as server:
            killed = running(database, "write")
            os.kill(killed, signal.SIGKILL)
            successor = running(database, "filter")
            assert successor != killed
            active = "SELECT 1 FROM jobs_job WHERE status <> 'done'"
            wait_until(lambda: not database.execute(active).fetchall(), "the build", 120)
            server.send_signal(signal.SIGINT)
            assert server.wait(15) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(successor, 0)
    assert outcome(product) == undisturbed


def test_two_celery_workers_of_which_one_is_killed_give_the_same_result(
    build, undisturbed, tmp_path
):
    with services.postgres() as database_url, services.redis() as redis_url:
        product = Product(
            tmp_path,
            DATABASE_URL=database_url,
            REDIS_URL=redis_url,
            OMP_NUM_THREADS="1",
            JOB_SILENCE_SECONDS="8",
        )
        product.run("projects")
        with (
            closing(psycopg2.connect(database_url)) as database,
            product.background("worker") as first,
            product.background("worker") as second,
            product.background(*build) as command,
        ):
            database.autocommit = True
            group = os.getpgid(running(database, "filter", step=2))
            assert group in (first.pid, second.pid)
            os.killpg(group, signal.SIGKILL)
            assert command.wait(180) == 0
            cursor = database.cursor()
            cursor.execute("SELECT count(DISTINCT worker) FROM jobs_job")
            assert cursor.fetchone()[0] == 2
            assert outcome(product) == undisturbed
