from argparse import Namespace

from corpus.projects import get_project
from dashboard import accounts
from hellaswag_site.commands.output import result


def invite(arguments: Namespace) -> None:
    project = get_project(arguments.project)
    path = accounts.add_member(project, arguments.username, arguments.role)
    url = path and arguments.site.rstrip("/") + path
    text = f"{arguments.username} has the role {arguments.role} in {project}."
    result(arguments, {"link": url}, f"{text} They choose a password at:\n{url}" if url else text)


def link(arguments: Namespace) -> None:
    accounts.ensure_admin()
    url = arguments.site.rstrip("/") + accounts.sign_in_path(accounts.get_user(arguments.username))
    result(arguments, {"link": url}, url)
