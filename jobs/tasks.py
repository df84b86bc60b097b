"""Celery's doors to the same functions that the polling worker uses."""

from celery import shared_task

from jobs import control, periodic, runner

run = shared_task(name="jobs.run")(runner.run_job)
sweep = shared_task(name="jobs.sweep")(control.sweep)
chores = shared_task(name="jobs.chores")(periodic.do_chores)
