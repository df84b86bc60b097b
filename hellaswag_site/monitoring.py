"""What an operator's tools ask of the site: whether it lives, is ready, and how it is doing."""

import logging
import os
import time
from collections.abc import Iterator

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError, InterfaceError
from django.db.models import Count, Max
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from annotation.models import Payment, Recruitment, Vote
from hellaswag_site.guards import Respond
from hellaswag_site.startup import is_migrated
from jobs.models import Job, Queue, Status
from jobs.scheduler import last_round

requests_log = logging.getLogger("hellaswag_site.requests")
_SECONDS = Histogram(
    "hellaswag_request_seconds",
    "Time to answer a request.",
    ("route", "status"),
    registry=None,
    buckets=(0.025, 0.1, 0.25, 1, 2.5, 10),
)


def observe(respond: Respond) -> Respond:
    """Middleware. It names a request by its route, since some addresses hold a secret."""

    def observed(request: HttpRequest) -> HttpResponse:
        started = time.monotonic()
        response = respond(request)
        seconds, status = time.monotonic() - started, response.status_code
        route = request.resolver_match.view_name if request.resolver_match else "other"
        _SECONDS.labels(route, status).observe(seconds)
        facts = {"method": request.method, "route": route, "status": status}
        if route not in ("live", "ready", "metrics"):
            requests_log.info(
                "%s %s %s", *facts.values(), extra=facts | {"seconds": round(seconds, 4)}
            )
        return response

    return observed


@login_not_required
def live(_request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", "text/plain")


@login_not_required
def ready(_request: HttpRequest) -> HttpResponse:
    """Redis is left out, since annotators can work without it."""
    try:
        problem = "" if is_migrated() else "The database is not migrated."
    except (DatabaseError, InterfaceError):
        problem = "The database is unreachable."
    return HttpResponse(f"{problem or 'ok'}\n", "text/plain", status=503 if problem else 200)


@login_not_required
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        raise Http404
    sent = request.headers.get("Authorization", "")
    if not constant_time_compare(sent, f"Bearer {settings.METRICS_TOKEN}"):
        challenge = {"WWW-Authenticate": "Bearer"}
        return HttpResponse("The token is wrong.\n", "text/plain", status=401, headers=challenge)
    registry = CollectorRegistry()
    registry.register(_Records())
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_SECONDS)
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)


class _Records(Collector):
    def collect(self) -> Iterator[Gauge]:
        jobs = Gauge("hellaswag_jobs", "Unfinished jobs.", labels=("queue", "status"))
        unfinished = (Status.QUEUED, Status.RUNNING, Status.WAITING, Status.FAILED)
        found = Job.objects.filter(status__in=unfinished).values_list("queue", "status")
        counts = {(queue, status): count for queue, status, count in found.annotate(Count("pk"))}
        for key in ((queue, status.value) for queue in Queue.values for status in unfinished):
            jobs.add_metric(key, counts.get(key, 0))
        yield jobs
        payments = Gauge("hellaswag_payments", "Payments.", labels=("state",))
        states = dict(Payment.objects.values_list("state").annotate(Count("pk")))
        for state in Payment.State.values:
            payments.add_metric([state], states.get(state, 0))
        yield payments
        troubled = Recruitment.objects.exclude(problem="").count()
        yield Gauge("hellaswag_crowds_in_trouble", "Crowds whose last check failed.", troubled)
        last = Vote.objects.aggregate(last=Max("pk", default=0))["last"]
        yield Gauge("hellaswag_last_vote_id", "Its growth is the rate of voting.", last)
        idle = (timezone.now() - at).total_seconds() if (at := last_round()) else float("inf")
        yield Gauge("hellaswag_scheduler_idle_seconds", "Since the scheduler's last round.", idle)
