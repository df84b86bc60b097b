"""Audits and evaluations, and the frozen datasets that they read."""

from django.conf import settings
from django.db import models
from django.db.models import Q

from corpus.models import Project
from jobs.models import Job


class Snapshot(models.Model):
    class Origin(models.TextChoices):
        PROJECT = "project"  # its items as they stood
        RELEASE = "release"
        FILE = "file"

    project = models.ForeignKey(Project, models.PROTECT, related_name="snapshots")
    origin = models.CharField(max_length=10, choices=Origin)
    name = models.CharField(max_length=300)
    version = models.PositiveIntegerField(null=True)  # of a release
    # It holds answers that people may yet be asked for, so only owners may see them.
    unrated = models.BooleanField(default=False)
    file = models.CharField(max_length=200, blank=True)  # empty until a job has frozen the project
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("project", "version"), name="release_frozen_once"),
            models.CheckConstraint(
                condition=Q(origin="project") | ~Q(file=""), name="only_projects_freeze_later"
            ),
        )

    def __str__(self) -> str:
        return self.name


class _Examination(models.Model):
    project = models.ForeignKey(Project, models.PROTECT, related_name="%(class)ss")
    title = models.CharField(max_length=700)
    job = models.OneToOneField(Job, models.PROTECT, null=True, related_name="+")
    result = models.JSONField(null=True)  # the library's JSON, once the job is done
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return f"{self.project.get_absolute_url()}{self._meta.model_name}s/{self.pk}/"


class Audit(_Examination):
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")  # that was tested on
    files = models.JSONField(default=dict)  # in storage: `hard` and `items`
    affected = models.JSONField(default=list)  # ids, the most predictable first


class Evaluation(_Examination):
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="evaluations")


class Transfer(_Examination):
    pass


class Miss(models.Model):
    """An example that an evaluated model got wrong."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="misses")
    content = models.JSONField()  # id, context, hypothesis, answers, label and prediction
    split = models.CharField(max_length=200, blank=True)
    zero_shot = models.BooleanField(null=True)
    domain = models.CharField(max_length=200, blank=True)
    category = models.CharField(max_length=200, blank=True)

    def __str__(self) -> str:
        return f"miss {self.pk}"


class Tag(models.Model):
    miss = models.ForeignKey(Miss, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=60)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        constraints = (models.UniqueConstraint(fields=("miss", "name"), name="tagged_once"),)

    def __str__(self) -> str:
        return self.name
