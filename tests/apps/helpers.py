import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.utils import timezone

from annotation.models import Slot
from annotation.people import annotator_for
from annotation.turns import take_turn
from annotation.votes import Answer
from hellaswag.presets import QUICK
from hellaswag.settings import Judge, Stage
from jobs import worker
from workflow.builds import start_build
from workflow.loop import Policy, advance, campaign_of

SETTINGS = replace(
    QUICK,
    generation=replace(QUICK.generation, drafts=24),
    filtering=replace(
        QUICK.filtering,
        stages=(Stage(("ngrams",), 6, 3),),
        embedder=None,
        reader=None,
        matcher=None,
    ),
    judges=(Judge("tfidf"),),
)
_RATINGS = {"l": "likely", "u": "unlikely", "g": "gibberish"}


def briefly(folds=3):
    """One round, and no judges."""
    stages = (Stage(("ngrams",), 1, folds),)
    return replace(SETTINGS, filtering=replace(SETTINGS.filtering, stages=stages), judges=())


def finished(job):
    job = worker.finish(job)
    assert job.status == "done", job.error
    return job


def build(project, settings=SETTINGS, seed=0):
    return finished(start_build(project, settings, seed))


def person(project, name):
    user = User.objects.get_or_create(username=name)[0]
    project.members.get_or_create(user=user, defaults={"role": "annotator"})
    return annotator_for(project, user)


def signed_in(project, role, name=None):
    user = User.objects.create_user(name or role)
    project.members.create(user=user, role=role)
    client = Client()
    client.force_login(user)
    return client


def plain(votes=3, **options):
    """A fixed number of votes, with no quiz and no checks."""
    fixed = {"min_votes": votes, "max_votes": votes, "quiz_size": 0, "check_every": 0}
    return Policy(**fixed | {"pause_careless": False} | options)


def turn(annotator, given=None, campaign=None):
    campaign = campaign or campaign_of(annotator.project)
    return take_turn(annotator.pk, campaign.pk, given, consent=True)


def next_lease(annotator, campaign=None):
    lease = turn(annotator, campaign=campaign).lease
    return lease and annotator.leases.get(pk=lease.pk)


def answer(lease, letters="luuuuu", best=0, second=1, **extras):
    """Given by rank, with the true ending first, and turned into the order that was shown."""
    ratings = [_RATINGS[letters[rank]] for rank in lease.order]
    picks = lease.order.index(best), lease.order.index(second)
    return Answer(lease.token, ratings, *picks, **{"seconds": 60} | extras)


def vote(annotator, *args, **kwargs):
    """Answer the next task, leave the one after it to others, and return the item."""
    lease = next_lease(annotator)
    turn(annotator, answer(lease, *args, **kwargs))
    expire_leases(holder=annotator)
    advance(annotator.project)
    return lease.showing.item


def expire_leases(**filters):
    held = Slot.objects.exclude(holder=None).filter(**filters)
    held.update(held_until=timezone.now() - timedelta(seconds=1))


def race(work, inputs):
    """Call `work` on each input at the same moment, each on its own connection."""
    gate = threading.Barrier(len(inputs))

    def run(value):
        gate.wait()
        try:
            return work(value)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(inputs)) as pool:
        return list(pool.map(run, inputs))


def lineups(project):
    items = project.items.exclude(lineup=None).select_related("lineup")
    return {item.number: (item.lineup.wrong, item.lineup.reserves) for item in items}
