"""Pages for looking around: uploads, items, runs and pace."""

import csv
import os
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotation.models import Vote
from corpus.models import Project
from tests.apps.helpers import person, plain, signed_in, vote
from workflow.loop import campaign_of, start_validation
from workflow.pace import pace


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
    for text in (item.context[3:].upper(), item.source, f"#{item.number}"):
        found = owner.get("/projects/demo/items/", {"q": text, "split": item.split})
        assert list(found.context["page"]) == [item]
    page = owner.get(f"/projects/demo/items/{item.number}/")
    (_, [(_, marks)]), (second, votes) = page.context["showings"]
    assert (marks, second.number, votes) == (["L best", "G second", "G", "G", "U", "U"], 2, [])
    assert sum(is_new for _, is_new, _ in page.context["lineups"][-1]["endings"]) == 3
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
    owner, annotator, counts = signed_in(project, "owner"), person(project, "a"), []
    for _ in range(2):
        for _ in range(12):
            vote(annotator)
        with CaptureQueriesContext(connection) as queries:
            for page in ("", "items/", "history/", "annotators/", "review/", "audits/"):
                assert owner.get(f"/projects/demo/{page}").status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]
    Vote.objects.update(created_at=timezone.now() - timedelta(minutes=30))
    assert pace(campaign_of(project)).votes_an_hour == 48
    Vote.objects.update(created_at=timezone.now() - timedelta(hours=2))
    assert (pace(campaign_of(project)).votes_an_hour, pace(campaign_of(project)).done_at) == (
        0,
        None,
    )
