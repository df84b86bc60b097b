"""The annotator's task in a terminal, for someone with no browser at hand."""

from argparse import Namespace

from annotation.leases import task_for
from annotation.people import annotator_for
from annotation.turns import Turn, take_turn, why_idle
from annotation.votes import Answer
from corpus.projects import get_project, joined_projects
from dashboard.accounts import ensure_admin, get_user
from hellaswag.errors import WorkbenchError
from hellaswag.verdicts import LETTERS, Rating
from hellaswag_site.commands.output import note, result
from workflow.loop import advance, campaign_of

_RATINGS = dict(zip(LETTERS, Rating, strict=True))
_HELP = (
    "Type a letter for each ending (l likely, u unlikely, g gibberish), then the numbers of the "
    "best and the second best, such as: uulugu 3 1. Or type skip. An empty line stops."
)


def _parse(token: str, line: str) -> Answer:
    match line.lower().split():
        case ["skip"]:
            return Answer(token, skip=True)
        case [letters, best, second] if best.isdecimal() and second.isdecimal():
            ratings = [_RATINGS.get(letter, letter) for letter in letters]
            return Answer(token, ratings, int(best) - 1, int(second) - 1)
    raise WorkbenchError(_HELP)


def _ask(question: str) -> str:
    note(question)
    try:
        return input().strip()
    except EOFError:
        return ""


def rate(arguments: Namespace) -> None:
    ensure_admin()
    project, user = get_project(arguments.project), get_user(arguments.user)
    if not joined_projects(user).filter(pk=project.pk).exists():
        raise WorkbenchError(f"'{user}' is not a member of '{project}'.")
    campaign, annotator = campaign_of(project), annotator_for(project, user)
    if not annotator.consented_at and _ask(f"{campaign.consent}\n\nType yes to agree.") != "yes":
        raise WorkbenchError("Rating needs your consent.")
    note(f"{campaign.instructions}\n\n{_HELP}")

    def turn(answer: Answer | None = None) -> Turn:
        taken = take_turn(annotator.pk, campaign.pk, answer, consent=True)
        if feedback := taken.feedback:
            verdict = "Right." if feedback.right else f"The best was {feedback.true + 1}."
            note(f"{verdict} {feedback.explanation}")
        advance(project, someone_idle=taken.lease is None)
        return taken if taken.lease else take_turn(annotator.pk, campaign.pk)

    current = turn()
    while current.lease:
        task = task_for(current.lease)
        note(f"\n[{task.category}] {task.context} {task.opening}".replace("[] ", ""))
        if not (line := _ask("\n".join(f"  {n}. {e}" for n, e in enumerate(task.endings, 1)))):
            break
        try:
            current = turn(_parse(task.token, line))
        except WorkbenchError as error:
            note(str(error))
    else:
        note(why_idle(current))
    answered = current.annotator.answered - annotator.answered
    result(arguments, {"answered": answered}, f"Stored {answered} answer(s).")
