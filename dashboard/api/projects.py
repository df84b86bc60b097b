"""Projects, and who belongs to them."""

from typing import Any

from django.db.models import QuerySet
from django_filters import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.models import Action
from corpus.models import ABOUT, Member, Project
from corpus.projects import create_project, joined_projects, owned_projects, owns, reviewed_projects
from dashboard.accounts import add_member, remove_member
from dashboard.api.base import (
    EstimateSerializer,
    FindingSerializer,
    ProjectPart,
    id_filter,
)
from dashboard.api.bodies import Body, bind, body_of, filled
from dashboard.forms import AboutForm, MemberForm
from dashboard.models import Token
from dashboard.views.access import require_admin
from workflow.counts import recent_counts
from workflow.status import project_status


class ProjectSerializer(serializers.ModelSerializer[Project]):
    homepage = serializers.CharField()

    class Meta:
        model = Project
        fields = ("slug", "name", *ABOUT, "simulated", "created_at")


class NewProject(Body):
    name = serializers.CharField(max_length=60)
    seed = serializers.IntegerField(min_value=0, max_value=2**31 - 1, default=0)


class HumanAccuracySerializer(serializers.Serializer[Any]):
    version, items, finished, excluded_votes = (serializers.IntegerField() for _ in range(4))
    simulated = serializers.BooleanField()
    one_person, majority = (EstimateSerializer(allow_null=True) for _ in range(2))


class StatusSerializer(serializers.Serializer[Any]):
    project = serializers.CharField()
    simulated = serializers.BooleanField()
    counted_at = serializers.DateTimeField(allow_null=True, help_text="Null: just now.")
    items = serializers.IntegerField()
    states, reasons = (serializers.DictField(child=serializers.IntegerField()) for _ in range(2))
    rounds, retrainings = (serializers.ListField(child=serializers.DictField()) for _ in range(2))
    judges = FindingSerializer(many=True)
    validation = serializers.DictField()
    human_accuracy = HumanAccuracySerializer(many=True)


class Projects(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[Project]):
    """The projects that you belong to."""

    serializer_class = ProjectSerializer
    lookup_field, order = "slug", "pk"
    filterset_fields = ("simulated",)

    def get_queryset(self) -> QuerySet[Project]:
        admitted = joined_projects if self.action in ("list", "retrieve") else owned_projects
        return admitted(self.request.user)

    @extend_schema(request=NewProject)
    def create(self, request: Request) -> Response:
        """Create an empty project. For admins."""
        require_admin(request)
        return Response(ProjectSerializer(create_project(**NewProject.read(request))).data, 201)

    @extend_schema(request=body_of(AboutForm))
    def partial_update(self, request: Request, slug: str) -> Response:
        """Change what the next release's card says of the project."""
        project = self.get_object()
        given = {name: getattr(project, name) for name in ABOUT} | body_of(AboutForm).read(request)
        return Response(ProjectSerializer(bind(AboutForm, given, instance=project).save()).data)

    @extend_schema(responses=StatusSerializer)
    @action(["get"], detail=True)
    def status(self, request: Request, slug: str) -> Response:
        """The figures of the overview."""
        project = self.get_object()
        counts = recent_counts(project)
        found = project_status(project, counts).to_json() | {"counted_at": counts.counted_at}
        return Response(StatusSerializer(found).data)


class MemberSerializer(serializers.ModelSerializer[Member]):
    username = serializers.CharField(source="user.username")

    class Meta:
        model = Member
        fields = ("id", "username", "role")


class InvitationSerializer(serializers.Serializer[Any]):
    member = MemberSerializer()
    link = serializers.CharField(allow_null=True, help_text="Where a new user sets a password.")


class Members(mixins.ListModelMixin, ProjectPart):
    """People with an account, and their roles."""

    model, serializer_class = Member, MemberSerializer
    filterset_fields = ("role",)

    def rows(self) -> QuerySet[Member]:
        return self.project.members.select_related("user")

    @extend_schema(request=body_of(MemberForm), responses={201: InvitationSerializer})
    def create(self, request: Request, slug: str) -> Response:
        """Add a member or change their role, with a new account if they have none."""
        given = filled(MemberForm, request).cleaned_data
        member, path = add_member(self.project, **given, by=self.user)
        link = path and request.build_absolute_uri(path)
        return Response(InvitationSerializer({"member": member, "link": link}).data, 201)

    def destroy(self, request: Request, slug: str, pk: int) -> Response:
        """Remove a member. Their votes stay."""
        remove_member(self.get_object(), self.user)
        return Response(status=204)


class ActionSerializer(serializers.ModelSerializer[Action]):
    user = serializers.CharField(source="user.username")
    item = serializers.IntegerField(source="item.number", allow_null=True)
    crowd = serializers.IntegerField(source="recruitment_id", allow_null=True)

    class Meta:
        model = Action
        fields = ("id", "user", "verb", "item", "annotator", "crowd", "note", "created_at")


class ActionFilter(FilterSet):  # type: ignore[misc]
    item, crowd = id_filter("item__number"), id_filter("recruitment_id")
    annotator = id_filter("annotator_id")


class Actions(mixins.ListModelMixin, ProjectPart):
    """The record of who did what to an item, an annotator or a crowd. Reviewers see items'."""

    model, serializer_class, filterset_class = Action, ActionSerializer, ActionFilter
    admits = staticmethod(reviewed_projects)

    def rows(self) -> QuerySet[Action]:
        found = self.project.actions.select_related("user", "item")
        return found if owns(self.user, self.project) else found.exclude(item=None)


class TokenSerializer(serializers.ModelSerializer[Token]):
    class Meta:
        model = Token
        fields = ("id", "name", "created_at", "used_on")


class Tokens(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet[Token]):
    """Your tokens. Deleting one revokes it. No token can make another."""

    serializer_class = TokenSerializer
    lookup_value_converter, order = "int", "pk"

    def get_queryset(self) -> QuerySet[Token]:
        return Token.objects.filter(user=self.request.user.pk or 0)
