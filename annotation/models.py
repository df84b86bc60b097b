import uuid

from django.conf import settings
from django.db import models
from django.db.models import F, Q

from corpus.models import Ending, Item, Lineup, Project
from hellaswag import verdicts


class Campaign(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="campaigns")
    votes_per_item = models.PositiveSmallIntegerField(default=3)
    max_showings = models.PositiveSmallIntegerField(default=3)
    # Lets one person see a second version of an item, or a second item of a source. Either can
    # give the answer away, so a release records how often it happened.
    allow_repeats = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (
            models.CheckConstraint(
                condition=Q(votes_per_item__gte=1, max_showings__gte=1),
                name="campaign_asks_someone",
            ),
        )

    def __str__(self) -> str:
        return f"campaign {self.pk}"


class Annotator(models.Model):
    """One person in one project, or a simulated one."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="annotators")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    simulated_as = models.CharField(max_length=20, blank=True)  # a simulation.Profile

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("project", "user"), name="one_annotator_each"),
            models.CheckConstraint(
                condition=Q(user=None) | Q(simulated_as=""), name="simulated_is_nobody"
            ),
        )

    def __str__(self) -> str:
        return f"annotator {self.pk}"


class Showing(models.Model):
    """One version of an item in front of people. A replacement starts the next one."""

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="showings")
    item = models.ForeignKey(Item, models.PROTECT, related_name="showings")
    number = models.PositiveSmallIntegerField()
    lineup = models.ForeignKey(Lineup, models.PROTECT, related_name="+")
    endings = models.JSONField()  # Ending ids: the true one, then the wrong ones by rank

    outcome = models.CharField(
        max_length=20, choices=[(o.value, o.value) for o in verdicts.Outcome], blank=True
    )
    agreement = models.FloatField(null=True)
    rating_agreement = models.FloatField(null=True)
    decided_at = models.DateTimeField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("item", "number"), name="showings_are_numbered"),
            models.UniqueConstraint(
                fields=("item",), condition=Q(outcome=""), name="one_open_showing"
            ),
        )

    def __str__(self) -> str:
        return f"showing {self.pk}"


class Slot(models.Model):
    """One wanted vote."""

    showing = models.ForeignKey(Showing, models.PROTECT, related_name="slots")
    # Copied from the showing, so that finding work reads one table.
    project = models.ForeignKey(Project, models.PROTECT, related_name="+", db_index=False)
    source = models.CharField(max_length=200)

    holder = models.ForeignKey(Annotator, models.PROTECT, null=True, related_name="held_slots")
    held_until = models.DateTimeField(null=True)
    vote = models.OneToOneField("Vote", models.PROTECT, null=True, related_name="slot")

    class Meta:
        indexes = (
            models.Index(fields=("project", "id"), condition=Q(vote=None), name="open_slots"),
        )

    def __str__(self) -> str:
        return f"slot {self.pk}"


class Lease(models.Model):
    """The record that one annotator was handed one showing, and in which order."""

    token = models.UUIDField(default=uuid.uuid4, unique=True)
    annotator = models.ForeignKey(Annotator, models.PROTECT, related_name="leases", db_index=False)
    showing = models.ForeignKey(Showing, models.PROTECT, related_name="leases")
    source = models.CharField(max_length=200)
    order = models.JSONField()  # Ending ids, top to bottom
    is_repeat = models.BooleanField(default=False)  # they had seen this source before
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("annotator", "showing"), name="handed_once"),
        )
        indexes = (models.Index(fields=("annotator", "source"), name="sources_seen"),)

    def __str__(self) -> str:
        return f"lease {self.pk}"


class Vote(models.Model):
    """An answer, which is never edited."""

    class Standing(models.TextChoices):
        COUNTED = "counted"
        SURPLUS = "surplus"  # it came after its place was filled

    lease = models.OneToOneField(Lease, models.PROTECT, related_name="vote")
    best = models.ForeignKey(Ending, models.PROTECT, related_name="+", db_index=False)
    second = models.ForeignKey(Ending, models.PROTECT, related_name="+", db_index=False)
    standing = models.CharField(max_length=12, choices=Standing)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (models.CheckConstraint(condition=~Q(best=F("second")), name="picks_differ"),)

    def __str__(self) -> str:
        return f"vote {self.pk}"


class Rating(models.Model):
    vote = models.ForeignKey(Vote, models.PROTECT, related_name="ratings", db_index=False)
    ending = models.ForeignKey(Ending, models.PROTECT, related_name="ratings")
    value = models.CharField(max_length=10, choices=[(r.value, r.value) for r in verdicts.Rating])

    class Meta:
        constraints = (models.UniqueConstraint(fields=("vote", "ending"), name="rated_once"),)

    def __str__(self) -> str:
        return self.value
