"""What the views of a project's parts share."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import django_filters
from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from corpus.models import Project
from corpus.projects import owned_projects
from dashboard.api.conventions import Json
from dashboard.views.access import user_of

Decorator = Callable[[Any], Any]


class ProjectPart(viewsets.GenericViewSet[Any]):
    """To anyone whom `admits` leaves out, the project does not exist."""

    model: type[Model]
    admits = staticmethod(owned_projects)
    order = "pk"
    lookup_value_converter = "int"

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.project: Project = get_object_or_404(self.admits(self.user), slug=kwargs["slug"])

    @cached_property
    def user(self) -> User:
        return user_of(self.request)

    def rows(self) -> QuerySet[Any]:
        return self.model._default_manager.filter(project=self.project)

    def get_queryset(self) -> QuerySet[Any]:
        is_described = getattr(self, "swagger_fake_view", False)
        return self.model._default_manager.none() if is_described else self.rows()

    def show(self, pk: int, status: int = 200) -> Response:
        """A row as it is now."""
        return Response(self.get_serializer(self.rows().get(pk=pk)).data, status)


def _both(first: Decorator, second: Decorator) -> Decorator:
    return lambda method: first(second(method))


def post(
    body: Any = None,
    reply: Any = None,
    *,
    detail: bool = True,
    path: str | None = None,
    status: int = 200,
    upload: bool = False,
) -> Decorator:
    """An action. Without a `reply`, it answers 204."""
    parsers = [MultiPartParser if upload else Json]
    route = action(["post"], detail, url_path=path, filter_backends=(), parser_classes=parsers)
    return _both(extend_schema(request=body, responses={status if reply else 204: reply}), route)


def file_schema(name: str = "", choices: Sequence[str] = ()) -> Decorator:
    """`name` is the part of the path that picks one of the `choices`."""
    parameters = [OpenApiParameter(name, str, "path", enum=list(choices))] if name else []
    return extend_schema(parameters=parameters, responses={(200, "*/*"): OpenApiTypes.BINARY})


def download(
    path: str, name: str = "", choices: Sequence[str] = (), *, detail: bool = True
) -> Decorator:
    route = action(["get"], detail, url_path=path, filter_backends=(), pagination_class=None)
    return _both(file_schema(name, choices), route)


class EstimateSerializer(serializers.Serializer[Any]):
    """A fraction, with its 95% interval."""

    value, low, high = (serializers.FloatField() for _ in range(3))
    items = serializers.IntegerField()


class FindingSerializer(serializers.Serializer[Any]):
    judge = serializers.CharField()
    filtered, unfiltered = EstimateSerializer(), EstimateSerializer()
    reading = serializers.CharField()


def texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


def id_filter(field: str) -> Any:
    return django_filters.NumberFilter(field, min_value=0, max_value=2**62, decimal_places=0)
