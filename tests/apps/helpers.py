import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from django.contrib.auth.models import User
from django.db import connection

from annotation.leases import annotator_for, next_lease
from annotation.votes import Answer, cast_vote
from hellaswag.presets import QUICK
from hellaswag.settings import Judge, Stage
from jobs import worker
from workflow.builds import start_build
from workflow.loop import advance

SETTINGS = replace(
    QUICK,
    generation=replace(QUICK.generation, drafts=24),
    filtering=replace(QUICK.filtering, stages=(Stage(("ngrams",), 6, 3),), embedder=None),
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
    return annotator_for(project, User.objects.get_or_create(username=name)[0])


def answer(lease, letters="luuuuu", best=0, second=1):
    """Given by rank, with the true ending first, and turned into the order that was shown."""
    ranked = lease.showing.endings
    ratings = [_RATINGS[letters[ranked.index(pk)]] for pk in lease.order]
    return Answer(ratings, lease.order.index(ranked[best]), lease.order.index(ranked[second]))


def vote(annotator, *args, **kwargs):
    """Answer the next task as the page would, and return its item."""
    lease = next_lease(annotator)
    cast_vote(annotator, lease.token, answer(lease, *args, **kwargs))
    advance(annotator.project)
    lease.showing.item.refresh_from_db()
    return lease.showing.item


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
