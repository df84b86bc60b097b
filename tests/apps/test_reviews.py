import csv
import io
import json

import numpy as np
import pytest

from annotation import people, reviews
from annotation.faults import write_faults
from annotation.figures import validation_figures
from annotation.models import Slot
from filtering.cases import case_loader
from filtering.models import Vectors
from hellaswag.errors import WorkbenchError
from hellaswag.formats.reading import Reader
from tests.apps.helpers import answer, next_lease, person, plain, turn, vote
from workflow.builds import import_file
from workflow.loop import start_validation


@pytest.fixture
def showing(project):
    """One item, approved by a split vote."""
    start_validation(project, plain(3, batch_size=1, target=1))
    for name, best in zip("abc", (0, 1, 0), strict=True):
        item = vote(person(project, name), best=best, second=2)
    return item.showings.get()


def fresh(showing):
    return showing.project.items.get(pk=showing.item_id)


def test_a_verdict_left_in_doubt_waits_for_a_reviewer(showing, admin):
    assert (showing.review, list(reviews.queue(showing.project))) == ("disputed", [showing.item])
    reviews.dismiss(showing, admin, "Fine.")
    assert (fresh(showing).state, list(reviews.queue(showing.project))) == ("approved", [])
    assert list(showing.item.actions.values_list("user", "verb", "note")) == [
        (admin.pk, "dismissed", "Fine.")
    ]


def test_a_reviewers_decision_outlasts_an_exclusion(showing, admin):
    reviews.approve(showing, {1, 2}, admin)
    people.set_excluded(person(showing.project, "a"), True, admin)
    assert (fresh(showing).state, fresh(showing).lineup.wrong) == ("approved", showing.wrong[2:])
    assert validation_figures(showing.project).approved_by_reviewers == 1


def test_dropping_an_open_item_frees_its_places_and_keeps_a_late_vote(project, admin):
    start_validation(project, plain(batch_size=1, target=1))
    annotator = person(project, "a")
    lease = next_lease(annotator)
    reviews.drop(lease.showing, admin)
    turn(annotator, answer(lease))
    assert (fresh(lease.showing).reason, Slot.objects.count()) == ("reviewer", 0)
    assert annotator.votes.get().standing == "surplus"


def test_replacing_sends_the_item_out_again_and_a_stale_page_is_refused(showing, admin):
    reserve = fresh(showing).lineup.reserves[0]
    reviews.replace(showing, {1}, admin)
    assert (fresh(showing).lineup.wrong, Slot.objects.count()) == ([*showing.wrong[1:], reserve], 3)
    with pytest.raises(WorkbenchError, match="has changed since"):
        reviews.drop(showing, admin)


def test_an_edit_is_recorded_and_rated_afresh(showing, admin):
    item, endings = showing.item, showing.endings
    size = len(item.pool.candidates)
    Vectors.objects.create(
        item=item, packed=Vectors.pack({"fluency": np.ones((size + 1, 2))}), paraphrases=[]
    )
    reviews.edit(showing, "A new context.", [*endings[:5], "a NEW ending"], admin)
    assert f"{endings[5]!r} became 'A new ending.'" in item.actions.get().note
    lease = next_lease(person(showing.project, "d"))
    assert lease.showing.content["context"] == fresh(showing).context == "A new context."
    assert lease.showing.endings == [*endings[:5], "A new ending."]
    (case,) = case_loader(item.project_id)([item.number])
    assert case.question(case.wrong).vectors["fluency"].shape == (6, 2)
    for name, letters in zip("def", ("lluuuu", "lluuuu", "luuuuu"), strict=True):
        vote(person(showing.project, name), letters)
    assert fresh(showing).lineup.wrong == [*showing.wrong[1:4], size]


def test_a_reviewer_who_has_seen_the_answer_is_not_asked_to_rate_it(project, admin):
    start_validation(project, plain(batch_size=1, target=1))
    reviewer = person(project, "admin")
    lease = next_lease(reviewer)
    reviews.note_seen(lease.showing, admin)
    assert next_lease(reviewer) is None
    turn(reviewer, answer(lease))
    assert reviewer.votes.get().standing == "surplus"


def test_a_finished_benchmark_gives_a_cleaned_subset_and_its_faults(tmp_path):
    rows = [{"ctx": f"={n}.", "endings": ["a", "b", "c", "d"], "label": 0} for n in range(4)]
    (tmp_path / "f.jsonl").write_text("\n".join(map(json.dumps, rows)))
    project, _ = import_file("Old", Reader(tmp_path / "f.jsonl"))
    start_validation(project, plain(1))
    annotator = person(project, "a")
    clean = vote(annotator)
    vote(annotator, "lugu")
    vote(annotator, "uluu", best=1, second=0)
    vote(annotator, flag="broken_context")
    assert list(project.items.filter(state="approved")) == [clean]
    text = io.StringIO()
    write_faults(project, text)
    found = list(csv.DictReader(io.StringIO(text.getvalue())))
    assert sorted((row["fault"], row["ending"]) for row in found) == [
        ("flagged: the context is broken", ""),
        ("true ending was not preferred", "a"),
        ("wrong ending is gibberish", "c"),
        ("wrong ending is plausible", "b"),
    ]
    assert all(row["context"].startswith("'=") for row in found)
