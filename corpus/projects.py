"""Finding and creating projects, and who may do what in them."""

from django.contrib.auth.models import AnonymousUser, User
from django.db import IntegrityError, transaction
from django.db.models import Count, QuerySet
from django.utils.text import slugify

from corpus.models import Member, Project, State
from hellaswag.errors import WorkbenchError

LARGE = 5000  # items, from which pages no longer count or search all of them on every visit


def slug_for(name: str) -> str:
    slug = slugify(name, allow_unicode=True)
    if not slug or len(slug) > 60 or len(name) > 100:
        raise WorkbenchError("A project's name needs a letter or digit, and at most 60 characters.")
    return slug


def find_project(name: str) -> Project | None:
    return Project.objects.filter(slug=slug_for(name)).first()


def get_project(name: str) -> Project:
    if project := find_project(name):
        return project
    known = ", ".join(Project.objects.order_by("slug").values_list("slug", flat=True)[:20])
    raise WorkbenchError(f"There is no project '{name}'. Projects: {known or 'none yet'}.")


def create_project(name: str, seed: int = 0, description: str = "") -> Project:
    try:
        with transaction.atomic():
            return Project.objects.create(
                slug=slug_for(name), name=name, seed=seed, description=description
            )
    except IntegrityError:
        raise WorkbenchError(f"A project named '{name}' exists already.") from None


def lock_project(project: Project) -> Project:
    """A fresh copy, locked until the transaction ends. Lock the project before any of its items."""
    return Project.objects.select_for_update(no_key=True).get(pk=project.pk)


def owned_projects(user: User | AnonymousUser) -> QuerySet[Project]:
    """Where the user may see answers and change things. An admin owns every project."""
    return _projects(user, [Member.Role.OWNER])


def owns(user: User | AnonymousUser, project: Project) -> bool:
    return user.is_superuser or owned_projects(user).filter(pk=project.pk).exists()


def reviewed_projects(user: User | AnonymousUser) -> QuerySet[Project]:
    """Where the user may see the answers of items that people have rated, and decide on them."""
    return _projects(user, [Member.Role.OWNER, Member.Role.REVIEWER])


def joined_projects(user: User | AnonymousUser) -> QuerySet[Project]:
    """Where the user may rate."""
    return _projects(user, Member.Role.values)


def _projects(user: User | AnonymousUser, roles: list[str]) -> QuerySet[Project]:
    if not isinstance(user, User):
        return Project.objects.none()
    if user.is_superuser:
        return Project.objects.all()
    return Project.objects.filter(members__user=user, members__role__in=roles)


def count_states(project: Project) -> dict[str, int]:
    counts = project.items.values_list("state").annotate(Count("pk"))
    return dict.fromkeys(State.values, 0) | dict(counts)


def size_of(project: Project) -> int:
    """Without counting: items are numbered from 0, and never deleted."""
    last = project.items.order_by("-number").values_list("number", flat=True).first()
    return 0 if last is None else last + 1
