"""The annotator's page, and the one endpoint that it talks to."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotation import checks, leases, people, texts
from annotation.crowds.catalogue import crowd_of
from annotation.models import Annotator, Campaign, Recruitment, Role, Sitting
from annotation.turns import Turn, leave, take_turn, why_idle
from annotation.votes import Answer
from corpus.models import Project
from corpus.projects import joined_projects, owns, reviewed_projects
from hellaswag.errors import WorkbenchError

PASS_LIFE = timedelta(hours=12)
MAX_COMMENT = 2000
_EXPIRED = "This page has expired. Reload it."
_passes = signing.TimestampSigner(salt="annotation.views.pass")


def make_pass(annotator: Annotator, campaign: Campaign, sitting: Sitting | None = None) -> str:
    """What the page sends in place of a cookie, which a cross-site frame would not get."""
    ids = annotator.pk, campaign.pk, sitting.pk if sitting else 0, campaign.project.epoch
    return _passes.sign(".".join(map(str, ids)))


def read_pass(text: str) -> list[int] | None:
    try:
        return [*map(int, _passes.unsign(text, PASS_LIFE).split("."))]
    except signing.BadSignature:
        return None


def task_page(campaign: Campaign) -> dict[str, Any]:
    examples = checks.keyed(campaign.project, Role.EXAMPLE).filter(retired=False)
    return {"campaign": campaign, "examples": examples, "max_comment": MAX_COMMENT}


@never_cache
def rate(request: HttpRequest, slug: str, campaign_id: int | None = None) -> HttpResponse:
    project = get_object_or_404(joined_projects(request.user), slug=slug)
    assert isinstance(request.user, User)
    campaign = (
        get_object_or_404(project.campaigns, pk=campaign_id, kind=Campaign.Kind.CHOOSE)
        if campaign_id
        else project.campaigns.filter(kind=Campaign.Kind.RATE).first()
    )
    context: dict[str, Any] = {
        "project": project,
        "is_owner": owns(request.user, project),
    }
    try:
        if campaign is None:
            raise WorkbenchError("Validation has not started yet.")
        if campaign_id and reviewed_projects(request.user).filter(pk=project.pk).exists():
            raise WorkbenchError(
                "Owners and reviewers can read the answers, so only annotators measure accuracy."
            )
        context["pass"] = make_pass(people.annotator_for(project, request.user), campaign)
    except WorkbenchError as error:
        return render(request, "annotation/closed.html", context | {"reason": error})
    return render(request, "annotation/rate.html", context | task_page(campaign))


class AnswerSerializer(serializers.Serializer[Any]):
    token = serializers.UUIDField()
    ratings = serializers.ListField(child=serializers.CharField(), max_length=20, required=False)
    best = serializers.IntegerField(required=False, allow_null=True)
    second = serializers.IntegerField(required=False, allow_null=True)
    flag = serializers.CharField(required=False, allow_blank=True)
    comment = serializers.CharField(required=False, allow_blank=True, max_length=MAX_COMMENT)
    skip = serializers.BooleanField(required=False)
    correction = serializers.BooleanField(required=False)


class TurnSerializer(serializers.Serializer[Any]):
    answer = AnswerSerializer(required=False)
    consent = serializers.BooleanField(default=False)
    decline = serializers.BooleanField(default=False)


_TURN = TurnSerializer()  # built once, since copying its fields costs more than a query


class TakeTurn(APIView):
    """Store an answer, if one is sent, and hand out the next task."""

    authentication_classes = ()
    permission_classes = ()

    def top_up(self, project: Project) -> None:
        """Send more items. That is a higher layer's work, so a subclass does it."""
        raise NotImplementedError

    def post(self, request: Request) -> Response:
        if not (ids := read_pass(request.headers.get("Authorization", "").removeprefix("Bearer "))):
            raise PermissionDenied(_EXPIRED)
        try:
            turn = self._take(ids, _TURN.run_validation(request.data))
        except Annotator.DoesNotExist:
            raise PermissionDenied(_EXPIRED) from None
        lease, annotator, sitting = turn.lease, turn.annotator, turn.sitting
        farewell = _farewell(sitting)
        in_quiz = lease and lease.showing.role == Role.QUIZ
        return Response(
            {
                "consented": annotator.consented_at is not None,
                "task": lease and vars(leases.task_for(lease)),
                "quiz": annotator.quiz_answered + 1 if in_quiz else None,
                "feedback": turn.feedback and vars(turn.feedback),
                "idle": None if lease or farewell else why_idle(turn),
                "answered": sitting.answered if sitting else annotator.answered,
                "of": sitting and sitting.recruitment.tasks,
                "exit": farewell,
            }
        )

    def _take(self, ids: list[int], data: dict[str, Any]) -> Turn:
        annotator, campaign, sitting, epoch = ids
        answer = Answer(**data["answer"]) if "answer" in data else None
        turn = take_turn(
            annotator, campaign, answer, consent=data["consent"], sitting_id=sitting, epoch=epoch
        )
        if _has_run_out(turn):
            self.top_up(turn.annotator.project)
            again = take_turn(annotator, campaign, sitting_id=sitting)
            turn = replace(again, feedback=turn.feedback)
        if turn.sitting and turn.sitting.is_live and turn.lease is None:
            recruitment = turn.sitting.recruitment
            # Someone who came for a set number of tasks is never kept waiting.
            impatient = recruitment.tasks or recruitment.state == Recruitment.State.ENDED
            if impatient if turn.annotator.consented_at else data["decline"]:
                return leave(turn)
        return turn


def _farewell(sitting: Sitting | None) -> dict[str, Any] | None:
    if sitting is None or sitting.is_live:
        return None
    if sitting.status not in (Sitting.Status.CLAIMED, Sitting.Status.WORKING):
        return {"message": texts.LAPSED if sitting.status == Sitting.Status.LAPSED else texts.OVER}
    way = crowd_of(sitting.recruitment).exit_for(sitting)
    at_once = sitting.outcome == Sitting.Outcome.FINISHED and not way.fields
    return {"message": texts.FAREWELLS[sitting.outcome], "at_once": at_once} | vars(way)


def _has_run_out(turn: Turn) -> bool:
    annotator, campaign = turn.annotator, turn.campaign
    waits = turn.lease is None and annotator.consented_at and campaign.kind == Campaign.Kind.RATE
    return (
        bool(waits)
        and (turn.sitting is None or turn.sitting.is_live)
        and not leases.barred(annotator, campaign)
    )
