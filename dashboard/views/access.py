"""The one gate in front of every page that shows answers or changes a project."""

import functools
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import AnonymousUser, User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from corpus.models import Project
from corpus.projects import owned_projects, reviewed_projects
from hellaswag.errors import WorkbenchError

View = Callable[..., HttpResponseBase]


def _gate(allowed: Callable[[User | AnonymousUser], QuerySet[Project]], view: View) -> View:
    """Passes the project in place of its slug. To anyone else, the project does not exist."""

    @functools.wraps(view)
    def gate(request: HttpRequest, slug: str, **kwargs: Any) -> HttpResponseBase:
        project = get_object_or_404(allowed(request.user), slug=slug)
        try:
            return view(request, project, **kwargs)
        except WorkbenchError as error:
            messages.error(request, str(error))
            return redirect(project if allowed is owned_projects else "home")

    return gate


def require_admin(request: HttpRequest) -> None:
    """For what spends the operator's money or machines, and not just a project's own."""
    if not request.user.is_superuser:
        raise PermissionDenied("Only an admin can do this.")


def user_of(request: HttpRequest) -> User:
    """Behind the sign-in."""
    assert isinstance(request.user, User)
    return request.user


def posted(request: HttpRequest, name: str, field: forms.Field) -> Any:
    """One value of a form too small for a class."""
    try:
        return field.clean(request.POST.get(name))
    except ValidationError as error:
        raise WorkbenchError(f"'{name}' is not valid. {' '.join(error.messages)}") from None


for_owner = functools.partial(_gate, owned_projects)
for_reviewer = functools.partial(_gate, reviewed_projects)
