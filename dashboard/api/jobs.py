"""Background jobs, builds and their runs."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard import downloads
from dashboard.api.base import (
    EstimateSerializer,
    FindingSerializer,
    ProjectPart,
    download,
    post,
)
from dashboard.api.bodies import body_of, filled
from dashboard.forms import BuildForm
from filtering.models import Round, Run
from hellaswag.settings import Settings
from jobs import control
from jobs.models import Job, LogLine, Status
from jobs.reports import report
from workflow.builds import start_build
from workflow.counts import recent_counts
from workflow.estimates import estimate_build
from workflow.loop import start_retraining


class JobSerializer(serializers.ModelSerializer[Job]):
    progress = serializers.FloatField(source="share", help_text="From 0 to 1.")
    result = serializers.SerializerMethodField()

    class Meta:
        model = Job
        fields = (
            *("id", "kind", "status", "progress", "message", "error", "result"),
            *("created_at", "finished_at"),
        )

    def get_result(self, job: Job) -> dict[str, Any] | None:
        """Once it is done: an import's counts, a build's `run`, a release's `version`."""
        return job.state if job.status == Status.DONE else None

    def to_representation(self, instance: Job) -> dict[str, Any]:
        now = report(instance)
        return super().to_representation(instance) | {"progress": now.share, "message": now.message}


def started(job: Job) -> Response:
    return Response(JobSerializer(job).data, 202)


class LogLineSerializer(serializers.ModelSerializer[LogLine]):
    class Meta:
        model = LogLine
        fields = ("at", "text")


class Jobs(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectPart):
    """Whatever answers 202 goes on as a job. Ask for it until it is done, failed or cancelled."""

    model, serializer_class = Job, JobSerializer
    filterset_fields = ("kind", "status")

    def rows(self) -> QuerySet[Job]:
        return control.roots(self.project.scope).defer(None).defer("params")

    @extend_schema(responses=LogLineSerializer(many=True))
    @action(["get"], detail=True, filter_backends=())
    def log(self, request: Request, slug: str, pk: int) -> Response:
        """What has happened to the job."""
        lines = self.paginate_queryset(self.get_object().log.all())
        return self.get_paginated_response(LogLineSerializer(lines, many=True).data)

    @post(reply=JobSerializer)
    def cancel(self, request: Request, slug: str, pk: int) -> Response:
        """Stop it. Finished steps are kept."""
        control.cancel(self.get_object())
        return self.show(pk)

    @post(reply=JobSerializer)
    def resume(self, request: Request, slug: str, pk: int) -> Response:
        """Go on with one that failed or was cancelled."""
        control.retry(self.get_object())
        return self.show(pk)


class RoundSerializer(serializers.ModelSerializer[Round]):
    before = serializers.DictField(
        child=EstimateSerializer(), help_text="Held-out accuracy before swaps, by discriminator."
    )

    class Meta:
        model = Round
        fields = ("number", "stage", "trained_on", "before", "swaps", "set_aside", "seconds")


class RunSerializer(serializers.ModelSerializer[Run]):
    settings = serializers.DictField(source="config")
    rounds = RoundSerializer(many=True)
    judges = FindingSerializer(many=True, source="findings")

    class Meta:
        model = Run
        fields = (
            "id",
            "kind",
            "settings",
            "items",
            "rounds",
            "judges",
            "started_at",
            "finished_at",
        )


class TimeEstimateSerializer(serializers.Serializer[Any]):
    seconds = serializers.FloatField()
    text = serializers.CharField(source="__str__")


class Runs(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectPart):
    """Generation, filtering and retraining."""

    model, serializer_class = Run, RunSerializer
    filterset_fields = ("kind",)

    def rows(self) -> QuerySet[Run]:
        return self.project.runs.prefetch_related("rounds")

    def _settings(self) -> Settings:
        return filled(BuildForm, self.request, may_use_folders=self.user.is_superuser).to_settings()

    @post(body_of(BuildForm), TimeEstimateSerializer, detail=False)
    def estimate(self, request: Request, slug: str) -> Response:
        """How long a build would take on one worker."""
        items = recent_counts(self.project).buildable
        found = estimate_build(self.project, self._settings(), items)
        return Response(TimeEstimateSerializer(found).data)

    @post(body_of(BuildForm), JobSerializer, detail=False, status=202)
    def build(self, request: Request, slug: str) -> Response:
        """Write wrong endings for new items, and filter all that are unsent."""
        job = start_build(self.project, self._settings(), self.project.seed, again=True)
        assert job is not None
        return started(job)

    @post(reply=JobSerializer, detail=False, status=202)
    def retrain(self, request: Request, slug: str) -> Response:
        """Retrain on the approved items, and filter again."""
        return started(start_retraining(self.project))

    @download("chart/<str:suffix>", "suffix", downloads.CHART_SUFFIXES)
    def chart(self, request: Request, slug: str, pk: int, suffix: str) -> HttpResponse:
        """Accuracy by round."""
        return downloads.accuracy_file(self.get_object(), suffix)
