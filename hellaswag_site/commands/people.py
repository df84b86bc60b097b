from argparse import Namespace

from django.conf import settings

from corpus.projects import get_project
from dashboard import accounts
from dashboard.tokens import create_token
from hellaswag_site.commands.output import result


def invite(arguments: Namespace) -> None:
    project = get_project(arguments.project)
    _, path = accounts.add_member(project, arguments.username, arguments.role)
    url = path and _site(arguments) + path
    text = f"{arguments.username} has the role {arguments.role} in {project}."
    result(arguments, {"link": url}, f"{text} They choose a password at:\n{url}" if url else text)


def link(arguments: Namespace) -> None:
    accounts.ensure_admin()
    path = accounts.password_path if arguments.reset else accounts.sign_in_path
    url = _site(arguments) + path(accounts.get_user(arguments.username))
    result(arguments, {"link": url}, url)


def token(arguments: Namespace) -> None:
    accounts.ensure_admin()
    secret = create_token(accounts.get_user(arguments.username), arguments.name)
    result(arguments, {"token": secret}, secret)


def _site(arguments: Namespace) -> str:
    return str(arguments.site or settings.PUBLIC_URL or "http://127.0.0.1:8000").rstrip("/")
