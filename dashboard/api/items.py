"""Importing items, and reading them."""

from typing import Any

import django_filters as filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.models import Showing, Vote
from corpus.models import Item, Split, State
from corpus.uploads import start_import
from dashboard.api.base import (
    ProjectPart,
    post,
    texts,
)
from dashboard.api.bodies import body_of, filled
from dashboard.api.jobs import JobSerializer, started
from dashboard.forms import UploadForm
from workflow.stories import find_items, showings_of, steps_of


class ItemSerializer(serializers.ModelSerializer[Item]):
    wrong_endings = texts()

    class Meta:
        model = Item
        fields: tuple[str, ...] = (
            *("number", "context", "opening", "true_ending", "wrong_endings", "category"),
            *("domain", "source", "split", "zero_shot", "state", "reason"),
        )


class VoteSerializer(serializers.ModelSerializer[Vote]):
    """Endings go by rank, with the true one first. `ratings` has l, u or g for each."""

    class Meta:
        model = Vote
        fields = (
            *("annotator", "ratings", "best", "second", "flag", "comment", "seconds"),
            *("standing", "created_at"),
        )


class ShowingSerializer(serializers.ModelSerializer[Showing]):
    endings = texts()
    votes = VoteSerializer(many=True)

    class Meta:
        model = Showing
        fields = ("number", "endings", "outcome", "agreement", "confidence", "overruled", "votes")


class WrongEndingSerializer(serializers.Serializer[Any]):
    text, verdict = serializers.CharField(), serializers.CharField()
    is_new = serializers.BooleanField()
    margins = serializers.DictField(
        child=serializers.FloatField(), help_text="By discriminator: over the true ending's score."
    )


class LineupSerializer(serializers.Serializer[Any]):
    cause, chosen_by = serializers.CharField(), serializers.CharField()
    created_at = serializers.DateTimeField()
    endings = WrongEndingSerializer(many=True)


class StorySerializer(serializers.Serializer[Any]):
    item = ItemSerializer()
    simulated = serializers.BooleanField(help_text="Whether its votes are.")
    lineups = LineupSerializer(many=True)
    showings = ShowingSerializer(many=True)


class PreviewSerializer(serializers.Serializer[Any]):
    columns, notes = texts(), texts()
    items = serializers.ListField(
        child=serializers.DictField(), help_text="The first few, as `hellaswag read` prints them."
    )


class ItemFilter(filters.FilterSet):  # type: ignore[misc]
    state = filters.ChoiceFilter(choices=State.choices)
    split = filters.ChoiceFilter(choices=Split.choices)
    q = filters.CharFilter(help_text="Part of the text, category or source; or #NUMBER.")
    unanimous = filters.BooleanFilter(help_text="Only approved items on which everyone agreed.")

    def filter_queryset(self, queryset: QuerySet[Item]) -> QuerySet[Item]:
        project = self.request.parser_context["view"].project
        return find_items(project, **self.form.cleaned_data)


class Items(mixins.ListModelMixin, ProjectPart):
    """Items with their answers, those of the test split too."""

    model, serializer_class, filterset_class = Item, ItemSerializer, ItemFilter
    lookup_field = order = "number"

    @extend_schema(responses=StorySerializer)
    def retrieve(self, request: Request, slug: str, number: int) -> Response:
        """One item's lineups, scores, votes and verdicts."""
        item = self.get_object()
        story = {"item": item, "lineups": steps_of(item), "showings": showings_of(item)}
        return Response(StorySerializer(story | {"simulated": self.project.simulated}).data)

    @post(body_of(UploadForm), PreviewSerializer, detail=False, upload=True)
    def preview(self, request: Request, slug: str) -> Response:
        """See how a file is understood. Nothing is stored."""
        form, found = filled(UploadForm, request), dict[str, Any]()
        try:
            form.preview(found)
        finally:
            form.kept.discard()
        return Response(found | {"items": [record.to_json() for record in found["items"]]})

    @post(body_of(UploadForm), JobSerializer, detail=False, path="import", status=202, upload=True)
    def import_file(self, request: Request, slug: str) -> Response:
        """Import a file, all or nothing. The job's result lists any rows that were left out."""
        form = filled(UploadForm, request)
        return started(start_import(self.project, form.kept, form.options()))
