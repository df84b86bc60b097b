"""The annotator's endpoint, joined to the loop and described for the schema."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers

from annotation.views import TakeTurn, TurnSerializer
from corpus.models import Project
from dashboard.api.base import texts
from workflow.loop import advance


class TaskSerializer(serializers.Serializer[Any]):
    token = serializers.UUIDField()
    category, opening = serializers.CharField(), serializers.CharField()
    context = serializers.CharField()  # type: ignore[assignment]
    endings = texts()


class NextTurnSerializer(serializers.Serializer[Any]):
    consented = serializers.BooleanField()
    task = TaskSerializer(allow_null=True)
    answered = serializers.IntegerField()
    of = serializers.IntegerField(allow_null=True, help_text="Tasks in the sitting.")
    quiz = serializers.IntegerField(allow_null=True, help_text="The quiz question's number.")
    idle = serializers.CharField(allow_null=True, help_text="Why there is no task.")
    feedback, exit = (serializers.DictField(allow_null=True) for _ in range(2))


_WITH_A_PASS: Any = [{"pass": []}]


@extend_schema_view(
    post=extend_schema(request=TurnSerializer, responses=NextTurnSerializer, auth=_WITH_A_PASS)
)
class Turn(TakeTurn):
    """Store an answer, and hand out the next task. It takes the pass in the annotator's page."""

    def top_up(self, project: Project) -> None:
        advance(project, someone_idle=True)
