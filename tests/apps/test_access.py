"""Every route, as every kind of visitor. A route that is not listed here fails."""

from django.contrib import admin as django_admin
from django.db import transaction
from django.test import Client
from django.urls import reverse

from corpus.projects import create_project
from tests.apps.helpers import signed_in
from tests.apps.world import address_of, routes

# The least that each route needs. A method that needs more is listed again, after a colon.
NEEDS = {
    "stranger": """
        live ready login sign-in-link reset password_reset_confirm api api-schema work no-work
    """,
    "a secret": "metrics turn prolific-webhook",
    "outsider": "home account password logout api-projects-list api-tokens-list",
    "annotator": "rate choose api-projects-detail",
    "reviewer": """
        queue review faults evaluations evaluation api-evaluations-list api-evaluations-detail
        api-misses-list api-misses-tags api-misses-tag-counts
        api-reviews-list api-reviews-detail api-reviews-faults
        api-reviews-approve api-reviews-replace api-reviews-drop api-reviews-dismiss
        api-reviews-edit api-actions-list
    """,
    "owner": """
        project items item add-items history chart agreement job cancel-job resume-job build
        validation pause retrain about release study download members remove-member annotators
        change-annotator guidance add-task edit-task retire-task crowds launch recruitment ledger
        sitting examine audits audit audit-file transfer results
        api-projects-detail:patch api-projects-status api-members-list api-members-detail
        api-items-list api-items-detail api-items-preview api-items-import-file
        api-jobs-list api-jobs-detail api-jobs-log api-jobs-cancel api-jobs-resume api-runs-list
        api-runs-detail api-runs-estimate api-runs-build api-runs-retrain api-runs-chart
        api-validation-status api-validation-start api-validation-pause api-validation-guidance
        api-validation-chart api-campaigns-list api-annotators-list api-annotators-detail
        api-annotators-erase api-checks-list api-checks-detail api-checks-replace
        api-reviews-promote api-crowds-list api-crowds-detail api-crowds-team api-crowds-link
        api-crowds-spending api-crowds-pause api-crowds-end api-crowds-reconcile api-crowds-ledger
        api-sittings-list api-sittings-detail api-payments-list api-datasets-list api-audits-list
        api-audits-detail api-audits-refer api-audits-file api-evaluations-zero-shot
        api-evaluations-baseline api-evaluations-predictions api-transfers-list
        api-transfers-detail api-transfers-table api-releases-list api-releases-detail
        api-releases-file api-releases-results api-releases-measure
    """,
    "admin": """
        new-project recruitment:post sitting:post api-projects-list:post api-tokens-detail
        api-crowds-quote-prolific api-crowds-prolific api-crowds-quote-mturk api-crowds-mturk
        api-crowds-resume api-crowds-budget api-crowds-top-up api-sittings-pay api-sittings-refuse
        api-sittings-bonus api-payments-cancel api-payments-resolve
    """,
}
RANKS = ["stranger", "outsider", "annotator", "reviewer", "owner", "admin", "a secret"]
LEAST = {name: RANKS.index(who) for who, names in NEEDS.items() for name in names.split()}
FAILS_FOR_ALL = {"sign-in-link", "no-work"}  # a used link, and an address of no study


def visitors(world):
    clients = {role: signed_in(world.project, role) for role in ("annotator", "reviewer", "owner")}
    clients["outsider"] = signed_in(create_project("Other"), "owner", "outsider")
    clients["stranger"], clients["admin"] = Client(), Client()
    clients["admin"].force_login(world.admin)
    return clients


def visit(client, method, address, world):
    """It leaves no trace, so that each visitor finds the same."""
    cookies = client.cookies.copy()
    with transaction.atomic():
        form = {"miss": world.values["miss_id"]} if method == "post" else {}
        is_api = address.startswith("/api/")
        response = (
            client.generic(method, address) if is_api else getattr(client, method)(address, form)
        )
        transaction.set_rollback(True)
    client.cookies.update(cookies)
    return response


def is_refused(response):
    to_sign_in = response.status_code == 302 and "/sign-in/?next=" in response.url
    return to_sign_in or response.status_code in (401, 403, 404)


def test_every_route_admits_only_those_that_it_should(world):
    clients, item = visitors(world), world.item
    assert {route.name for route, _ in routes()} == {name.partition(":")[0] for name in LEAST}
    secrets = [item.true_ending, "A remark.", "voter"]
    for route, parameters in routes():
        address = address_of(route, parameters, world)
        for method in set(getattr(route.callback, "actions", ("get", "post"))) - {"head"}:
            least = LEAST.get(f"{route.name}:{method}", LEAST[route.name])
            for who, client in clients.items():
                response = visit(client, method, address, world)
                case = who, method, address, response.status_code
                assert response.status_code < 500, case
                if response.status_code != 405 and route.name not in FAILS_FOR_ALL:
                    assert is_refused(response) == (RANKS.index(who) < least), case
                if RANKS.index(who) < RANKS.index("reviewer"):
                    assert not any(secret in response.text for secret in secrets), case


def test_the_rows_of_one_project_cannot_be_reached_through_another(world):
    outsider = visitors(world)["outsider"]
    world.values["slug"] = "other"
    for route, parameters in routes():
        if "slug" in parameters and {*parameters} - {"slug", "kind", "crowd", "suffix"}:
            address = address_of(route, parameters, world)
            for method in set(getattr(route.callback, "actions", ("get", "post"))) - {"head"}:
                response = visit(outsider, method, address, world)
                has_no_campaign = (
                    route.name in ("edit-task", "study") and response.status_code == 302
                )
                assert response.status_code in (403, 404, 405) or has_no_campaign, address


def test_djangos_admin_is_for_admins_and_changes_no_record(world):
    clients = visitors(world)
    for model, page in django_admin.site._registry.items():
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        listing = reverse(f"{name}_changelist")
        assert clients["admin"].get(listing).status_code == 200
        assert clients["owner"].get(listing).url.startswith("/admin/login/")
        if (row := model.objects.first()) and type(page).__name__ == "Record":
            change = reverse(f"{name}_change", args=[row.pk])
            assert clients["admin"].get(change).status_code == 200
            assert clients["admin"].post(change).status_code == 403
