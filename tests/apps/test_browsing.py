"""Pages for looking around: uploads, items, runs and pace."""

import csv
import os
from dataclasses import replace
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotation import reviews
from annotation.models import Vote
from corpus import searching
from corpus.models import Project
from dashboard.views import importing
from jobs import worker
from jobs.models import Job
from tests.apps.helpers import person, plain, signed_in, vote
from workflow import counts
from workflow.loop import campaign_of, start_validation
from workflow.models import StoredCounts
from workflow.pace import pace
from workflow.status import project_status
from workflow.stories import find_items


def test_a_file_is_uploaded_once_previewed_corrected_and_imported(admin, client, settings):
    client.force_login(admin)
    form = {"name": "Mine", "ending_sentences": 1}
    for _ in range(2):  # the first is abandoned, a day ago
        for stale in settings.MEDIA_ROOT.glob("uploads/*"):
            os.utime(stale, (0, 0))
        file = SimpleUploadedFile("mine.csv", b"Scene,Next\nHe runs.,He stops.\nShe sits.,\n")
        page = client.post("/new/", form | {"file": file, "preview": ""})
    assert (page.context["columns"], "No header row" in page.text) == (["scene", "next"], True)
    form |= {"ticket": page.context["form"].upload.ticket, "columns": "context=Scene, ending=Next"}
    assert "Line 3" in client.post("/new/", form).text
    assert "Choose a file" in client.post("/new/", form | {"ticket": form["ticket"][1:]}).text
    form["skip_bad_rows"] = "on"
    assert "He stops." in client.post("/new/", form | {"preview": ""}).text
    assert not Project.objects.exists()
    assert "1 row(s) were left out. Line 3" in client.post("/new/", form, follow=True).text
    assert (Project.objects.get().items.count(), [*settings.MEDIA_ROOT.glob("uploads/*")]) == (
        1,
        [],
    )


def test_an_item_is_found_and_tells_its_story(project):
    start_validation(project, plain(1))
    item = vote(person(project, "a"), "lggguu", comment="<i>Odd</i>")
    owner = signed_in(project, "owner")
    for text in (item.context[3:].upper(), f"#{item.number}"):
        found = owner.get("/projects/demo/items/", {"q": text, "split": item.split})
        assert list(found.context["page"]) == [item]
    page = owner.get(f"/projects/demo/items/{item.number}/")
    (_, [(_, marks)]), (second, votes) = page.context["showings"]
    assert (marks, second.number, votes) == (["L best", "G second", "G", "G", "U", "U"], 2, [])
    assert sum(ending.is_new for ending in page.context["steps"][-1].endings) == 3
    assert "&lt;i&gt;Odd" in page.text


def test_a_runs_chart_is_saved_with_the_figures_of_the_page(project):
    owner, run = signed_in(project, "owner"), project.runs.get(kind="filter")
    estimate, address = run.rounds.get().headline[1], f"/projects/demo/runs/{run.pk}/chart."
    assert str(estimate) in owner.get("/projects/demo/history/").text
    (row,) = csv.DictReader(owner.get(f"{address}csv").text.splitlines())
    assert float(row["low"]) == pytest.approx(estimate.low, abs=1e-4)
    assert str(estimate) in "".join(
        ElementTree.fromstring(owner.get(f"{address}svg").text).itertext()
    )


def test_the_pace_is_that_of_the_last_hour_and_more_votes_cost_no_more_queries(project):
    start_validation(project, plain(1))
    owner, annotator, sizes = signed_in(project, "owner"), person(project, "a"), []
    for _ in range(2):
        for _ in range(12):
            vote(annotator)
        with CaptureQueriesContext(connection) as queries:
            for page in ("", "items/", "history/", "annotators/", "review/", "audits/"):
                assert owner.get(f"/projects/demo/{page}").status_code == 200
        sizes.append(len(queries))
    assert sizes[0] == sizes[1]
    Vote.objects.update(created_at=timezone.now() - timedelta(minutes=30))
    assert pace(campaign_of(project), 100).votes_an_hour == 48
    Vote.objects.update(created_at=timezone.now() - timedelta(hours=2))
    assert (
        pace(campaign_of(project), 100).votes_an_hour,
        pace(campaign_of(project), 100).done_at,
    ) == (
        0,
        None,
    )


def test_a_large_projects_counts_are_stored_dated_and_renewed_only_while_watched(
    project, monkeypatch
):
    monkeypatch.setattr(counts, "LARGE", 10)
    start_validation(project, plain(1))
    owner = signed_in(project, "owner")
    owner.get("/projects/demo/")
    vote(person(project, "a"))
    StoredCounts.objects.update(fresh_until=timezone.now())
    counts.recount_wanted()
    page = owner.get("/projects/demo/")
    assert (page.context["status"].validation.votes, "were counted" in page.text) == (0, True)
    assert project_status(project).validation.votes == 1
    counts.recount_wanted()
    assert replace(counts.recent_counts(project), counted_at=None) == counts.exact_counts(project)
    assert "60 items, 1 approved" in owner.get("/").text


def test_a_search_finds_the_same_with_and_without_the_listing_and_after_an_edit(project, admin):
    def numbers(text):
        return sorted(item.number for item in find_items(project, q=text))

    start_validation(project, plain(1))
    before = {text: numbers(text) for text in ("ROPE", "topic 3", "source-0-1", "%", "r_pe")}
    assert searching.list_more(project) == 60
    assert {text: numbers(text) for text in before} == before
    assert [bool(found) for found in before.values()] == [True, True, True, False, False]
    showing = project.showings.exclude(item=None).first()
    reviews.edit(showing, "A zebra grazes.", showing.endings, admin)
    assert numbers("Zebra") == [showing.item.number]


def test_paging_forwards_and_back_shows_every_item_once(project):
    owner, pages, query = signed_in(project, "owner"), [], {}
    while not pages or pages[-1].after is not None:
        pages.append(owner.get("/projects/demo/items/", query).context["page"])
        query = {"after": pages[-1].after}
    assert [item.number for page in pages for item in page] == list(range(60))
    back = owner.get("/projects/demo/items/", {"before": pages[1].before}).context["page"]
    assert (back.items, back.before, back.amount) == (pages[0].items, None, "60 items")


def test_a_large_upload_goes_to_a_job_whose_page_says_what_went_wrong(admin, client, monkeypatch):
    monkeypatch.setattr(importing, "MOST_ITEMS", 6)
    client.force_login(admin)
    rows = "".join(f"Scene {n}.,Then {n}.\n" for n in range(9))
    file = SimpleUploadedFile("mine.csv", f"context,ending\n{rows}Last.,\n".encode())
    address = client.post("/new/", {"name": "Mine", "file": file, "ending_sentences": 1}).url
    worker.finish(Job.objects.get())
    assert "Failed. mine.csv: Line 11" in client.get(address).text
    assert not Project.objects.get().items.exists()


def test_agreement_is_charted_by_round_and_saved(project):
    start_validation(project, plain(1))
    annotator = person(project, "a")
    for best in (0, 0, 0, 2):
        vote(annotator, "luluuu" if best else "luuuuu", best)
    text = signed_in(project, "owner").get("/projects/demo/agreement.csv").text
    assert text.splitlines()[1] == "1,0.75,0.3006,0.9544,4,0"
