from django.urls import include, path
from rest_framework.routers import SimpleRouter

from dashboard.api import (
    crowds,
    examinations,
    items,
    jobs,
    payments,
    projects,
    reference,
    releases,
    reviews,
    turns,
    validation,
)

_PARTS = (
    *(items.Items, jobs.Jobs, jobs.Runs, releases.Releases, reviews.Reviews),
    *(projects.Members, projects.Actions, crowds.Crowds, payments.Sittings, payments.Payments),
    *(validation.Validation, validation.Campaigns, validation.Annotators, validation.Checks),
    *(examinations.Datasets, examinations.Audits, examinations.Evaluations),
    *(examinations.Misses, examinations.Transfers),
)
_router = SimpleRouter(use_regex_path=False)
_router.register("projects", projects.Projects, "api-projects")
_router.register("tokens", projects.Tokens, "api-tokens")
for _part in _PARTS:
    _name = _part.__name__.lower()
    _router.register(f"projects/<str:slug>/{_name}", _part, f"api-{_name}")

urlpatterns = [
    path("turn/", turns.Turn.as_view(), name="turn"),
    path("", reference.reference, name="api"),
    path("openapi.json", reference.schema, name="api-schema"),
    path("", include(_router.urls)),
]
