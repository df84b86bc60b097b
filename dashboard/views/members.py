from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from corpus.models import Member, Project
from dashboard.accounts import add_member, remove_member
from dashboard.forms import MemberForm
from dashboard.views.access import for_owner, user_of
from hellaswag.errors import WorkbenchError

_USUAL = {"role": Member.Role.ANNOTATOR}


@for_owner
def members(request: HttpRequest, project: Project) -> HttpResponse:
    form, invited, link = MemberForm(request.POST or None, initial=_USUAL), None, None
    if form.is_valid():
        try:
            _, path = add_member(project, **form.cleaned_data, by=user_of(request))
        except WorkbenchError as error:
            form.add_error("username", str(error))
        else:
            invited, form = form.cleaned_data["username"], MemberForm(initial=_USUAL)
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
def remove(request: HttpRequest, project: Project, member_id: int) -> HttpResponse:
    remove_member(get_object_or_404(project.members, pk=member_id), user_of(request))
    return redirect("members", project.slug)
