"""Celery's doors to the same functions that the polling worker uses."""

from celery import shared_task

from jobs import control, runner

run = shared_task(name="jobs.run")(runner.run_job)
sweep = shared_task(name="jobs.sweep")(control.sweep)
