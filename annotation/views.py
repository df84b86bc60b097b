"""The annotator's page, and the one endpoint that it talks to."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.csrf import ensure_csrf_cookie
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotation import leases
from annotation.models import Annotator, Vote
from annotation.votes import Answer, cast_vote
from corpus.models import Project, State
from corpus.projects import joined_projects, owned_projects
from hellaswag.errors import WorkbenchError


@ensure_csrf_cookie
def rate(request: HttpRequest, slug: str) -> HttpResponse:
    project = get_object_or_404(joined_projects(request.user), slug=slug)
    is_owner = owned_projects(request.user).filter(pk=project.pk).exists()
    return render(request, "annotation/rate.html", {"project": project, "is_owner": is_owner})


class AnswerSerializer(serializers.Serializer[Any]):
    token = serializers.UUIDField()
    ratings = serializers.ListField(child=serializers.CharField(), max_length=50)
    best = serializers.IntegerField()
    second = serializers.IntegerField()


class CycleSerializer(serializers.Serializer[Any]):
    answer = AnswerSerializer(required=False)


class NextTask(APIView):
    """Store an answer, if one is sent, and hand out the next task."""

    # Tops up the work. It lives in a higher layer, so the URL configuration supplies it.
    advance: Callable[[Project, bool], object] | None = None

    def post(self, request: Request, slug: str) -> Response:
        project = get_object_or_404(joined_projects(request.user), slug=slug)
        cycle = CycleSerializer(data=request.data)
        if not cycle.is_valid():
            detail = "An answer needs a token, a list of ratings, a best and a second."
            return Response({"detail": detail, "fields": cycle.errors}, status=400)
        assert isinstance(request.user, User)
        decided = False
        try:
            annotator = leases.annotator_for(project, request.user)
            if answer := cycle.validated_data.get("answer"):
                decided = cast_vote(annotator, answer.pop("token"), Answer(**answer)).decided
        except WorkbenchError as error:
            return Response({"detail": str(error)}, status=400)
        lease = leases.next_lease(annotator)
        if self.advance and (decided or lease is None):
            self.advance(project, lease is None)
            lease = lease or leases.next_lease(annotator)
        return Response(
            {
                "task": asdict(leases.task_for(lease)) if lease else None,
                "idle": None if lease else _why_idle(project, annotator),
                "answered": Vote.objects.filter(lease__annotator=annotator).count(),
            }
        )


def _why_idle(project: Project, annotator: Annotator) -> str:
    if leases.available_slots(annotator).exists():
        return "Other people are working on the remaining tasks. One may come free."
    if project.items.filter(state=State.VALIDATING).exists():
        return "You have done all that you can for now. The open items need other people."
    if project.items.filter(state__in=(State.IMPORTED, State.GENERATED)).exists():
        return "The tasks are still being prepared. The first one will appear here by itself."
    return "No tasks are open just now."
