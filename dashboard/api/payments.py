"""Sittings, and decisions on their pay. Money is in cents or pence."""

import django_filters as filters
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.crowds import decisions
from annotation.models import Payment, Sitting
from dashboard.api.base import ProjectPart, id_filter, post
from dashboard.api.bodies import Body, field_like
from dashboard.crowd_forms import reward_field
from dashboard.views.access import require_admin


class PaymentSerializer(serializers.ModelSerializer[Payment]):
    needs_a_person = serializers.SerializerMethodField()

    class Meta:
        model = Payment
        fields = (
            *("id", "sitting", "kind", "state", "amount", "fee", "reason", "problem"),
            *("needs_a_person", "due_at", "paid_at"),
        )

    def get_needs_a_person(self, payment: Payment) -> bool:
        """Only the platform's own records can tell what became of it."""
        return decisions.needs_a_person(payment)


class SittingSerializer(serializers.ModelSerializer[Sitting]):
    crowd = serializers.IntegerField(source="recruitment_id")
    payments = PaymentSerializer(many=True)

    class Meta:
        model = Sitting
        fields = (
            *("id", "crowd", "annotator", "remote_id", "status", "outcome", "answered"),
            *("started_at", "seconds", "objection", "reason", "payments"),
        )


class SittingFilter(filters.FilterSet):  # type: ignore[misc]
    crowd = id_filter("recruitment_id")
    annotator = id_filter("annotator_id")

    class Meta:
        model = Sitting
        fields = ("status", "outcome")


class Refusal(Body):
    objection = serializers.ChoiceField(Sitting.Objection.values)
    reason = serializers.CharField(help_text="The worker reads it.")
    category = serializers.CharField(default="", max_length=30, help_text="Prolific's.")


class Bonus(Body):
    amount = field_like(reward_field())
    reason = serializers.CharField(help_text="The worker reads it.")
    token = serializers.UUIDField(help_text="Random. The same token pays nothing more.")


class Sittings(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectPart):
    """A sitting is one person's visit from a crowd. Only an admin decides on pay."""

    model, serializer_class, filterset_class = Sitting, SittingSerializer, SittingFilter

    def rows(self) -> QuerySet[Sitting]:
        found = Sitting.objects.filter(annotator__project=self.project)
        return found.select_related("recruitment").prefetch_related("payments")

    def _paid(self) -> Sitting:
        require_admin(self.request)
        return get_object_or_404(self.rows(), pk=self.kwargs["pk"], recruitment__reward__gt=0)

    @post(reply=SittingSerializer)
    def pay(self, request: Request, slug: str, pk: int) -> Response:
        """Pay what is waiting, now."""
        decisions.pay_now(self._paid(), self.user)
        return self.show(pk)

    @post(Refusal, SittingSerializer)
    def refuse(self, request: Request, slug: str, pk: int) -> Response:
        """Reject the work, or ask for its return. Its votes then no longer count."""
        decisions.object_to(self._paid(), by=self.user, **Refusal.read(request))
        return self.show(pk)

    @post(Bonus, SittingSerializer)
    def bonus(self, request: Request, slug: str, pk: int) -> Response:
        """Give a bonus."""
        decisions.give_bonus(self._paid(), by=self.user, **Bonus.read(request))
        return self.show(pk)


class Resolution(Body):
    was_paid = serializers.BooleanField(help_text="If not, it is sent again.")


class Payments(mixins.ListModelMixin, ProjectPart):
    """Rewards and bonuses."""

    model, serializer_class = Payment, PaymentSerializer
    filterset_fields = ("kind", "state")

    def rows(self) -> QuerySet[Payment]:
        found = Payment.objects.filter(sitting__annotator__project=self.project)
        return found.select_related("sitting__recruitment")

    @post(reply=PaymentSerializer)
    def cancel(self, request: Request, slug: str, pk: int) -> Response:
        """Cancel a bonus that has not been sent. For admins."""
        require_admin(request)
        decisions.cancel_bonus(self.get_object(), self.user)
        return self.show(pk)

    @post(Resolution, PaymentSerializer)
    def resolve(self, request: Request, slug: str, pk: int) -> Response:
        """Say what the platform's records show of one that needs a person. For admins."""
        require_admin(request)
        decisions.resolve(self.get_object(), by=self.user, **Resolution.read(request))
        return self.show(pk)
