"""Launching and steering crowds. Money is in cents or pence."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.crowds import budgets, decisions, postings, recruitments
from annotation.crowds.reconciling import hasten
from annotation.models import Recruitment
from dashboard import downloads
from dashboard.api.base import (
    Decorator,
    ProjectPart,
    download,
    post,
)
from dashboard.api.bodies import Body, bind, body_of, field_like, filled
from dashboard.crowd_forms import FORMS, PaidForm, budget_field
from dashboard.views.access import require_admin
from hellaswag.errors import WorkbenchError


class CrowdSerializer(serializers.ModelSerializer[Recruitment]):
    address = serializers.SerializerMethodField()

    class Meta:
        model = Recruitment
        fields = (
            *("id", "crowd", "campaign", "title", "state", "address", "tasks", "minutes"),
            *("currency", "reward", "fee", "budget", "notice", "problem", "created_at"),
        )

    def get_address(self, crowd: Recruitment) -> str:
        """That workers open."""
        return str(self.context["request"].build_absolute_uri(crowd.address))


class SpendingSerializer(serializers.Serializer[Any]):
    """With fees, except the wage and the top-up."""

    budget, paid, owed, open_work, left = (serializers.IntegerField() for _ in range(5))
    hourly_wage = serializers.IntegerField(allow_null=True)
    top_up = serializers.IntegerField(help_text="That would bring everyone to the minimum wage.")
    hiring = serializers.CharField()


class QuoteSerializer(serializers.Serializer[Any]):
    currency = serializers.CharField(source="quote.recruitment.currency")
    fee = serializers.IntegerField(source="quote.recruitment.fee")
    votes, sittings, cost, hourly, minimum, balance = (
        serializers.IntegerField(source=f"quote.{name}")
        for name in ("votes", "sittings", "cost", "hourly", "minimum", "balance")
    )
    confirm = serializers.CharField(help_text="Send this with the same terms, to launch.")


class Budget(Body):
    budget = field_like(budget_field())


class TopUp(Body):
    top_up = serializers.IntegerField(help_text="As `spending` gave it.")


def _confirmed(crowd: str) -> type[Body]:
    terms = body_of(FORMS[crowd])
    return type(f"Confirmed{terms.__name__}", (terms,), {"confirm": serializers.CharField()})


_LAUNCHES = {c: _confirmed(c) if issubclass(f, PaidForm) else body_of(f) for c, f in FORMS.items()}


def _launches(crowd: str) -> Decorator:
    return post(_LAUNCHES[crowd], CrowdSerializer, detail=False, status=201)


def _quotes(crowd: str) -> Decorator:
    return post(body_of(FORMS[crowd]), QuoteSerializer, detail=False, path=f"{crowd}/quote")


class Crowds(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectPart):
    """People from outside. Only an admin spends, and an owner can stop the spending."""

    model, serializer_class = Recruitment, CrowdSerializer
    filterset_fields = ("crowd", "state")

    def rows(self) -> QuerySet[Recruitment]:
        return recruitments.of_project(self.project)

    def _quote(self, crowd: str) -> Response:
        require_admin(self.request)
        form = filled(FORMS[crowd], self.request, project=self.project)
        assert isinstance(form, PaidForm)
        quote, seal = form.priced(crowd)
        return Response(QuoteSerializer({"quote": quote, "confirm": seal}).data)

    def _launch(self, crowd: str) -> Response:
        if issubclass(FORMS[crowd], PaidForm):
            require_admin(self.request)
        given = _LAUNCHES[crowd].read(self.request)
        form = bind(FORMS[crowd], given, project=self.project)
        offer = form.to_recruitment(crowd)
        if isinstance(form, PaidForm):
            quote, seal = form.priced(crowd)
            if given["confirm"] != seal:
                raise WorkbenchError("The terms or the fee are not as quoted. Ask for a new quote.")
            offer = quote.recruitment
        return self.show(recruitments.launch(offer, self.user).pk, 201)

    def _paid(self) -> Recruitment:
        require_admin(self.request)
        return get_object_or_404(self.rows(), pk=self.kwargs["pk"], reward__gt=0)

    @_quotes("prolific")
    def quote_prolific(self, request: Request, slug: str) -> Response:
        """What a study on Prolific would cost. Nothing is spent."""
        return self._quote("prolific")

    @_launches("prolific")
    def prolific(self, request: Request, slug: str) -> Response:
        """Launch on Prolific, as quoted."""
        return self._launch("prolific")

    @_quotes("mturk")
    def quote_mturk(self, request: Request, slug: str) -> Response:
        """What HITs on a service compatible with MTurk would cost. Nothing is spent."""
        return self._quote("mturk")

    @_launches("mturk")
    def mturk(self, request: Request, slug: str) -> Response:
        """Launch there, as quoted."""
        return self._launch("mturk")

    @_launches("team")
    def team(self, request: Request, slug: str) -> Response:
        """Make an invitation link."""
        return self._launch("team")

    @_launches("link")
    def link(self, request: Request, slug: str) -> Response:
        """Make a participant link."""
        return self._launch("link")

    @extend_schema(responses=SpendingSerializer)
    @action(["get"], detail=True, filter_backends=())
    def spending(self, request: Request, slug: str, pk: int) -> Response:
        """Where its money stands."""
        crowd = self.get_object()
        spending, wage = budgets.spending(crowd), budgets.wage(crowd)
        found = vars(spending) | {"open_work": spending.open_work, "left": spending.left}
        found |= {"hourly_wage": wage and wage.hourly, "top_up": wage.top_up if wage else 0}
        found["hiring"] = postings.describe_hiring(crowd) if crowd.pays else ""
        return Response(SpendingSerializer(found).data)

    @post(reply=CrowdSerializer)
    def pause(self, request: Request, slug: str, pk: int) -> Response:
        """Take nobody new on. Those at work finish, and are paid."""
        recruitments.set_running(self.get_object(), False, self.user)
        return self.show(pk)

    @post(reply=CrowdSerializer)
    def resume(self, request: Request, slug: str, pk: int) -> Response:
        """Take people on again."""
        crowd = self.get_object()
        recruitments.set_running(self._paid() if crowd.pays else crowd, True, self.user)
        return self.show(pk)

    @post(reply=CrowdSerializer)
    def end(self, request: Request, slug: str, pk: int) -> Response:
        """End it for good, once everyone is paid."""
        recruitments.end(self.get_object(), self.user)
        return self.show(pk)

    @post()
    def reconcile(self, request: Request, slug: str, pk: int) -> Response:
        """Have the platform checked at once."""
        hasten(self.get_object())
        return Response(status=204)

    @post(Budget, CrowdSerializer)
    def budget(self, request: Request, slug: str, pk: int) -> Response:
        """Set its budget."""
        recruitments.set_budget(self._paid(), Budget.read(request)["budget"], self.user)
        return self.show(pk)

    @post(TopUp, path="top-up")
    def top_up(self, request: Request, slug: str, pk: int) -> Response:
        """Bring the finished sittings up to the minimum wage."""
        decisions.top_up(self._paid(), TopUp.read(request)["top_up"], self.user)
        return Response(status=204)

    @download("ledger")
    def ledger(self, request: Request, slug: str, pk: int) -> HttpResponse:
        """Its sittings and payments, as CSV."""
        return downloads.ledger_file(self.get_object())
