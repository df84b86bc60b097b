"""Audits, evaluations and transfers. A `result` is as the command prints it."""

from typing import Any

import django_filters as filters
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from corpus.projects import owned_projects, reviewed_projects
from dashboard import downloads
from dashboard import examination_forms as forms
from dashboard.api.base import (
    ProjectPart,
    download,
    id_filter,
    post,
    texts,
)
from dashboard.api.bodies import Body, body_of, filled
from filtering import misses
from filtering.models import Audit, Evaluation, Miss, Snapshot, Transfer
from hellaswag.evaluation.tables import FORMATS, Table
from workflow.subjects import (
    MOST_REFERRED,
    key_of_file,
    send_to_review,
    subjects,
    visible_evaluations,
)

_FIELDS = ("id", "title", "job", "result", "created_at")


class _Examinations(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectPart):
    def _start(self, kind: type[forms.ExaminationForm], status: int = 202) -> Response:
        form = filled(kind, self.request, project=self.project, user=self.user)
        with transaction.atomic():
            started = form.start()
        return self.show(started.pk, status)


class DatasetSerializer(serializers.Serializer[Any]):
    key = serializers.CharField(help_text="What `dataset`, `test_on` and `train_on` take.")
    name = serializers.CharField()


class Datasets(ProjectPart):
    model, serializer_class, pagination_class = Snapshot, DatasetSerializer, None
    parser_classes = (MultiPartParser,)

    def list(self, request: Request, slug: str) -> Response:
        """What can be audited or evaluated: releases, the project's items, and added files."""
        return Response([{"key": key, "name": name} for key, name in subjects(self.project)])

    @extend_schema(request=body_of(forms.DatasetForm))
    def create(self, request: Request, slug: str) -> Response:
        """Add a file of items or entailment pairs. It adds no item to the project."""
        added = filled(forms.DatasetForm, request, project=self.project, user=self.user).start()
        return Response({"key": key_of_file(added), "name": added.name}, 201)


class AuditSerializer(serializers.ModelSerializer[Audit]):
    class Meta:
        model = Audit
        fields = _FIELDS


class Referral(Body):
    items = serializers.IntegerField(min_value=1, max_value=MOST_REFERRED)


class ReferredSerializer(serializers.Serializer[Any]):
    items = serializers.IntegerField()


class Audits(_Examinations):
    """Searches for shortcuts."""

    model, serializer_class = Audit, AuditSerializer

    @extend_schema(request=body_of(forms.AuditForm), responses={202: AuditSerializer})
    def create(self, request: Request, slug: str) -> Response:
        """Start one."""
        return self._start(forms.AuditForm)

    @post(Referral, ReferredSerializer)
    def refer(self, request: Request, slug: str, pk: int) -> Response:
        """Send up to that many of the most predictable items to review."""
        audit, most = self.get_object(), Referral.read(request)["items"]
        return Response({"items": send_to_review(audit, most, self.user)})

    @download("files/<str:name>", "name", downloads.AUDIT_FILES)
    def file(self, request: Request, slug: str, pk: int, name: str) -> HttpResponse:
        """The report, the hard subset, or each item's predictability."""
        return downloads.audit_file(self.get_object(), name)


class EvaluationSerializer(serializers.ModelSerializer[Evaluation]):
    dataset = serializers.CharField(source="snapshot.name")

    class Meta:
        model = Evaluation
        fields = (*_FIELDS, "dataset")


class Evaluations(_Examinations):
    """Scores of models. Reviewers may read those that hold no undecided item."""

    model, serializer_class = Evaluation, EvaluationSerializer

    def admits(self, user: Any) -> Any:
        return (owned_projects if self.request.method == "POST" else reviewed_projects)(user)

    def rows(self) -> QuerySet[Evaluation]:
        return visible_evaluations(self.project, self.user).select_related("snapshot")

    @post(
        body_of(forms.ZeroShotForm),
        EvaluationSerializer,
        detail=False,
        path="zero-shot",
        status=202,
    )
    def zero_shot(self, request: Request, slug: str) -> Response:
        """Score a language model."""
        return self._start(forms.ZeroShotForm)

    @post(body_of(forms.TrainingForm), EvaluationSerializer, detail=False, status=202)
    def baseline(self, request: Request, slug: str) -> Response:
        """Train a baseline, and score it."""
        return self._start(forms.TrainingForm)

    @post(
        body_of(forms.PredictionsForm), EvaluationSerializer, detail=False, status=201, upload=True
    )
    def predictions(self, request: Request, slug: str) -> Response:
        """Score a file of predictions."""
        return self._start(forms.PredictionsForm, 201)


class MissSerializer(serializers.ModelSerializer[Miss]):
    tags: Any = serializers.SlugRelatedField(slug_field="name", many=True, read_only=True)

    class Meta:
        model = Miss
        fields = ("id", "evaluation", "content", "split", "zero_shot", "domain", "category", "tags")


class MissFilter(filters.FilterSet):  # type: ignore[misc]
    evaluation = id_filter("evaluation_id")
    tag = filters.CharFilter("tags__name")

    class Meta:
        model = Miss
        fields = ("split", "zero_shot", "domain", "category")


class Retagging(Body):
    add, remove = (texts(default=list, max_length=50) for _ in range(2))


class TagCountSerializer(serializers.Serializer[Any]):
    tag, misses = serializers.CharField(), serializers.IntegerField()


class Misses(mixins.ListModelMixin, ProjectPart):
    """What evaluated models got wrong."""

    model, serializer_class, filterset_class = Miss, MissSerializer, MissFilter
    admits = staticmethod(reviewed_projects)

    def rows(self) -> QuerySet[Miss]:
        visible = visible_evaluations(self.project, self.user)
        return Miss.objects.filter(evaluation__in=visible).prefetch_related("tags")

    @extend_schema(responses=TagCountSerializer(many=True), filters=True)
    @action(["get"], detail=False, url_path="tag-counts", pagination_class=None)
    def tag_counts(self, request: Request, slug: str) -> Response:
        """How many of them bear each tag."""
        counts = misses.count_tags(self.filter_queryset(self.rows()))
        return Response([{"tag": tag, "misses": count} for tag, count in counts.items()])

    @post(Retagging, MissSerializer)
    def tags(self, request: Request, slug: str, pk: int) -> Response:
        """Add and remove tags."""
        miss, given = self.get_object(), Retagging.read(request)
        misses.retag(miss, given["remove"], given["add"], self.user)
        return self.show(pk)


class TransferSerializer(serializers.ModelSerializer[Transfer]):
    class Meta:
        model = Transfer
        fields = _FIELDS


class Transfers(_Examinations):
    """A baseline trained on each of several datasets, and tested on all."""

    model, serializer_class = Transfer, TransferSerializer

    @extend_schema(request=body_of(forms.TransferForm), responses={202: TransferSerializer})
    def create(self, request: Request, slug: str) -> Response:
        """Start one."""
        return self._start(forms.TransferForm)

    @download("table/<str:suffix>", "suffix", list(FORMATS))
    def table(self, request: Request, slug: str, pk: int, suffix: str) -> HttpResponse:
        """Its result, for a paper."""
        if (result := self.get_object().result) is None:
            raise Http404
        return downloads.table_file(Table.from_json(result), f"{slug}-transfer-{pk}", suffix)
