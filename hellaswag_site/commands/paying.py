"""Looking after crowds from the command line. They are launched on the site."""

from argparse import Namespace
from typing import Any

from annotation.crowds import budgets, webhooks
from annotation.crowds.reconciling import reconcile
from annotation.models import Recruitment
from corpus.projects import get_project
from hellaswag import money
from hellaswag_site.commands.output import note, result


def crowds(arguments: Namespace) -> None:
    found = Recruitment.objects.filter(campaign__project=get_project(arguments.project))
    rows, lines = [], []
    for recruitment in found.order_by("pk"):
        if arguments.reconcile and recruitment.pays and recruitment.state != "ended":
            reconcile(recruitment)
        row = _describe(recruitment)
        line = "{id}\t{crowd}\t{state}\t{sittings} sittings".format_map(row)
        for name in ("paid", "owed", "open_work", "budget") if recruitment.pays else ():
            line += f"\t{money.show(row[name], recruitment.currency)} {name.replace('_', ' ')}"
        rows.append(row)
        lines.append(f"{line}\t{row['problem']}".rstrip())
    result(arguments, {"crowds": rows}, "\n".join(lines) or "No crowds yet.")


def _describe(recruitment: Recruitment) -> dict[str, Any]:
    spending, wage = budgets.spending(recruitment), budgets.wage(recruitment)
    return {
        "id": recruitment.pk,
        "crowd": recruitment.crowd,
        "state": recruitment.state,
        "sittings": recruitment.sittings.count(),
        "currency": recruitment.currency,
        "hourly_wage": wage and wage.hourly,
        "problem": recruitment.problem or recruitment.notice,
    } | {name: getattr(spending, name) for name in ("paid", "owed", "open_work", "budget")}


def prolific_webhooks(arguments: Namespace) -> None:
    if arguments.new_secret:
        secret = webhooks.new_secret()
        note("Set this as PROLIFIC_WEBHOOK_SECRET, restart the site, and run this command again.")
        result(arguments, {"secret": secret}, secret)
    else:
        added = webhooks.subscribe()
        result(arguments, {"added": added}, f"Subscribed to {', '.join(webhooks.EVENTS)}.")
