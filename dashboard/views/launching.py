"""Launching a crowd: the terms, then the cost, then a confirmation."""

from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.crypto import salted_hmac

from annotation.crowds import recruitments
from annotation.crowds.catalogue import PLATFORMS
from annotation.models import Recruitment
from corpus.models import Project
from dashboard.crowd_forms import FORMS, LaunchForm
from dashboard.views.access import for_owner, require_admin
from hellaswag.errors import WorkbenchError
from workflow.recruiting import votes_needed


@for_owner
def launch(request: HttpRequest, project: Project, crowd: str) -> HttpResponse:
    if crowd not in FORMS:
        raise Http404
    assert isinstance(request.user, User)
    platform = PLATFORMS.get(crowd)
    if platform:
        require_admin(request)
    campaigns = project.campaigns.select_related("study__release").order_by("pk")
    if not campaigns:
        raise WorkbenchError("Start validation first, so that a crowd has tasks.")
    form = FORMS[crowd](request.POST or None, campaigns=campaigns)
    context = {
        "project": project,
        "form": form,
        "crowd": Recruitment.Crowd(crowd),
        "pays": bool(platform),
        "missing": platform and platform.missing_settings(),
    }
    if form.is_valid() and "change" not in request.POST:
        recruitment = form.to_recruitment(crowd)
        try:
            if platform:
                quote = recruitments.quote(recruitment, votes_needed(recruitment.campaign))
                seal = _seal(form, recruitment)
                if request.POST.get("confirm") != seal:
                    context |= {"quote": quote, "seal": seal, "offer": recruitment}
                    return render(request, "dashboard/quote.html", context)
            return redirect(recruitments.launch(recruitment, request.user))
        except WorkbenchError as error:
            form.add_error(None, str(error))
    return render(request, "dashboard/launch.html", context)


def _seal(form: LaunchForm, priced: Recruitment) -> str:
    """A confirmation holds only for the terms and the fee that were shown."""
    terms = repr([sorted(form.cleaned_data.items()), priced.currency, priced.fee])
    return salted_hmac("dashboard.views.launching", terms, algorithm="sha256").hexdigest()
