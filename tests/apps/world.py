"""A project that has one of everything, for tests that visit every route."""

from pathlib import Path
from tempfile import NamedTemporaryFile
from types import SimpleNamespace

from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from annotation import checks
from annotation.crowds.sittings import arrive
from dashboard.accounts import ensure_admin
from dashboard.tokens import create_token
from filtering import examining, snapshots
from hellaswag.evaluation.baselines import Baseline
from hellaswag.evaluation.tables import Table
from jobs.models import Job
from tests.apps.helpers import finished, person, plain, vote
from tests.support import datasets
from workflow.loop import campaign_of, start_validation
from workflow.releases import start_release
from workflow.studies import start_study


def furnish(project):
    """Returns what each parameter of a route can be."""
    admin = ensure_admin()
    start_validation(project, plain(1))
    annotator = person(project, "voter")
    item = vote(annotator, comment="A remark.")
    finished(start_release(project, unvalidated=True, judges=False))
    study = start_study(project.releases.get(), 3)
    crowd = campaign_of(project).recruitments.create(
        crowd="link", title="Link", options={"parameter": "id"}
    )
    sitting = arrive(crowd, {"id": "w"})
    paid = crowd.campaign.recruitments.create(
        crowd="prolific", title="Paid", tasks=5, reward=100, fee=33, budget=10_000, currency="GBP"
    )
    paid_sitting = paid.sittings.create(annotator=sitting.annotator, status="submitted")
    payment = paid_sitting.payments.create(kind="reward", amount=100, fee=33, state="due")
    file = snapshots.of_file(project, datasets.pairs(50))
    audit = examining.start_audit(file)
    finished(audit.job)
    with NamedTemporaryFile("w") as answers:
        answers.write("neutral\n" * 50)
        answers.flush()
        evaluation = examining.score_predictions(file, Path(answers.name), "Model")
    transfer = examining.start_transfer([file, file], Baseline("esim"))
    transfer.result = Table("Trained on", [], [], []).to_json()
    transfer.save()
    ids = {
        "job": Job.objects.earliest("pk").pk,
        "member": project.members.get().pk,
        "annotator": annotator.pk,
        "task": checks.keyed(project)[0].pk,
        "campaign": study.campaign_id,
        "run": project.runs.get(kind="filter").pk,
        "audit": audit.pk,
        "evaluation": evaluation.pk,
        "miss": evaluation.misses.first().pk,
        "transfer": transfer.pk,
        "recruitment": paid.pk,
        "sitting": paid_sitting.pk,
        "payment": payment.pk,
        "token": admin.tokens.create(name="Another", digest="0").pk,
        "user": admin.pk,
    }
    values = {f"{name}_id": pk for name, pk in ids.items()} | {
        "slug": project.slug,
        "version": 1,
        "part": "private",
        "number": item.number,
        "crowd": "team",
        "kind": "audit",
        "suffix": "csv",
        "name": "report.html",
        "token": "a-b",
        "uidb64": "MQ",
        "key": crowd.key.hex,
    }
    keys = {name.removesuffix("s") + "s": pk for name, pk in ids.items()}
    keys |= {"checks": ids["task"], "crowds": paid.pk, "misses": ids["miss"]}
    return SimpleNamespace(project=project, admin=admin, item=item, values=values, keys=keys)


def routes(patterns=None, parameters=()):
    """Every route outside Django's admin, with the names of its parameters."""
    for route in get_resolver().url_patterns if patterns is None else patterns:
        names = (*parameters, *route.pattern.regex.groupindex)
        if not isinstance(route, URLResolver):
            yield route, names
        elif route.namespace != "admin":
            yield from routes(route.url_patterns, names)


def address_of(route, parameters, world):
    key = {"pk": world.keys.get(route.name.split("-")[1])} if "pk" in parameters else {}
    return reverse(route.name, kwargs={name: (world.values | key)[name] for name in parameters})


def api_client(user):
    return Client(headers={"Authorization": f"Bearer {create_token(user, 'Test')}"})
