"""The pages that workers open, and the address that Prolific calls. None needs a cookie."""

from urllib.parse import urlencode
from uuid import UUID

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_POST

from annotation.crowds import sittings, webhooks
from annotation.crowds.links import MAX_NAME, TeamLink
from annotation.models import Recruitment
from annotation.views import make_pass, task_page
from hellaswag.errors import WorkbenchError

_ENDED = ("This study has ended.", 410)
_REMEMBERED_SECONDS = 180 * 24 * 3600


@login_not_required
@csrf_exempt
@never_cache
@require_http_methods(["GET", "POST"])
def work(request: HttpRequest, key: str) -> HttpResponse:
    found = Recruitment.objects.select_related("campaign__project").filter(key=UUID(key))
    if (recruitment := found.first()) is None:
        return unknown(request)
    campaign = recruitment.campaign
    context = task_page(campaign) | {"for_workers": True, "recruitment": recruitment}
    try:
        sitting = sittings.arrive(recruitment, request.GET.dict())
    except WorkbenchError as error:
        ended = recruitment.state == Recruitment.State.ENDED
        return _refuse(request, *(_ENDED if ended else (str(error), 400)))
    if sitting:
        context["pass"] = make_pass(sitting.annotator, campaign, sitting)
        return render(request, "annotation/rate.html", context)
    if recruitment.state == Recruitment.State.ENDED:
        return _refuse(request, *_ENDED)
    if recruitment.crowd == Recruitment.Crowd.TEAM:
        return _enrol(request, recruitment, context)
    return render(request, "annotation/preview.html", context)


def _enrol(
    request: HttpRequest, recruitment: Recruitment, context: dict[str, object]
) -> HttpResponse:
    """The cookie only spares someone who comes back from finding their own address."""
    person = "" if "new" in request.GET else request.COOKIES.get("person", "")
    if request.method == "POST":
        try:
            person = TeamLink(recruitment).enrol(request.POST.get("name", ""))
        except WorkbenchError as error:
            context["problem"], person = error, ""
    if not person:
        return render(request, "annotation/preview.html", context | {"max_name": MAX_NAME})
    response = redirect(f"{recruitment.path}?{urlencode({'person': person})}")
    response.set_cookie(
        "person",
        person,
        _REMEMBERED_SECONDS,
        path=recruitment.path,
        secure=request.is_secure(),
        httponly=True,
        samesite="Lax",
    )
    return response


@login_not_required
@csrf_exempt
def unknown(request: HttpRequest) -> HttpResponse:
    return _refuse(request, "There is no study at this address.", 404)


def _refuse(request: HttpRequest, reason: str, status: int) -> HttpResponse:
    context = {"for_workers": True, "reason": reason}
    return render(request, "annotation/refused.html", context, status=status)


@login_not_required
@csrf_exempt
@require_POST
def prolific_webhook(request: HttpRequest) -> HttpResponse:
    timestamp, signature = (
        request.headers.get(f"X-Prolific-Request-{name}", "") for name in ("Timestamp", "Signature")
    )
    if not webhooks.is_signed(timestamp, request.body, signature):
        return HttpResponse("The signature is wrong.\n", "text/plain", status=403)
    webhooks.receive(request.headers.get("X-Event-ID", ""))
    return HttpResponse(status=204)
