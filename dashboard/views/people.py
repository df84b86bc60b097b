from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from corpus.models import Project
from dashboard.accounts import add_member, sign_in_tokens
from dashboard.forms import MemberForm
from dashboard.views.access import for_owner
from hellaswag.errors import WorkbenchError


@login_not_required
@never_cache
@require_GET
@transaction.atomic
def sign_in_link(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    user = User.objects.select_for_update().filter(pk=user_id, is_active=True).first()
    if user and sign_in_tokens.check_token(user, token):
        login(request, user)
    elif request.user != user:
        return render(request, "registration/link_used.html", status=403)
    return redirect("home")


def password(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    kind = PasswordChangeForm if request.user.has_usable_password() else SetPasswordForm
    form = kind(request.user, request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is set.")
        return redirect("home")
    return render(request, "registration/password.html", {"form": form, "validlink": True})


@for_owner
def members(request: HttpRequest, project: Project) -> HttpResponse:
    form, invited, link = MemberForm(request.POST or None), None, None
    if form.is_valid():
        try:
            path = add_member(project, **form.cleaned_data)
        except WorkbenchError as error:
            form.add_error("username", str(error))
        else:
            invited, form = form.cleaned_data["username"], MemberForm()
            link = path and request.build_absolute_uri(path)
    people = project.members.select_related("user").order_by("user__username")
    context = {
        "project": project,
        "form": form,
        "members": people,
        "invited": invited,
        "link": link,
    }
    return render(request, "dashboard/members.html", context)


@require_POST
@for_owner
def remove_member(request: HttpRequest, project: Project, member_id: int) -> HttpResponse:
    """Their votes stay."""
    project.members.filter(pk=member_id).exclude(user=request.user.pk).delete()
    return redirect("members", project.slug)
