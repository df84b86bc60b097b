"""Launching a crowd: the terms, then the cost, then a confirmation."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.crowds import recruitments
from annotation.crowds.catalogue import PLATFORMS
from annotation.models import Recruitment
from corpus.models import Project
from dashboard.crowd_forms import FORMS, PaidForm
from dashboard.views.access import for_owner, require_admin, user_of
from hellaswag.errors import WorkbenchError


@for_owner
def launch(request: HttpRequest, project: Project, crowd: str) -> HttpResponse:
    if crowd not in FORMS:
        raise Http404
    platform = PLATFORMS.get(crowd)
    if platform:
        require_admin(request)
    if not project.campaigns.exists():
        raise WorkbenchError("Start validation first, so that a crowd has tasks.")
    form = FORMS[crowd](request.POST or None, project=project)
    context = {
        "project": project,
        "form": form,
        "crowd": Recruitment.Crowd(crowd),
        "pays": bool(platform),
        "missing": platform and platform.missing_settings(),
    }
    if form.is_valid() and "change" not in request.POST:
        try:
            offer = form.to_recruitment(crowd)
            if isinstance(form, PaidForm):
                quote, seal = form.priced(crowd)
                offer = quote.recruitment
                if request.POST.get("confirm") != seal:
                    context |= {"quote": quote, "seal": seal, "offer": offer}
                    return render(request, "dashboard/quote.html", context)
            return redirect(recruitments.launch(offer, user_of(request)))
        except WorkbenchError as error:
            form.add_error(None, str(error))
    return render(request, "dashboard/launch.html", context)
