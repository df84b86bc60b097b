"""Campaigns, their rules and texts, their annotators, and tasks with known answers."""

from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import checks, people
from annotation.crowds.erasing import erase
from annotation.figures import describe_annotator
from annotation.models import Annotator, Campaign, Showing
from dashboard import downloads
from dashboard.api.base import (
    EstimateSerializer,
    ProjectPart,
    download,
    post,
    texts,
)
from dashboard.api.bodies import Body, bind, body_of, filled
from dashboard.quality_forms import GuidanceForm, KeyedTaskForm, PolicyForm
from workflow import loop
from workflow.counts import recent_counts
from workflow.models import Loop
from workflow.pace import pace


class CampaignSerializer(serializers.ModelSerializer[Campaign]):
    class Meta:
        model = Campaign
        fields = ("id", "kind", "min_votes", "max_votes", "consent", "instructions", "created_at")


class Campaigns(mixins.ListModelMixin, ProjectPart):
    """Validation (`rate`), and each measurement of human accuracy (`choose`)."""

    model, serializer_class = Campaign, CampaignSerializer
    filterset_fields = ("kind",)


class PaceSerializer(serializers.Serializer[Any]):
    votes_an_hour = serializers.IntegerField()
    done_at = serializers.DateTimeField(allow_null=True)
    spent = texts(help_text="With fees, in each currency.")


class ValidationSerializer(serializers.Serializer[Any]):
    running = serializers.BooleanField()
    policy = body_of(PolicyForm)()
    pace = PaceSerializer(allow_null=True)
    obstacles = texts(help_text="What is holding it up.")


class Validation(ProjectPart):
    model, serializer_class, pagination_class = Loop, ValidationSerializer, None

    @action(["get"], detail=False)
    def status(self, request: Request, slug: str) -> Response:
        """The rules in force, or before the start those that suit the project's size."""
        found = {"running": False, "policy": loop.Policy.of(self.project), "pace": None}
        obstacles = []
        if started := self.rows().first():
            counts = recent_counts(self.project).of(started.campaign)
            obstacles = [counts["stuck"], checks.shortage(started.campaign)]
            found["running"] = started.running
            if not self.project.simulated:
                found["pace"] = pace(started.campaign, counts["votes_needed"])
        return Response(ValidationSerializer(found | {"obstacles": filter(None, obstacles)}).data)

    @post(body_of(PolicyForm)(partial=True), ValidationSerializer, detail=False)
    def start(self, request: Request, slug: str) -> Response:
        """Start or resume, with any changes to the rules."""
        rules = asdict(loop.Policy.of(self.project))
        changes = body_of(PolicyForm).read(request, partial=True)
        loop.start_validation(self.project, bind(PolicyForm, rules | changes).policy)
        return self.status(request, slug)

    @post(reply=ValidationSerializer, detail=False)
    def pause(self, request: Request, slug: str) -> Response:
        """Send no more items. Those that are with people are finished."""
        loop.pause_validation(self.project)
        return self.status(request, slug)

    @post(body_of(GuidanceForm), detail=False)
    def guidance(self, request: Request, slug: str) -> Response:
        """Replace the consent text and the instructions."""
        given = filled(GuidanceForm, request).cleaned_data
        loop.set_guidance(loop.campaign_of(self.project), **given)
        return Response(status=204)

    @download("chart/<str:suffix>", "suffix", downloads.CHART_SUFFIXES, detail=False)
    def chart(self, request: Request, slug: str, suffix: str) -> HttpResponse:
        """Validation agreement by round."""
        return downloads.agreement_file(self.project, suffix)


class AnnotatorSerializer(serializers.Serializer[Any]):
    id, answered, hurried, flat = (serializers.IntegerField() for _ in range(4))
    name, status = serializers.CharField(), serializers.CharField()
    worker = serializers.CharField(help_text="Their id in their crowd.")
    excluded, trusted = serializers.BooleanField(), serializers.BooleanField()
    quiz, checks = (
        serializers.ListField(child=serializers.IntegerField(), help_text="Right, and answered.")
        for _ in range(2)
    )
    picks_true = EstimateSerializer(allow_null=True)
    rating_accuracy, carelessness = (serializers.FloatField(allow_null=True) for _ in range(2))

    def to_representation(self, instance: Annotator) -> Any:
        return super().to_representation(vars(instance) | describe_annotator(instance))


class AnnotatorChange(Body):
    excluded = serializers.BooleanField(required=False, help_text="Stop counting their votes.")
    trusted = serializers.BooleanField(required=False, help_text="Overrule the quiz or a flag.")
    note = serializers.CharField(default="", allow_blank=True, max_length=2000)


class Annotators(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectPart):
    """Everyone who has agreed to take part, and how far they can be relied on."""

    model, serializer_class = Annotator, AnnotatorSerializer
    filterset_fields = ("excluded", "trusted", "crowd", "worker")

    def rows(self) -> QuerySet[Annotator]:
        found = self.project.annotators.select_related("user")
        return found.exclude(consented_at=None) if self.action == "list" else found

    @extend_schema(request=AnnotatorChange)
    def partial_update(self, request: Request, slug: str, pk: int) -> Response:
        """Exclude or trust someone, or undo that."""
        annotator, given = self.get_object(), AnnotatorChange.read(request)
        for name, change in (("excluded", people.set_excluded), ("trusted", people.set_trusted)):
            if name in given:
                change(annotator, given[name], self.user, given["note"])
        return self.show(pk)

    @post(reply=AnnotatorSerializer)
    def erase(self, request: Request, slug: str, pk: int) -> Response:
        """Erase a worker's identity for good. Their votes and the accounts stay."""
        erase(self.get_object(), self.user)
        return self.show(pk)


class CheckSerializer(serializers.ModelSerializer[Showing]):
    context = serializers.CharField(source="content.context")  # type: ignore[assignment]
    endings = texts(help_text="The true one is first.")
    answers, passes = serializers.IntegerField(), serializers.IntegerField()

    class Meta:
        model = Showing
        fields = ("id", "role", "context", "endings", "explanation", "retired", "answers", "passes")


class CheckChange(Body):
    retired = serializers.BooleanField()


class Checks(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectPart):
    """Worked examples, quiz questions and hidden checks."""

    model, serializer_class = Showing, CheckSerializer
    filterset_fields = ("role", "retired")

    def rows(self) -> QuerySet[Showing]:
        return checks.with_results(checks.keyed(self.project))

    def _write(self, replacing: Showing | None) -> Response:
        form = filled(KeyedTaskForm, self.request)
        return self.show(form.write(loop.campaign_of(self.project), replacing).pk, 201)

    @extend_schema(request=body_of(KeyedTaskForm))
    def create(self, request: Request, slug: str) -> Response:
        """Write one."""
        return self._write(None)

    @post(body_of(KeyedTaskForm), CheckSerializer, status=201)
    def replace(self, request: Request, slug: str, pk: int) -> Response:
        """Retire it, in favour of an edited one."""
        return self._write(self.get_object())

    @extend_schema(request=CheckChange)
    def partial_update(self, request: Request, slug: str, pk: int) -> Response:
        """Retire or restore it."""
        checks.overrule(self.get_object(), **CheckChange.read(request))
        return self.show(pk)
