"""Tasks whose answers are known: worked examples, quiz questions and hidden checks."""

import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from annotation import people, texts
from annotation.models import Action, Campaign, Role, Showing, Standing, Vote
from annotation.showings import content_of, lock_all, lock_item
from corpus.models import UNSENT, Item, Project, Reason, Split, State
from hellaswag.errors import WorkbenchError
from hellaswag.off_topic import off_topic_endings
from hellaswag.screening import Prompt
from hellaswag.seeds import derive_rng, derive_seed
from hellaswag.text import normalise_ending, words
from hellaswag.verdicts import NEEDED_WRONG, SHOWN_WRONG, Outcome

FEWEST_ITEMS = 40  # a smaller project can spare none
FEWEST_CHECKS, MOST_CHECKS, ITEMS_A_CHECK = 3, 40, 25
UNFAIR_AFTER, UNFAIR_SHARE, RELIABLE_BELOW = 3, 0.4, 0.1
_LOOKED_AT = 2000
_IN_PLAY = (State.IMPORTED, *UNSENT, State.VALIDATING, State.APPROVED)


def keyed(project: Project, *roles: Role) -> QuerySet[Showing]:
    wanted = roles or (Role.EXAMPLE, Role.QUIZ, Role.CHECK)
    return project.showings.filter(role__in=wanted).order_by("pk")


def wrong_endings_shown(project: Project) -> int:
    """How many a real task has, and so how many a check needs in order to look like one."""
    ready = project.items.filter(state__in=(State.FILTERED, State.VALIDATING, State.APPROVED))
    lineups = ready.values_list("lineup__wrong", "lineup__reserves")[:50]
    sizes = Counter(min(SHOWN_WRONG, len(wrong) + len(reserves)) for wrong, reserves in lineups)
    return max(sizes, key=sizes.__getitem__, default=SHOWN_WRONG)


def _create(
    campaign: Campaign, role: str, content: Mapping[str, Any], explanation: str, source: str = ""
) -> Showing:
    return Showing.objects.create(
        project_id=campaign.project_id,
        campaign=campaign,
        role=role,
        source=source or f"keyed-{uuid.uuid4().hex}",
        content=content,
        explanation=explanation,
    )


def add_example(campaign: Campaign) -> None:
    _create(campaign, Role.EXAMPLE, texts.EXAMPLE, texts.EXAMPLE_EXPLANATION)


@transaction.atomic
def write(
    campaign: Campaign,
    role: str,
    prompt: Prompt,
    wrong_endings: Sequence[str],
    explanation: str,
    replacing: Showing | None = None,
) -> Showing:
    """An edit is a new task that retires the old, so that earlier answers keep their meaning."""
    endings, needed = [prompt.true_ending, *wrong_endings], wrong_endings_shown(campaign.project)
    if role != Role.EXAMPLE and len(wrong_endings) != needed:
        raise WorkbenchError(f"Give {needed} wrong endings, so that it looks like a real task.")
    if len({tuple(words(ending)) for ending in endings}) < len(endings):
        raise WorkbenchError("Two of the endings are the same.")
    if role != Role.CHECK and not explanation:
        raise WorkbenchError("An example or a quiz question needs an explanation.")
    if role == Role.CHECK:  # or its letter case would give it away
        endings = [
            normalise_ending(e, prompt.context, continues=bool(prompt.opening)) for e in endings
        ]
    item = Item(category=prompt.category, context=prompt.context, opening=prompt.opening)
    if replacing:
        set_retired(replacing, True)
    source = replacing.source if replacing else ""
    return _create(campaign, role, content_of(item, endings), explanation, source)


def unanimous(project: Project) -> QuerySet[Showing]:
    """Approved showings in which two or more people all picked the true ending."""
    return project.showings.filter(
        outcome=Outcome.APPROVED, agreement=1, wanted__gte=2, item__state=State.APPROVED
    )


@transaction.atomic
def promote(item: Item, role: str, explanation: str, by: User) -> Showing:
    """The item leaves the benchmark."""
    showing = lock_all(item.pk)
    item = lock_item(showing)
    if not unanimous(item.project).filter(pk=showing.pk).exists():
        raise WorkbenchError("Only an approved item on which everyone agreed can be promoted.")
    siblings = item.project.items.filter(source=item.source, state__in=_IN_PLAY).exclude(pk=item.pk)
    if role != Role.CHECK and siblings.exists():
        raise WorkbenchError(
            "Everyone would see this item, and it gives away others from its source. Make it a "
            "check instead."
        )
    if role != Role.CHECK and not explanation:
        raise WorkbenchError("A quiz question needs an explanation.")
    showing.overruled = True
    showing.save(update_fields=["overruled"])
    item.showings.exclude(review="").update(review="")
    Item.objects.filter(pk=item.pk).update(state=State.SET_ASIDE, reason=Reason.USED_AS_CHECK)
    Action.objects.create(
        project_id=item.project_id, user=by, verb="promoted", item=item, note=role
    )
    return _create(showing.campaign, role, showing.content, explanation, item.source)


@transaction.atomic
def supply(campaign: Campaign) -> None:
    """Build the quiz and the checks that the campaign asks for, if the project has never had any.

    Each is a real context and its true ending among sentences from other topics.
    """
    project = campaign.project
    counts = dict(keyed(project).order_by().values_list("role").annotate(Count("pk")))
    wants_quiz = campaign.quiz_size and Role.QUIZ not in counts
    wants_checks = campaign.check_every and Role.CHECK not in counts
    if not (wants_quiz or wants_checks) or (total := project.items.count()) < FEWEST_ITEMS:
        return
    checks = min(MOST_CHECKS, max(FEWEST_CHECKS, total // ITEMS_A_CHECK))
    roles = [Role.QUIZ] * (campaign.quiz_size if wants_quiz else 0)
    roles += [Role.CHECK] * (checks if wants_checks else 0)
    if not (donors := _donors(project, len(roles))):
        return
    needed = max(NEEDED_WRONG, wrong_endings_shown(project))
    pooled = project.items.exclude(pool=None).select_related("pool").order_by("shuffle")
    others = [(i.prompt, wrong) for i in pooled[:_LOOKED_AT] for wrong in i.pool.candidates[-1:]]
    answers = project.items.values_list("true_ending", flat=True).iterator()
    rng = derive_rng(project.seed, "checks")
    found = off_topic_endings([donor.prompt for donor in donors], others, answers, needed, rng)
    for role, donor, endings in zip(roles, donors, found, strict=False):
        if len(endings) > needed:
            _create(campaign, role, content_of(donor, endings), texts.OFF_TOPIC_EXPLANATION)
            spent = Q(pk=donor.pk) | Q(source=donor.source, state__in=(State.IMPORTED, *UNSENT))
            project.items.filter(spent).update(state=State.SET_ASIDE, reason=Reason.USED_AS_CHECK)


def _donors(project: Project, count: int) -> list[Item]:
    """A donor's whole source is spent, so first those with nothing left to lose."""
    spare = Q(state=State.SET_ASIDE) | Q(state=State.FILTERED, split=Split.TRAIN)
    spent = project.items.filter(reason=Reason.USED_AS_CHECK).values("source")
    items = project.items.filter(spare).exclude(true_ending="").exclude(source__in=spent)
    unshown = items.exclude(source__in=project.showings.values("source"))
    candidates = list(unshown.order_by("-state", "-shuffle")[:_LOOKED_AT])
    in_play = project.items.filter(source__in={c.source for c in candidates}, state__in=_IN_PLAY)
    costs = Counter(dict(in_play.values_list("source").annotate(Count("pk"))))
    # A tenth of the project at most, and in any case an item for each task.
    allowance = max(count, project.items.count() // 10)
    donors: list[Item] = []
    for item in sorted(candidates, key=lambda item: (costs[item.source], derive_seed(item.source))):
        if len(donors) < count and costs[item.source] <= allowance:
            donors.append(item)
            allowance -= costs.pop(item.source, 0)
    return donors


def shortage(campaign: Campaign) -> str:
    """Empty unless people are working without the quiz or the checks that were asked for."""
    live = Counter(keyed(campaign.project).filter(retired=False).values_list("role", flat=True))
    lacking = []
    if live[Role.QUIZ] < campaign.quiz_size:
        lacking.append(f"{live[Role.QUIZ]} of {campaign.quiz_size} quiz questions")
    if campaign.check_every and live[Role.CHECK] < FEWEST_CHECKS:
        lacking.append(f"{live[Role.CHECK]} hidden checks")
    return f"There are {' and '.join(lacking)}." if lacking and campaign.slots.exists() else ""


def set_retired(showing: Showing, retired: bool) -> None:
    """A retired check is no longer handed out, and no longer counts for or against anyone."""
    Showing.objects.filter(pk=showing.pk).update(retired=retired)
    if showing.role != Role.CHECK:
        return

    def tally_again() -> None:
        answered = Exists(Vote.objects.filter(showing=showing, annotator=OuterRef("pk")))
        annotators = showing.project.annotators.filter(answered)
        for pk in list(annotators.values_list("pk", flat=True)):
            with transaction.atomic():
                annotator = people.locked(showing.project.annotators.all()).get(pk=pk)
                people.tally_again(annotator)
                annotator.save(update_fields=people.TALLY_FIELDS)

    # Afterwards, since a vote locks its annotator before the showing.
    transaction.on_commit(tally_again)


@transaction.atomic
def overrule(showing: Showing, *, retired: bool) -> None:
    """An owner's word, after which it no longer retires by itself."""
    Showing.objects.filter(pk=showing.pk).update(overruled=True)
    set_retired(showing, retired)


def with_results(showings: QuerySet[Showing], among: Q | None = None) -> QuerySet[Any]:
    counted = Q(votes__standing=Standing.COUNTED) & (among or Q())
    return showings.annotate(
        answers=Count("votes", filter=counted),
        passes=Count("votes", filter=counted & Q(votes__best=0)),
    )


def retire_unfair(project: Project) -> None:
    """Checks and quiz questions that reliable people miss."""
    reliable = {
        Role.CHECK: Q(
            votes__annotator__carelessness__lt=RELIABLE_BELOW, votes__annotator__answered__gte=5
        ),
        # Including those whom this very question may have failed.
        Role.QUIZ: Q(votes__annotator__quiz_right__gte=3),
    }
    for role, among in reliable.items():
        live = keyed(project, role).filter(retired=False, overruled=False)
        for showing in with_results(live, among):
            misses = showing.answers - showing.passes
            if misses >= UNFAIR_AFTER and misses >= UNFAIR_SHARE * showing.answers:
                set_retired(showing, True)
