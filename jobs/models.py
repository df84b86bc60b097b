from django.db import models
from django.db.models import Q
from django.utils import timezone


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"  # for its children
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (Status.QUEUED, Status.RUNNING, Status.WAITING)
STOPPED = (Status.FAILED, Status.CANCELLED)


class Queue(models.TextChoices):
    GPU = "gpu"  # anything that loads a model, with or without a GPU
    CPU = "cpu"
    CROWD = "crowd"


class Job(models.Model):
    kind = models.CharField(max_length=40)
    queue = models.CharField(max_length=10, choices=Queue)
    scope = models.CharField(max_length=40, db_index=True)  # whose it is, such as "project:3"
    # Of the jobs in a scope that name the same lock, only one can be active.
    lock = models.CharField(max_length=20, blank=True)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    root = models.ForeignKey("self", models.CASCADE, null=True, related_name="descendants")
    born_at_step = models.PositiveIntegerField(default=0)  # the parent's step after spawning it

    params = models.JSONField(default=dict)
    seed = models.BigIntegerField()
    step = models.PositiveIntegerField(default=0)
    state = models.JSONField(default=dict)  # the cursor; once done, the result

    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    claim = models.UUIDField(null=True)
    worker = models.CharField(max_length=300, blank=True)  # host:pid
    crashes = models.PositiveSmallIntegerField(default=0)  # in a row, on the current step
    error = models.TextField(blank=True)

    # The current step, children included, covers the progress from `share` to `share_next`.
    share = models.FloatField(default=0)
    share_next = models.FloatField(default=0)
    message = models.CharField(max_length=200, blank=True)

    created_at = models.DateTimeField(auto_now_add=True)
    sent_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=("scope", "lock"),
                condition=Q(status__in=ACTIVE) & ~Q(lock=""),
                name="one_active_job_for_each_lock",
            ),
            models.CheckConstraint(
                condition=Q(status=Status.RUNNING, claim__isnull=False)
                | (~Q(status=Status.RUNNING) & Q(claim__isnull=True)),
                name="only_running_jobs_are_claimed",
            ),
        )
        indexes = (models.Index(fields=("status", "queue"), name="jobs_by_status"),)

    def __str__(self) -> str:
        return f"{self.kind} job {self.pk}"

    @property
    def root_pk(self) -> int:
        return self.root_id or self.pk

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE


class LogLine(models.Model):
    """Something that happened to a job or to one of its descendants."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="log")  # the root
    at = models.DateTimeField(default=timezone.now)
    text = models.TextField()

    def __str__(self) -> str:
        return self.text


class Pulse(models.Model):
    """When a scheduler last did a whole round. There is one row at most."""

    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"pulse at {self.at}"
