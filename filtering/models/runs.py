from collections.abc import Mapping
from functools import cached_property

import numpy as np
import safetensors.numpy
from django.db import models

from corpus.models import Item, Project
from hellaswag.findings import Finding
from hellaswag.settings import Settings
from hellaswag.stats import Estimate


class Run(models.Model):
    class Kind(models.TextChoices):
        GENERATE = "generate"
        FILTER = "filter"
        RETRAIN = "retrain"

    project = models.ForeignKey(Project, models.PROTECT, related_name="runs")
    kind = models.CharField(max_length=10, choices=Kind)
    config = models.JSONField()  # Settings, with the model revisions that the run used
    seed = models.BigIntegerField()
    items = models.PositiveIntegerField()  # worked on; for retraining, trained on
    summary = models.JSONField(default=dict)
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"run {self.pk}"

    @cached_property
    def settings(self) -> Settings:
        return Settings.from_json(self.config)

    @property
    def findings(self) -> list[Finding]:
        return [Finding.from_json(data) for data in self.summary.get("judges", ())]


class Round(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()
    stage = models.PositiveSmallIntegerField(default=0)
    trained_on = models.PositiveIntegerField()
    # By discriminator: `before` (an Estimate), `pairwise`, and `after`, which flatters the round.
    scores = models.JSONField()
    swaps = models.PositiveIntegerField()
    set_aside = models.PositiveIntegerField(default=0)
    seconds = models.FloatField()

    class Meta:
        ordering = ("run", "number")
        constraints = (models.UniqueConstraint(fields=("run", "number"), name="round_stored_once"),)

    def __str__(self) -> str:
        return f"run {self.run_id}, round {self.number}"

    @property
    def before(self) -> dict[str, Estimate]:
        """Held-out four-way accuracy before this round's swaps, by discriminator."""
        return {name: Estimate(**score["before"]) for name, score in sorted(self.scores.items())}

    @property
    def headline(self) -> tuple[str, Estimate]:
        """The discriminator that did best, since a benchmark is as easy as its best shortcut."""
        return max(self.before.items(), key=lambda pair: pair[1].value)


class Vectors(models.Model):
    """Frozen features of an item's endings. Stored, so that every round reads the same numbers."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="vectors")
    encoder = models.CharField(max_length=600)
    packed = models.BinaryField()
    paraphrases = models.JSONField()  # pool positions that mean the same as the true ending

    def __str__(self) -> str:
        return f"vectors {self.pk}"

    @staticmethod
    def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
        return safetensors.numpy.save({name: a.astype(np.float16) for name, a in arrays.items()})

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return safetensors.numpy.load(bytes(self.packed))
