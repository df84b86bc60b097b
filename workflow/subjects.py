"""What can be audited or evaluated in a project, and acting on what an audit found."""

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import QuerySet

from annotation import reviews
from corpus.models import Project
from corpus.projects import owns
from filtering import snapshots
from filtering.models import Audit, Evaluation, Snapshot
from hellaswag.errors import WorkbenchError
from workflow.loop import campaign_of
from workflow.models import Release
from workflow.releases import dataset_of

CURRENT = "project"
MOST_REFERRED = 1000  # at a time


def subjects(project: Project) -> list[tuple[str, str]]:
    """Each one's key and name, the releases first."""
    versions = project.releases.order_by("-version").values_list("version", flat=True)
    files = project.snapshots.filter(origin=Snapshot.Origin.FILE).order_by("-pk")
    return [
        *((f"release-{version}", f"Release {version}") for version in versions),
        *[(CURRENT, "The project's items now")] * snapshots.complete_items(project).exists(),
        *((key_of_file(file), file.name) for file in files),
    ]


def key_of_file(file: Snapshot) -> str:
    return f"file-{file.pk}"


def snapshot_for(project: Project, key: str) -> Snapshot:
    kind, _, number = key.partition("-")
    if kind == CURRENT:
        return snapshots.of_project(project)
    if kind == "file":
        return project.snapshots.get(pk=int(number))
    return of_release(project.releases.get(version=int(number)))


def of_release(release: Release) -> Snapshot:
    project = release.project
    if known := project.snapshots.filter(version=release.version).first():
        return known
    fields = snapshots.frozen(project, dataset_of(release)) | {"origin": Snapshot.Origin.RELEASE}
    return project.snapshots.get_or_create(version=release.version, defaults=fields)[0]


def visible_evaluations(project: Project, user: User | AnonymousUser) -> QuerySet[Evaluation]:
    """A reviewer may yet be asked to rate, and so sees none that holds an undecided item."""
    if owns(user, project):
        return project.evaluations.all()
    return project.evaluations.filter(snapshot__unrated=False, result__isnull=False)


def send_to_review(audit: Audit, most: int, by: User) -> int:
    """The most predictable of the affected items that it has not sent yet. Returns how many."""
    if audit.snapshot.origin == Snapshot.Origin.FILE:
        raise WorkbenchError("This audit is of a file. Import it to review its items.")
    note = f"After audit {audit.pk}."
    sent = set(audit.project.actions.filter(note=note).values_list("item__number", flat=True))
    numbers = [number for number in map(int, audit.affected) if number not in sent]
    return reviews.refer(campaign_of(audit.project), numbers[:most], by, note)
