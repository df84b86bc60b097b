from django.db import models

from annotation.models import Campaign
from corpus.models import Project
from hellaswag.findings import Finding


class Loop(models.Model):
    """How a project's items go out in batches, and when the discriminator is retrained."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="loop")
    campaign = models.OneToOneField(Campaign, models.PROTECT, related_name="+")
    running = models.BooleanField(default=True)  # paused, it sends nothing new
    batch_size = models.PositiveIntegerField(default=50)
    target = models.PositiveIntegerField(null=True, blank=True)  # approved items; null: all
    retrain_every = models.PositiveIntegerField(null=True, blank=True)  # null: only by hand
    approved_at_retraining = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"loop of {self.project}"


class Release(models.Model):
    """A frozen copy. A correction is a new version."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="releases")
    version = models.PositiveIntegerField()
    inputs = models.CharField(max_length=64)  # a digest of everything that went in
    record = models.JSONField()  # the facts that the card was written from
    # Two zip files in storage, so that the part meant for publishing never holds the test labels.
    public_archive = models.CharField(max_length=200)
    private_archive = models.CharField(max_length=200)
    public_sha256 = models.CharField(max_length=64)
    private_sha256 = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("project", "version"), name="versions_differ"),
        )

    def __str__(self) -> str:
        return f"{self.project.slug}-v{self.version}"

    @property
    def items(self) -> int:
        return int(sum(split["items"] for split in self.record["splits"].values()))

    @property
    def findings(self) -> list[Finding]:
        return [Finding.from_json(data) for data in self.record["judges"]]


class Study(models.Model):
    """The one measurement of a release's human accuracy."""

    release = models.OneToOneField(Release, models.PROTECT, related_name="study")
    campaign = models.OneToOneField(Campaign, models.PROTECT, related_name="study")

    def __str__(self) -> str:
        return f"study of {self.release}"


class StoredCounts(models.Model):
    """A large project's last `Counts`. They can always be thrown away."""

    project = models.OneToOneField(
        Project, models.CASCADE, primary_key=True, related_name="stored_counts"
    )
    counts = models.JSONField()
    approved = models.PositiveIntegerField()  # again, for the list of projects
    counted_at = models.DateTimeField()
    fresh_until = models.DateTimeField()
    wanted = models.BooleanField(default=False)  # someone has looked since they went stale

    def __str__(self) -> str:
        return f"counts of {self.project}"
