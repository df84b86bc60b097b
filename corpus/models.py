import json
import zlib
from collections.abc import Sequence
from functools import cached_property

from django.conf import settings
from django.db import models
from django.db.models import Q

from hellaswag import splits
from hellaswag.screening import Prompt
from hellaswag.verdicts import Verdict

ABOUT = ("description", "sources", "licence", "authors", "homepage")  # for the card of a release
_AS_WRITTEN = json.JSONEncoder(ensure_ascii=False)


class Project(models.Model):
    slug = models.SlugField(max_length=60, unique=True, allow_unicode=True)
    name = models.CharField(max_length=100)
    description = models.TextField(blank=True)
    sources = models.TextField(blank=True, help_text="Where the text is from, and who made it.")
    licence = models.CharField(max_length=200, blank=True, help_text="Such as cc-by-4.0.")
    authors = models.CharField(max_length=500, blank=True)
    homepage = models.URLField(blank=True)
    seed = models.PositiveIntegerField(default=0)
    simulated = models.BooleanField(default=False)  # never reset
    created_at = models.DateTimeField(auto_now_add=True)
    restored_at = models.DateTimeField(null=True)  # from a backup, which lacked whatever came later

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/projects/{self.slug}/"

    @property
    def epoch(self) -> int:
        """Ids are unique only within one, since a restore hands the latest out again."""
        return int(self.restored_at.timestamp()) if self.restored_at else 0

    @property
    def scope(self) -> str:
        """What marks this project's jobs."""
        return f"project:{self.pk}"


class Member(models.Model):
    class Role(models.TextChoices):
        OWNER = "owner"
        REVIEWER = "reviewer"
        ANNOTATOR = "annotator"

    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("project", "user"), name="one_role_each"),)

    def __str__(self) -> str:
        return f"{self.user} in {self.project}"


class Split(models.TextChoices):
    TRAIN = splits.TRAIN
    VALIDATION = splits.VALIDATION
    TEST = splits.TEST


class State(models.TextChoices):
    IMPORTED = "imported"
    GENERATED = "generated"
    FILTERED = "filtered"
    VALIDATING = "validating", "With people"
    APPROVED = "approved"
    DROPPED = "dropped"  # by people's votes
    SET_ASIDE = "set_aside", "Set aside"  # before anyone saw it


UNSENT = (State.GENERATED, State.FILTERED)


class Reason(models.TextChoices):
    """Why an item was dropped or set aside."""

    SPLIT_CONFLICT = (
        "split_conflict",
        "Its category is held out, but its source is in another split",
    )
    LEAK = "leak", "Its true ending stands in another item's context"
    NO_KEY = "no_key", "The file did not say which ending is true"
    FEW_CANDIDATES = "few_candidates", "Too few usable wrong endings"
    NO_HARD_CANDIDATE = "no_hard_candidate", "No candidate fooled the discriminators"
    BAD_TRUE_ENDING = "bad_true_ending", "People rated the true ending gibberish"
    FLAGGED = "flagged", "People found its context broken, or no ending that fits"
    REVIEWER = "reviewer", "A reviewer dropped it"
    USED_AS_CHECK = "used_as_check", "Its source went into the quiz or a hidden check"
    NO_RESERVES = "no_reserves", "It was not approved, and had no reserves left"
    TOO_MANY_SHOWINGS = "too_many_showings", "It was not approved in the showings allowed"


class Item(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="items", db_index=False)
    number = models.PositiveIntegerField()  # `ind` in every release
    fingerprint = models.CharField(max_length=40)
    shuffle = models.BigIntegerField()  # the order in which items go to people

    context = models.TextField()
    opening = models.TextField(blank=True)  # HellaSwag's ctx_b
    true_ending = models.TextField(blank=True)  # empty when an imported item has no key
    # As the file had them, before normalisation.
    imported_endings = models.JSONField()
    category = models.CharField(max_length=200, blank=True)
    domain = models.CharField(max_length=200, blank=True)
    source = models.CharField(max_length=200)

    split = models.CharField(max_length=10, choices=Split)
    zero_shot = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State, default=State.IMPORTED)
    reason = models.CharField(max_length=20, choices=Reason, blank=True)
    lineup = models.ForeignKey("Lineup", models.RESTRICT, null=True, related_name="+")

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("project", "fingerprint"), name="item_imported_once"),
            models.UniqueConstraint(fields=("project", "number"), name="item_numbers_differ"),
            models.CheckConstraint(
                condition=~Q(zero_shot=True, split=Split.TRAIN), name="zero_shot_is_held_out"
            ),
            models.CheckConstraint(
                condition=Q(state__in=(State.IMPORTED, State.GENERATED, State.SET_ASIDE))
                | Q(lineup__isnull=False),
                name="later_states_have_a_lineup",
            ),
        )
        indexes = (
            models.Index(fields=("project", "state", "shuffle"), name="items_by_state"),
            models.Index(fields=("project", "state", "number"), name="items_in_order"),
        )

    def __str__(self) -> str:
        return f"item {self.number}"

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.context, self.true_ending, self.category, self.opening)

    @property
    def wrong_endings(self) -> list[str]:
        return [self.pool.candidates[p] for p in self.lineup.wrong] if self.lineup else []

    @property
    def current(self) -> "Lineup":
        """The lineup of an item that is known to have one."""
        if self.lineup is None:
            raise ValueError(f"{self} has no lineup yet")
        return self.lineup


class Listing(models.Model):
    """A large project's text again, under PostgreSQL's trigram index. See `searching`."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="listing")
    text = models.TextField()

    def __str__(self) -> str:
        return f"listing {self.pk}"


class Pool(models.Model):
    """One item's candidates, compressed into one row. Other rows name them by position."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="pool")
    packed = models.BinaryField()
    generator = models.CharField(max_length=500, blank=True)  # empty: they came with the file

    def __str__(self) -> str:
        return f"pool {self.pk}"

    @staticmethod
    def pack(candidates: Sequence[str]) -> bytes:
        data = _AS_WRITTEN.encode(list(candidates)).encode()
        # For a few endings, setting up a full-sized compressor would take longer than using it.
        packer = zlib.compressobj(wbits=10, memLevel=3) if len(data) < 1024 else zlib.compressobj()
        return packer.compress(data) + packer.flush()

    @cached_property
    def candidates(self) -> list[str]:
        return list(json.loads(zlib.decompress(self.packed)))


class Ending(models.Model):
    """The true ending or a candidate, from the moment that it is first shown to people."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="endings")
    position = models.PositiveIntegerField(null=True)  # in the pool; null for the true ending
    text = models.TextField()
    verdict = models.CharField(  # of a wrong ending; the true one's is its showing's outcome
        max_length=10, choices=[(v.value, v.value) for v in Verdict], blank=True
    )
    first_shown_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("item", "position"), name="candidate_used_once"),
            models.UniqueConstraint(
                fields=("item",), condition=Q(position=None), name="one_true_ending"
            ),
        )

    def __str__(self) -> str:
        return self.text


class Lineup(models.Model):
    """An item's wrong endings and reserves, as pool positions in rank order. Append-only."""

    class Cause(models.TextChoices):
        IMPORT = "import"
        RANDOM = "random"
        FILTER = "filter"
        RETRAIN = "retrain"
        VALIDATION = "validation"

    item = models.ForeignKey(Item, models.CASCADE, related_name="lineups")
    wrong = models.JSONField()
    reserves = models.JSONField()
    cause = models.CharField(max_length=10, choices=Cause)
    chosen_by = models.CharField(max_length=40, blank=True)  # such as "run 3, round 12"
    # By discriminator, of the round that chose it: each wrong ending's score less the true one's.
    margins = models.JSONField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"lineup {self.pk}"
