"""Campaigns, the people in them, and their votes."""

import uuid
from functools import cached_property

from django.conf import settings
from django.db import models
from django.db.models import F, Q

from annotation import texts
from corpus.models import Item, Lineup, Project
from hellaswag import verdicts
from hellaswag.votes import reliability
from hellaswag.votes.aggregation import Stopping


class Campaign(models.Model):
    class Kind(models.TextChoices):
        RATE = "rate"
        CHOOSE = "choose"  # one of four, to measure human accuracy

    project = models.ForeignKey(Project, models.PROTECT, related_name="campaigns")
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.RATE)
    min_votes = models.PositiveSmallIntegerField(default=Stopping.least)
    max_votes = models.PositiveSmallIntegerField(default=Stopping.most)
    confidence = models.FloatField(default=Stopping.confidence)
    majority = models.BooleanField(default=False)  # count votes alike, instead of weighing them
    max_showings = models.PositiveSmallIntegerField(default=3)
    # Lets one person see a second version of an item, or a second item of a source. Either can
    # give the answer away, so a release records how often it happened.
    allow_repeats = models.BooleanField(default=False)
    quiz_size = models.PositiveSmallIntegerField(default=5)
    check_every = models.PositiveSmallIntegerField(default=10)  # tasks; 0: no checks
    pause_careless = models.BooleanField(default=True)
    consent = models.TextField(blank=True, default=texts.CONSENT)
    instructions = models.TextField(default=texts.RATE)
    created_at = models.DateTimeField(auto_now_add=True)

    # From the last weighing.
    weights = models.JSONField(default=dict)
    crowd_accuracy = models.FloatField(null=True)
    weighed_at = models.DateTimeField(null=True)
    weighed_changes = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = (
            models.CheckConstraint(
                condition=Q(min_votes__gte=1, max_votes__gte=F("min_votes"), max_showings__gte=1),
                name="campaign_asks_someone",
            ),
        )

    def __str__(self) -> str:
        return f"campaign {self.pk}"

    @property
    def stopping(self) -> Stopping:
        return Stopping(self.min_votes, self.max_votes, self.confidence)


class Annotator(models.Model):
    """One person in one project, or a simulated one."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="annotators")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    simulated_as = models.CharField(max_length=20, blank=True)  # a simulation.Profile
    crowd = models.CharField(max_length=10, blank=True)  # a Recruitment.Crowd
    worker = models.CharField(max_length=100, blank=True)  # their id there, until it is erased
    consented_at = models.DateTimeField(null=True)
    consented_to = models.TextField(blank=True)

    quiz_answered = models.PositiveSmallIntegerField(default=0)
    quiz_right = models.PositiveSmallIntegerField(default=0)
    qualified = models.BooleanField(null=True)  # null until the quiz is over
    sums = models.JSONField(default=dict)  # a reliability.Tally
    carelessness = models.FloatField(default=0)
    confusions = models.JSONField(null=True)  # from the last weighing
    trusted = models.BooleanField(default=False)  # an owner overruled the quiz or a flag
    excluded = models.BooleanField(default=False)

    # Where they are in their work.
    campaign = models.ForeignKey(Campaign, models.PROTECT, null=True, related_name="+")
    cursor = models.BigIntegerField(default=0)  # the last slot that they claimed
    current = models.ForeignKey(
        "Lease", models.PROTECT, null=True, related_name="+", db_index=False
    )
    last = models.ForeignKey("Lease", models.PROTECT, null=True, related_name="+", db_index=False)
    handed = models.PositiveIntegerField(default=0)
    next_check = models.PositiveIntegerField(null=True)  # at this count of `handed`
    answered = models.PositiveIntegerField(default=0)
    changes = models.PositiveIntegerField(default=0)  # to their votes; says when to weigh again

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("project", "user"), name="one_annotator_each"),
            models.UniqueConstraint(
                fields=("project", "crowd", "worker"),
                condition=~Q(worker=""),
                name="one_annotator_a_worker",
            ),
            models.CheckConstraint(
                condition=Q(user=None) | Q(simulated_as=""), name="simulated_is_nobody"
            ),
        )

    def __str__(self) -> str:
        if self.crowd:
            return f"worker {self.pk}"  # a pseudonym, since this reaches reviewers and exports
        return self.user.username if self.user else f"simulated {self.simulated_as} {self.pk}"

    @property
    def tally(self) -> reliability.Tally:
        return reliability.Tally(**self.sums)

    @property
    def flagged(self) -> bool:
        answers = self.sums.get("answers", 0)
        return not self.trusted and reliability.is_flagged(answers, self.carelessness)

    @property
    def failed_quiz(self) -> bool:
        return self.qualified is False and not self.trusted


class Role(models.TextChoices):
    REAL = "real"
    EXAMPLE = "example"
    QUIZ = "quiz"
    CHECK = "check"


class Showing(models.Model):
    """One version of an item in front of people. A replacement starts the next one.

    Examples, quiz questions and checks are showings of no item, so no release can hold them.
    """

    class Review(models.TextChoices):
        FLAGGED = "flagged"
        DISPUTED = "disputed"
        COMMENTED = "commented"
        AUDITED = "audited"

    project = models.ForeignKey(Project, models.PROTECT, related_name="showings", db_index=False)
    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="showings")
    role = models.CharField(max_length=10, choices=Role, default=Role.REAL)
    source = models.CharField(max_length=200)
    # Category, context, opening and endings, as people see them. Endings go by rank: the true one
    # is first.
    content = models.JSONField()
    explanation = models.TextField(blank=True)
    retired = models.BooleanField(default=False)

    item = models.ForeignKey(
        Item, models.PROTECT, null=True, related_name="showings", db_index=False
    )
    number = models.PositiveSmallIntegerField(default=1)
    edition = models.PositiveSmallIntegerField(default=0)  # no rating carries over an edit
    lineup = models.ForeignKey(Lineup, models.PROTECT, null=True, related_name="+", db_index=False)
    wrong = models.JSONField(default=list)  # the lineup's, copied so that a vote reads one table
    wanted = models.PositiveSmallIntegerField(default=0)  # its placed votes and its open slots

    outcome = models.CharField(
        max_length=20, choices=[(o.value, o.value) for o in verdicts.Outcome], blank=True
    )
    agreement = models.FloatField(null=True)
    confidence = models.FloatField(null=True)
    decided_at = models.DateTimeField(null=True)
    review = models.CharField(max_length=10, choices=Review, blank=True)  # why it is in the queue
    overruled = models.BooleanField(default=False)  # a person decided it, and votes no longer can

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("item", "number"), name="showings_are_numbered"),
            models.UniqueConstraint(
                fields=("item",), condition=Q(outcome=""), name="one_open_showing"
            ),
            models.CheckConstraint(
                condition=Q(role=Role.REAL) | Q(item=None), name="only_real_showings_have_items"
            ),
        )
        indexes = (
            models.Index(fields=("project", "role"), name="showings_by_role"),
            models.Index(fields=("project",), condition=~Q(review=""), name="review_queue"),
        )

    def __str__(self) -> str:
        return f"showing {self.pk}"

    @property
    def endings(self) -> list[str]:
        return list(self.content["endings"])


class Slot(models.Model):
    """One wanted vote. The vote that fills it deletes it."""

    showing = models.ForeignKey(Showing, models.PROTECT, related_name="slots")
    # Copied from the showing, so that finding work reads one table.
    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="slots", db_index=False)
    source = models.CharField(max_length=200)

    holder = models.ForeignKey(
        Annotator, models.PROTECT, null=True, related_name="+", db_index=False
    )
    held_until = models.DateTimeField(null=True)

    class Meta:
        indexes = (models.Index(fields=("campaign", "id"), name="slots_in_order"),)

    def __str__(self) -> str:
        return f"slot {self.pk}"


class Lease(models.Model):
    """The record that one annotator was handed one showing, and in which order."""

    token = models.UUIDField(default=uuid.uuid4, unique=True)
    annotator = models.ForeignKey(Annotator, models.PROTECT, related_name="leases", db_index=False)
    showing = models.ForeignKey(Showing, models.PROTECT, related_name="leases")
    # A check belongs to one campaign, and is handed out in all of them.
    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="leases", db_index=False)
    source = models.CharField(max_length=200)
    order = models.JSONField()  # ranks, top to bottom
    is_repeat = models.BooleanField(default=False)  # they had seen this source before
    skipped = models.BooleanField(default=False)  # or they have since been shown the answer
    comment = models.TextField(blank=True)  # given with a skip
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("annotator", "showing"), name="handed_once"),
        )
        indexes = (models.Index(fields=("annotator", "source"), name="sources_seen"),)

    def __str__(self) -> str:
        return f"lease {self.pk}"

    @cached_property
    def endings(self) -> list[str]:
        return [self.showing.content["endings"][rank] for rank in self.order]


class Flag(models.TextChoices):
    BROKEN_CONTEXT = "broken_context", "The context is broken"
    NOTHING_FITS = "nothing_fits", "No ending fits"


class Standing(models.TextChoices):
    COUNTED = "counted"
    PROVISIONAL = "provisional"  # it holds a place until the platform confirms its sitting
    VOID = "void"  # its sitting was never confirmed, or was refused pay
    SURPLUS = "surplus"  # it came after its place was filled
    SUPERSEDED = "superseded"  # by its annotator's correction
    EXCLUDED = "excluded"  # it would count, but for its annotator's exclusion


PLACED = (Standing.COUNTED, Standing.PROVISIONAL)  # what a showing's cap applies to


class Vote(models.Model):
    """An answer, of which only the standing ever changes. Endings go by rank."""

    lease = models.ForeignKey(Lease, models.PROTECT, related_name="votes", db_index=False)
    # Copied from the lease.
    showing = models.ForeignKey(Showing, models.PROTECT, related_name="votes")
    annotator = models.ForeignKey(Annotator, models.PROTECT, related_name="votes")
    sitting = models.ForeignKey("Sitting", models.PROTECT, null=True, related_name="votes")

    ratings = models.CharField(max_length=20, blank=True)  # verdicts.LETTERS, one for each ending
    best = models.PositiveSmallIntegerField(null=True)
    second = models.PositiveSmallIntegerField(null=True)
    flag = models.CharField(max_length=20, choices=Flag, blank=True)
    comment = models.TextField(blank=True)
    seconds = models.FloatField()
    standing = models.CharField(max_length=12, choices=Standing)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (
            models.CheckConstraint(
                condition=Q(second=None) | ~Q(best=F("second")), name="picks_differ"
            ),
            models.CheckConstraint(
                condition=Q(flag="", best__isnull=False) | (~Q(flag="") & Q(best=None)),
                name="a_pick_or_a_flag",
            ),
            models.UniqueConstraint(
                fields=("lease",), condition=~Q(standing="superseded"), name="one_vote_a_lease"
            ),
        )

    def __str__(self) -> str:
        return f"vote {self.pk}"


class Agreement(models.Model):
    """Agreement on ratings, as of the last weighing. Everything that shows it reads it here."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="agreements")
    round = models.PositiveSmallIntegerField()  # items' first showings, second ones...; 0: all
    units = models.PositiveIntegerField()
    pairwise = models.FloatField()
    alpha = models.FloatField(null=True)
    alpha_low = models.FloatField(null=True)
    alpha_high = models.FloatField(null=True)
    kappa = models.FloatField(null=True)

    class Meta:
        ordering = ("round",)
        constraints = (
            models.UniqueConstraint(fields=("campaign", "round"), name="one_agreement_a_round"),
        )

    def __str__(self) -> str:
        return f"agreement in round {self.round}"


class Action(models.Model):
    """Who did what to an item, an annotator or a recruitment. Append-only."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="actions")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    verb = models.CharField(max_length=20)
    item = models.ForeignKey(Item, models.PROTECT, null=True, related_name="actions")
    annotator = models.ForeignKey(Annotator, models.PROTECT, null=True, related_name="actions")
    recruitment = models.ForeignKey(
        "Recruitment", models.PROTECT, null=True, related_name="actions"
    )
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.user} {self.verb}"
