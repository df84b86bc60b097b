"""Releases, their files and their results."""

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard import downloads
from dashboard.api.base import ProjectPart, download, post
from dashboard.api.bodies import Body
from dashboard.api.jobs import JobSerializer, started
from dashboard.api.projects import HumanAccuracySerializer
from hellaswag.evaluation.tables import FORMATS
from hellaswag.formats.companions import OPTIONAL
from workflow import studies
from workflow.models import Release
from workflow.releases import start_release
from workflow.results import results_of


class ReleaseSerializer(serializers.ModelSerializer[Release]):
    items = serializers.IntegerField()
    record = serializers.DictField(help_text="The facts that its card was written from.")

    class Meta:
        model = Release
        fields = ("version", "items", "record", "public_sha256", "private_sha256", "created_at")


class NewRelease(Body):
    unvalidated = serializers.BooleanField(default=False, help_text="With unapproved items too.")
    judges = serializers.BooleanField(default=True, help_text="Run the judges and the audit.")
    formats = serializers.ListField(child=serializers.ChoiceField(list(OPTIONAL)), default=list)


class Sample(Body):
    items = serializers.IntegerField(
        min_value=1, max_value=studies.MOST_ITEMS, default=studies.DEFAULT_ITEMS
    )


class Releases(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectPart):
    """Frozen copies of the benchmark."""

    model, serializer_class = Release, ReleaseSerializer
    lookup_field = order = "version"

    @extend_schema(request=NewRelease, responses={202: JobSerializer})
    def create(self, request: Request, slug: str) -> Response:
        """Make one. If nothing has changed, the job's result is the last version."""
        return started(start_release(self.project, **NewRelease.read(request)))

    @download("files/<str:part>", "part", list(downloads.RELEASE_PARTS))
    def file(self, request: Request, slug: str, version: int, part: str) -> HttpResponse:
        """A zip file. The private one holds the test labels."""
        return downloads.release_file(self.get_object(), part)

    @download("results/<str:suffix>", "suffix", list(FORMATS))
    def results(self, request: Request, slug: str, version: int, suffix: str) -> HttpResponse:
        """The table of every model that was scored on it, and of people."""
        table = results_of(self.get_object())
        return downloads.table_file(table, f"{slug}-v{version}-results", suffix)

    @post(Sample, HumanAccuracySerializer, status=201)
    def measure(self, request: Request, slug: str, version: int) -> Response:
        """Start measuring human accuracy. The project's status follows it."""
        study = studies.start_study(self.get_object(), **Sample.read(request))
        return Response(HumanAccuracySerializer(studies.human_accuracy(study)).data, 201)
