"""Reviewers' decisions."""

from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import briefs, checks, reviews
from annotation.models import Role, Showing
from corpus.models import Item
from corpus.projects import owns, reviewed_projects
from dashboard import downloads
from dashboard.api.base import (
    ProjectPart,
    download,
    post,
)
from dashboard.api.bodies import Body
from hellaswag.errors import WorkbenchError
from hellaswag.formats.cells import MAX_CHARACTERS
from hellaswag.verdicts import SHOWN_WRONG


class QueuedItemSerializer(serializers.ModelSerializer[Item]):
    causes = serializers.SerializerMethodField()

    class Meta:
        model = Item
        fields = ("number", "state", "category", "causes")

    def get_causes(self, item: Item) -> list[str]:
        return reviews.causes(item)


class RatedEndingSerializer(serializers.Serializer[Any]):
    text, verdict = serializers.CharField(), serializers.CharField()
    ratings = serializers.DictField(child=serializers.IntegerField())
    best = serializers.IntegerField()


class RemarkSerializer(serializers.Serializer[Any]):
    annotator, flag, comment = (serializers.CharField() for _ in range(3))
    showing = serializers.IntegerField()


class BriefSerializer(serializers.Serializer[Any]):
    item = QueuedItemSerializer()
    showing = serializers.IntegerField()
    context = serializers.CharField()  # type: ignore[assignment]
    opening = serializers.CharField()
    endings = RatedEndingSerializer(many=True, help_text="By rank: the true one is 0.")
    remarks = RemarkSerializer(many=True)


class Decision(Body):
    showing = serializers.IntegerField(help_text="The one that you read. A later one refuses it.")
    note = serializers.CharField(default="", allow_blank=True, max_length=MAX_CHARACTERS)


class Sorting(Decision):
    rejected = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=SHOWN_WRONG),
        default=list,
        help_text="Ranks of wrong endings.",
    )


class Edit(Decision):
    context = serializers.CharField(max_length=MAX_CHARACTERS)  # type: ignore[assignment]
    endings = serializers.ListField(child=serializers.CharField(max_length=MAX_CHARACTERS))


class Promotion(Decision):
    role = serializers.ChoiceField([Role.CHECK.value, Role.QUIZ.value])


class Reviews(mixins.ListModelMixin, ProjectPart):
    """The queue of items that wait for a reviewer."""

    model, serializer_class = Item, QueuedItemSerializer
    admits = staticmethod(reviewed_projects)
    lookup_field = order = "number"
    filterset_fields = ("state",)

    def rows(self) -> QuerySet[Item]:
        return reviews.queue(self.project).prefetch_related("showings")

    def _latest(self) -> tuple[Item, Showing]:
        item = get_object_or_404(self.project.items, number=self.kwargs["number"])
        if (showing := item.showings.order_by("number").last()) is None:
            raise Http404
        return item, showing

    def _read(self, body: type[Decision]) -> tuple[Item, Showing, dict[str, Any]]:
        (item, showing), given = self._latest(), body.read(self.request)
        if given.pop("showing") != showing.number:
            raise WorkbenchError(reviews.CHANGED)
        return item, showing, given

    def _decide(self, decide: Any, body: type[Decision]) -> Response:
        _, showing, given = self._read(body)
        decide(showing, by=self.user, **given)
        return Response(status=204)

    @extend_schema(responses=BriefSerializer)
    def retrieve(self, request: Request, slug: str, number: int) -> Response:
        """Any item that has been sent to people. You will not be asked to rate its source."""
        item, showing = self._latest()
        reviews.note_seen(showing, self.user)
        brief = {"endings": briefs.endings(item, showing), "remarks": briefs.remarks(item)}
        found = showing.content | brief | {"item": item, "showing": showing.number}
        return Response(BriefSerializer(found).data)

    @post(Sorting)
    def approve(self, request: Request, slug: str, number: int) -> Response:
        """Approve it without the rejected endings."""
        return self._decide(reviews.approve, Sorting)

    @post(Sorting)
    def replace(self, request: Request, slug: str, number: int) -> Response:
        """Replace the rejected endings, and send it to people again."""
        return self._decide(reviews.replace, Sorting)

    @post(Decision)
    def drop(self, request: Request, slug: str, number: int) -> Response:
        """Take it out of the benchmark."""
        return self._decide(reviews.drop, Decision)

    @post(Decision)
    def dismiss(self, request: Request, slug: str, number: int) -> Response:
        """Leave it to the votes."""
        return self._decide(reviews.dismiss, Decision)

    @post(Edit)
    def edit(self, request: Request, slug: str, number: int) -> Response:
        """Change its text, and send it to people again. Give every ending, by rank."""
        return self._decide(reviews.edit, Edit)

    @post(Promotion)
    def promote(self, request: Request, slug: str, number: int) -> Response:
        """For owners: make a unanimous item a check, or a quiz question that `note` explains."""
        if not owns(self.user, self.project):
            raise Http404
        item, _, given = self._read(Promotion)
        checks.promote(item, given["role"], given["note"], self.user)
        return Response(status=204)

    @download("faults", detail=False)
    def faults(self, request: Request, slug: str) -> HttpResponse:
        """All that people found wrong with decided items, as CSV."""
        return downloads.faults_file(self.project)
