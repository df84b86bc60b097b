"""The annotator's task in a terminal, for someone with no browser at hand."""

from argparse import Namespace

from annotation.leases import annotator_for, next_lease, task_for
from annotation.votes import Answer, cast_vote
from corpus.projects import get_project, joined_projects
from dashboard.accounts import ensure_admin, get_user
from hellaswag.errors import WorkbenchError
from hellaswag.verdicts import Rating
from hellaswag_site.commands.output import note, result
from workflow.loop import advance

_LETTERS = {rating[0]: rating for rating in Rating}
_HELP = (
    "Type a letter for each ending (l likely, u unlikely, g gibberish), then the numbers of the "
    "best and the second best, such as: uulugu 3 1. An empty line stops."
)


def _parse(line: str) -> Answer:
    match line.lower().split():
        case [letters, best, second] if best.isdecimal() and second.isdecimal():
            return Answer([_LETTERS.get(c, c) for c in letters], int(best) - 1, int(second) - 1)
    raise WorkbenchError(_HELP)


def rate(arguments: Namespace) -> None:
    ensure_admin()
    project, user = get_project(arguments.project), get_user(arguments.user)
    if not joined_projects(user).filter(pk=project.pk).exists():
        raise WorkbenchError(f"'{user}' is not a member of '{project}'.")
    annotator, answered = annotator_for(project, user), 0
    note(_HELP)
    while True:
        advance(project)
        if next_lease(annotator) is None:
            advance(project, someone_idle=True)
        if (lease := next_lease(annotator)) is None:
            note("No task is open for you.")
            break
        task = task_for(lease)
        note(f"\n[{task.category}] {task.context} {task.opening}".replace("[] ", ""))
        note("\n".join(f"  {number}. {text}" for number, text in enumerate(task.endings, 1)))
        try:
            line = input().strip()
        except EOFError:
            break
        if not line:
            break
        try:
            cast_vote(annotator, task.token, _parse(line))
            answered += 1
        except WorkbenchError as error:
            note(str(error))
    result(arguments, {"answered": answered}, f"Stored {answered} answer(s).")
