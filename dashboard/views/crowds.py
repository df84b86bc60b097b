"""Watching a project's campaigns and crowds, and deciding on their pay."""

import uuid

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.crowds import budgets, decisions, erasing, postings, recruitments
from annotation.crowds.catalogue import PLATFORMS
from annotation.crowds.reconciling import hasten
from annotation.figures import describe_annotator
from annotation.models import Payment, Recruitment, Sitting
from corpus.models import Project
from dashboard.crowd_forms import budget_field, reward_field
from dashboard.downloads import ledger_file
from dashboard.views.access import for_owner, posted, require_admin, user_of
from hellaswag import money
from hellaswag.errors import WorkbenchError
from workflow.counts import recent_counts

# Payments that will not go through by themselves, or have not so far.
_TROUBLED = Q(state=Payment.State.UNKNOWN) | (Q(state__in=Payment.UNSENT) & ~Q(problem=""))


@for_owner
def index(request: HttpRequest, project: Project) -> HttpResponse:
    counts = recent_counts(project)
    campaigns = list(project.campaigns.select_related("study__release").order_by("pk"))
    crowds = budgets.with_paid(recruitments.of_project(project)).select_related(
        "campaign__study__release"
    )
    context = {
        "project": project,
        "campaigns": [(campaign, counts.of(campaign)) for campaign in campaigns],
        "crowds": crowds.annotate(visits=Count("sittings")).order_by("-pk"),
        "has_tasks": campaigns and not project.simulated,
    }
    return render(request, "dashboard/crowds.html", context)


@for_owner
def recruitment(request: HttpRequest, project: Project, recruitment_id: int) -> HttpResponse:
    crowd = get_object_or_404(recruitments.of_project(project), pk=recruitment_id)
    if request.method == "POST":
        try:
            _steer(request, crowd)
        except WorkbenchError as error:
            messages.error(request, str(error))
        return redirect(crowd)
    troubled = Exists(Payment.objects.filter(_TROUBLED, sitting=OuterRef("pk")))
    sittings = crowd.sittings.annotate(troubled=troubled).order_by("-troubled", "-pk")
    listed = sittings.select_related("annotator").prefetch_related("payments")
    context = {
        "project": project,
        "crowd": crowd,
        "address": request.build_absolute_uri(crowd.address),
        "page": Paginator(listed, 50).get_page(request.GET.get("page")),
        "troubled": sittings.filter(troubled=True).count(),
        "actions": crowd.actions.select_related("user", "recruitment").order_by("-pk")[:50],
    }
    if crowd.pays:
        context |= {
            "spending": budgets.spending(crowd),
            "wage": budgets.wage(crowd),
            "hiring": postings.describe_hiring(crowd),
            "budget": money.to_major(crowd.budget),
        }
    template = "_recruitment" if "live" in request.GET else "recruitment"
    return render(request, f"dashboard/{template}.html", context)


def _steer(request: HttpRequest, crowd: Recruitment) -> None:
    """An owner can stop the spending. Only an admin can add to it."""
    user, action = user_of(request), request.POST.get("action")
    if crowd.pays and action not in ("pause", "end", "reconcile"):
        require_admin(request)
    match action:
        case "pause" | "resume":
            recruitments.set_running(crowd, action == "resume", user)
        case "end":
            recruitments.end(crowd, user)
        case "reconcile":
            hasten(crowd)
        case "budget" if crowd.pays:
            recruitments.set_budget(crowd, posted(request, "budget", budget_field()), user)
        case "top-up" if crowd.pays:
            decisions.top_up(crowd, posted(request, "sum", forms.IntegerField()), user)
            messages.success(request, "The top-up is on its way.")


@for_owner
def ledger(_request: HttpRequest, project: Project, recruitment_id: int) -> HttpResponse:
    return ledger_file(get_object_or_404(recruitments.of_project(project), pk=recruitment_id))


@for_owner
def sitting(request: HttpRequest, project: Project, sitting_id: int) -> HttpResponse:
    found = Sitting.objects.filter(annotator__project=project)
    visit = get_object_or_404(found.select_related("annotator", "recruitment"), pk=sitting_id)
    problem = ""
    if request.method == "POST":
        try:
            _decide(request, visit)
        except WorkbenchError as error:
            problem = str(error)
        else:
            return redirect("sitting", project.slug, visit.pk)
    payments = list(visit.payments.order_by("pk"))
    context = {
        "project": project,
        "crowd": visit.recruitment,
        "sitting": visit,
        "worker": describe_annotator(visit.annotator),
        "platform": {
            name: getattr(PLATFORMS.get(visit.recruitment.crowd), name, ()) for name in _RULES
        },
        "payments": [(payment, decisions.needs_a_person(payment)) for payment in payments],
        "waiting": any(
            p.state in Payment.UNSENT and not (p.sent_at or decisions.needs_a_person(p))
            for p in payments
        ),
        "votes": visit.votes.values("standing").annotate(count=Count("pk")).order_by("standing"),
        "token": uuid.uuid4(),
        "problem": problem,
    }
    return render(request, "dashboard/sitting.html", context)


_RULES = ("objections", "rejection_categories", "shortest_rejection")


def _decide(request: HttpRequest, visit: Sitting) -> None:
    user, action = user_of(request), request.POST.get("action")
    if action == "erase":
        erasing.erase(visit.annotator, user)
        return
    require_admin(request)
    reason = posted(request, "reason", forms.CharField(required=False))
    match action if visit.recruitment.pays else None:
        case "pay":
            decisions.pay_now(visit, user)
        case "reject" | "return":
            decisions.object_to(visit, str(action), reason, request.POST.get("category", ""), user)
        case "bonus":
            amount = posted(request, "amount", reward_field())
            token = posted(request, "token", forms.UUIDField())
            decisions.give_bonus(visit, amount, reason, token, user)
        case "cancel" | "was-paid" | "send-again":
            payment = posted(request, "payment", forms.ModelChoiceField(visit.payments.all()))
            if action == "cancel":
                decisions.cancel_bonus(payment, user)
            else:
                decisions.resolve(payment, action == "was-paid", user)
