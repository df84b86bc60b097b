import errno
import uuid
from datetime import timedelta

import pytest
import redis
from django.db import OperationalError
from django.utils import timezone

from corpus.models import Project
from hellaswag.errors import DISK_FULL, WorkbenchError
from jobs import control, steps, worker
from jobs.models import Job, Queue
from jobs.reports import report
from jobs.runner import run_job
from jobs.steps import Child, Kind, Next
from tests.apps.helpers import finished, race
from tests.support import services
from tests.support.services import free_port, wait_until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def during(monkeypatch):
    """Registers a job that stores a row at each of three steps. Hooks run once, inside a step."""
    hooks = {}

    def count(context):
        hooks.pop(context.job.step, lambda _: None)(context)

        def commit():
            Project.objects.create(slug=f"{context.job.pk}-{context.job.step}", name=context.seed)
            return Next({"seed": context.job.seed}, done=context.job.step == 2)

        return commit

    def fan_out(context):
        if context.job.step:
            return lambda: Next(
                {"seeds": [result["seed"] for result in context.results()]}, done=True
            )
        return lambda: Next(
            children=[Child("count", {}, seed) for seed in range(4)], shares=(0.2, 1)
        )

    monkeypatch.setitem(steps.KINDS, "count", Kind("Count", Queue.CPU, count))
    monkeypatch.setitem(steps.KINDS, "fan", Kind("Fan out", Queue.CPU, fan_out))
    return hooks


def start(kind="count", **options):
    return control.start(kind, "test", {}, 7, **options)


def fail(error):
    def hook(_):
        raise error

    return hook


def fall_silent(job):
    Job.objects.filter(pk=job.pk).update(heartbeat_at=timezone.now() - timedelta(hours=1))


def test_of_many_workers_given_one_message_one_runs_the_job(during):
    assert sorted(race(run_job, [start().pk] * 6)) == [False] * 5 + [True]
    assert Project.objects.count() == 3


def test_a_resumed_job_draws_the_same_seeds_as_an_unbroken_one(during):
    finished(start())
    during[1] = fail(KeyboardInterrupt())
    job = start()
    with pytest.raises(KeyboardInterrupt):
        run_job(job.pk)
    finished(job)
    seeds = list(Project.objects.order_by("pk").values_list("name", flat=True))
    assert seeds[:3] == seeds[3:]
    assert len(set(seeds)) == 3


def test_a_worker_that_was_given_up_for_dead_commits_nothing(during):
    def stall(context):
        fall_silent(context.job)
        control.sweep()
        assert run_job(context.job.pk)

    during[1] = stall
    assert finished(start()).step == 3
    assert Project.objects.count() == 3


def test_a_live_worker_keeps_its_job(during):
    during[1] = lambda _: control.sweep()
    job = start()
    run_job(job.pk)
    assert Job.objects.get(pk=job.pk).status == "done"


def test_a_job_that_always_kills_its_worker_fails_and_can_be_retried(during):
    job = start()
    for expected in ("queued",) * (control.MAX_CRASHES - 1) + ("failed",):
        Job.objects.update(status="running", claim=uuid.uuid4())  # as a kill leaves it
        fall_silent(job)
        control.sweep()
        job.refresh_from_db()
        assert job.status == expected
    assert "failed 5 times. Its worker died" in job.error
    control.retry(job)
    assert finished(job).error == ""


def test_a_step_that_loses_the_database_is_queued_again_at_once_and_the_log_says_so(during):
    def cut_off(context):
        context.announce("Counting", 0, 1)
        raise OperationalError("the server closed the connection")

    during[1] = cut_off
    job = finished(start())
    assert Project.objects.count() == 3
    assert list(job.log.order_by("pk").values_list("text", flat=True)) == [
        "Queued.",
        "Counting",
        "The database said: the server closed the connection. The step is queued again.",
        "Done.",
    ]


def test_cancelling_interrupts_a_long_step_and_keeps_the_finished_ones(during, settings):
    settings.JOB_HEARTBEAT_SECONDS = 0.01

    def endless(context):
        progress = context.announce("Working", 0, 1)
        control.cancel(context.job)
        wait_until(lambda: progress(0.5), "the step to be interrupted", 10)

    during[1] = endless
    job = worker.finish(start())
    assert (job.status, Project.objects.count()) == ("cancelled", 1)
    control.retry(job)
    finished(job)
    assert Project.objects.count() == 3


def test_children_spread_over_workers_and_wake_their_parent_once(during):
    job = start("fan")
    run_job(job.pk)
    first, *others = job.children.values_list("pk", flat=True)
    run_job(first)
    job.refresh_from_db()
    assert (job.status, report(job).share) == ("waiting", pytest.approx(0.4))
    assert race(run_job, others) == [True] * 3
    assert finished(job).state == {"seeds": [0, 1, 2, 3]}


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (WorkbenchError("No such model."), "No such model."),
        (OSError(errno.ENOSPC, "No space left"), DISK_FULL),
        (KeyError("x"), "KeyError: 'x'"),
    ],
)
def test_a_childs_failure_stops_the_family_and_a_retry_finishes_it(during, error, message):
    during[2] = fail(error)
    job = worker.finish(start("fan"))
    assert (job.status, job.error) == ("failed", message)
    control.retry(job)
    finished(job)
    assert Project.objects.count() == 12


def test_a_lock_admits_one_active_job(during):
    first = start(lock="models")
    with pytest.raises(control.BusyError):
        start(lock="models")
    control.cancel(first)
    start(lock="models")
    with pytest.raises(WorkbenchError, match="has started since"):
        control.retry(first)


def test_a_job_started_while_redis_is_down_is_sent_by_a_later_sweep(during, settings, monkeypatch):
    from celery import Celery

    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}/0"
    options = settings.CELERY_BROKER_TRANSPORT_OPTIONS
    app = Celery(broker=settings.REDIS_URL, broker_transport_options=options, set_as_current=False)
    monkeypatch.setattr(control, "current_app", app)
    job = start()
    assert Job.objects.get(pk=job.pk).sent_at is None
    sent = []
    monkeypatch.setattr(app, "send_task", lambda name, args, **_: sent.append(args))
    control.sweep()
    control.sweep()
    assert sent == [[job.pk]]


def test_a_message_is_sent_again_only_once_its_queue_has_run_dry(during, settings, monkeypatch):
    from celery import Celery

    with services.redis() as settings.REDIS_URL:
        app = Celery(broker=settings.REDIS_URL, set_as_current=False)
        monkeypatch.setattr(control, "current_app", app)
        settings.JOB_SILENCE_SECONDS = 0
        broker = redis.Redis.from_url(settings.REDIS_URL)
        start()
        control.sweep()
        assert broker.llen("cpu") == 1
        broker.delete("cpu")
        control.sweep()
        assert broker.llen("cpu") == 1
