"""People from outside, and what they are paid. Money is in minor units: cents or pence."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models.rating import Annotator, Campaign, Standing


class Recruitment(models.Model):
    """One crowd's work on one campaign, on terms that never change, except for the budget."""

    class Crowd(models.TextChoices):
        PROLIFIC = "prolific"
        MTURK = "mturk", "MTurk"
        LINK = "link", "Participant link"
        TEAM = "team", "Invitation link"

    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"  # nobody new is taken on
        CLOSING = "closing"  # the same for good, with work or payments still open
        ENDED = "ended"

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="recruitments")
    crowd = models.CharField(max_length=10, choices=Crowd)
    key = models.UUIDField(default=uuid.uuid4, unique=True)  # in the address that workers open
    title = models.CharField(max_length=128)
    description = models.TextField(blank=True)
    tasks = models.PositiveSmallIntegerField(null=True)  # in a sitting; null: no end
    options = models.JSONField(default=dict)  # the crowd's own

    # These are zero where the product pays nobody.
    minutes = models.PositiveSmallIntegerField(default=0)  # that a sitting should take
    currency = models.CharField(max_length=3, blank=True)
    reward = models.PositiveIntegerField(default=0)  # for a sitting
    fee = models.PositiveIntegerField(default=0)  # the platform's, on one reward
    budget = models.PositiveBigIntegerField(default=0)
    at_once = models.PositiveSmallIntegerField(default=0)  # the most places on offer or in work
    review_hours = models.PositiveSmallIntegerField(default=0)  # before a sitting is paid unasked
    endpoint = models.CharField(max_length=200, blank=True)  # where its ids mean something
    gate = models.CharField(max_length=100, blank=True)  # the qualification that keeps people out
    kept_out = models.ManyToManyField(Annotator, related_name="+")

    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    notice = models.TextField(blank=True)  # why it paused by itself
    problem = models.TextField(blank=True)  # of the last reconciliation
    due_at = models.DateTimeField(default=timezone.now)  # of the next one
    reconciled_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (
            # Two would each hire for the same open votes.
            models.UniqueConstraint(
                fields=("campaign",),
                condition=Q(state="running", reward__gt=0),
                name="one_paid_crowd_at_a_time",
            ),
        )

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return f"{self.campaign.project.get_absolute_url()}crowds/{self.pk}/"

    @property
    def path(self) -> str:
        return f"/work/{self.key.hex}/"

    @property
    def address(self) -> str:
        return f"{settings.PUBLIC_URL}{self.path}"

    @property
    def pays(self) -> bool:
        return self.reward > 0

    @property
    def place_cost(self) -> int:
        return self.reward + self.fee


class Posting(models.Model):
    """A HIT or a study. What is wanted of it is stored first, and the platform told afterwards."""

    recruitment = models.ForeignKey(Recruitment, models.PROTECT, related_name="postings")
    token = models.UUIDField(default=uuid.uuid4, unique=True)  # finds it after a lost reply
    remote_id = models.CharField(max_length=100, blank=True)
    places = models.PositiveIntegerField(default=0)
    is_open = models.BooleanField(default=True)

    # As the platform last reported them.
    seen_places = models.PositiveIntegerField(default=0)
    seen_open = models.BooleanField(default=False)
    free = models.PositiveIntegerField(default=0)
    working = models.PositiveIntegerField(default=0)
    payable = models.PositiveIntegerField(default=0)  # submitted or approved

    held = models.PositiveIntegerField(default=0)  # places that the budget is set aside for
    called_at = models.DateTimeField(null=True)  # the last call that may have changed it
    dormant = models.BooleanField(default=False)  # it cannot change by itself, and is not polled

    def __str__(self) -> str:
        return f"posting {self.pk}"

    @property
    def aligned(self) -> bool:
        agrees = (self.places, self.is_open) == (self.seen_places, self.seen_open)
        return agrees and bool(self.remote_id)

    @property
    def exposure(self) -> int:
        """The most sittings that it can come to cost, as things stand."""
        on_offer = self.free if self.is_open or self.seen_open else 0
        return self.payable + self.working + on_offer + max(0, self.places - self.seen_places)


class Sitting(models.Model):
    """One person's visit: an assignment, a submission, or a link that was opened."""

    class Status(models.TextChoices):
        """What the platform says. A link's sittings are all `working`."""

        CLAIMED = "claimed", "Unconfirmed"
        LAPSED = "lapsed", "Never confirmed"  # returned, abandoned or forged: MTurk lists none
        WORKING = "working"
        RETURNED = "returned", "Returned or timed out"
        SUBMITTED = "submitted"
        APPROVED = "approved"
        REJECTED = "rejected"

    class Outcome(models.TextChoices):
        """How it ended here."""

        FINISHED = "finished"
        NO_WORK = "no_work", "No work left"
        SCREENED_OUT = "screened_out", "Screened out"
        NO_CONSENT = "no_consent", "No consent"
        TURNED_AWAY = "turned_away", "Turned away"

    class Objection(models.TextChoices):
        REJECT = "reject"
        RETURN = "return"

    EARNING = (Outcome.FINISHED, Outcome.NO_WORK, Outcome.SCREENED_OUT)

    recruitment = models.ForeignKey(
        Recruitment, models.PROTECT, related_name="sittings", db_index=False
    )
    posting = models.ForeignKey(Posting, models.PROTECT, null=True, related_name="sittings")
    annotator = models.ForeignKey(Annotator, models.PROTECT, related_name="sittings")
    remote_id = models.CharField(max_length=100, blank=True)
    # Of the posting, the id and the worker. It knows the sitting again once those are erased.
    digest = models.CharField(max_length=64)
    submit_to = models.CharField(max_length=200, blank=True)  # one of the allowed origins

    status = models.CharField(max_length=10, choices=Status)
    outcome = models.CharField(max_length=12, choices=Outcome, blank=True)
    answered = models.PositiveIntegerField(default=0)  # quiz questions and checks too
    started_at = models.DateTimeField(default=timezone.now)
    seconds = models.FloatField(null=True)  # the platform's figure, where it judges pay by one

    # A person's decision not to pay.
    objection = models.CharField(max_length=10, choices=Objection, blank=True)
    reason = models.TextField(blank=True)
    category = models.CharField(max_length=30, blank=True)
    objection_sent = models.BooleanField(default=False)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("recruitment", "digest"), name="one_sitting_a_visit"),
        )

    def __str__(self) -> str:
        return f"sitting {self.pk}"

    @property
    def standing(self) -> Standing:
        """Of its votes. They count once the platform vouches for them, unless pay is refused."""
        if self.status == self.Status.CLAIMED:
            return Standing.PROVISIONAL
        unpaid = self.status in (self.Status.LAPSED, self.Status.REJECTED)
        withdrawn = self.status == self.Status.RETURNED and self.objection
        return Standing.VOID if unpaid or withdrawn else Standing.COUNTED

    @property
    def is_live(self) -> bool:
        return not self.outcome and self.status in (self.Status.CLAIMED, self.Status.WORKING)


class Payment(models.Model):
    class Kind(models.TextChoices):
        REWARD = "reward"  # paid by approving; the others are sent as bonuses
        PARTIAL = "partial", "Part of a sitting"
        TOP_UP = "top_up", "Top-up"
        BONUS = "bonus"

    class State(models.TextChoices):
        HELD = "held", "Held back"  # for a person's decision, or by one
        DUE = "due"
        SENDING = "sending"  # stored before the call is made
        UNKNOWN = "unknown"
        PAID = "paid"
        CANCELLED = "cancelled"

    UNSENT = (State.HELD, State.DUE)
    IN_DOUBT = (State.SENDING, State.UNKNOWN)
    OPEN = (*UNSENT, *IN_DOUBT)

    sitting = models.ForeignKey(Sitting, models.PROTECT, related_name="payments")
    kind = models.CharField(max_length=10, choices=Kind)
    token = models.UUIDField(default=uuid.uuid4, unique=True)  # the same in every attempt
    amount = models.PositiveIntegerField()
    fee = models.PositiveIntegerField()
    reason = models.TextField(blank=True)  # that the worker reads

    state = models.CharField(max_length=10, choices=State)
    due_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)  # of the last attempt that may have paid
    # Bonuses of this size that the worker had before, where a platform lists only their sizes.
    earlier = models.PositiveSmallIntegerField(default=0)
    problem = models.TextField(blank=True)
    paid_at = models.DateTimeField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=("sitting", "kind"),
                condition=Q(kind__in=("reward", "partial")),
                name="work_is_paid_once",
            ),
            models.CheckConstraint(condition=Q(amount__gt=0), name="payments_are_positive"),
        )

    def __str__(self) -> str:
        return f"payment {self.pk}"

    @property
    def is_bonus(self) -> bool:
        return self.kind != self.Kind.REWARD


class WebhookEvent(models.Model):
    """An event that has been received, kept for as long as the platform may repeat it."""

    id = models.CharField(max_length=100, primary_key=True)
    received_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return self.id
