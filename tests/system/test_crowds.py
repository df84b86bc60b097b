"""The product as separate processes, against the stand-ins."""

import json
import os
import re
import signal
import sqlite3
from contextlib import ExitStack, closing, contextmanager

import pytest
from playwright.sync_api import expect

from annotation.crowds.standins.mturk import MTurkStandIn
from annotation.crowds.standins.prolific import ProlificStandIn
from annotation.crowds.standins.server import Fault
from tests.support.pages import AGREE, new_page, press, violations
from tests.support.product import Product
from tests.support.services import free_port, wait_until
from tests.system.test_annotators_page import scenes, true_place

expect.set_options(timeout=30_000)


def imported(tmp_path, rows, **environment):
    (tmp_path / "f.jsonl").write_text("\n".join(json.dumps(row | {"label": 0}) for row in rows))
    product = Product(tmp_path, **environment)
    product.run("import", tmp_path / "f.jsonl", "--project", "demo")
    return product


@contextmanager
def launched(browser, tmp_path, stand_in):
    """Yields the admin's page of a crowd that they have launched, with two tasks a sitting."""
    port = free_port()
    environment = {k: v if isinstance(v, str) else v[0] for k, v in stand_in.settings().items()}
    environment |= {"PUBLIC_URL": f"http://127.0.0.1:{port}", "CROWD_POLL_SECONDS": "0"}
    product = imported(tmp_path, scenes(2), CROWD_SETTLE_SECONDS="0.1", **environment)
    product.run("validate", "--project", "demo", "--votes", 1, "--quiz-size", 0)
    with product.serving("--port", port, "--no-worker") as server:
        admin = new_page(browser, server.link)
        admin.product = product
        admin.goto(f"{server.site}/projects/demo/crowds/")
        press(admin, f"Launch on {stand_in.name}")
        for label, value in (("Tasks in a", "2"), ("Budget", "20"), ("Hours before", "0")):
            admin.get_by_label(label).fill(value)
        assert violations(admin) == []
        press(admin, "See the cost")
        assert violations(admin) == []
        admin.get_by_role("button", name="Launch, and spend up to").click()
        expect(admin.locator("#money")).to_contain_text("20.00")
        yield admin


def reconcile(product):
    (crowd,) = product.json("crowds", "--project", "demo", "--reconcile")["crowds"]
    return crowd


def work(page, keyboard):
    press(page, AGREE)
    for answered in range(2):
        expect(page.locator("#answered")).to_have_text(f"{answered} of 2 answered")
        expect(page.locator("#task")).to_be_visible()
        true = true_place(page)
        page.locator("#context").click()
        keyboard.type(f"uuuu{true}{true % 4 + 1}\n")


def test_a_hit_is_done_in_a_cross_site_frame_that_gets_no_cookies(browser, tmp_path):
    with MTurkStandIn().serving() as mturk, launched(browser, tmp_path, mturk) as admin:
        reconcile(admin.product)
        worker = new_page(browser, mturk.address)
        press(worker, "Preview")
        expect(worker.frame_locator("iframe").locator("main")).to_contain_text("fills a kettle")
        press(worker, "Accept the HIT")
        expect(worker.frame_locator("iframe").locator("#agree")).to_be_visible()
        frame = worker.frames[1]
        script = "document.cookie = 'a=b; SameSite=None; Secure', document.cookie"
        assert (frame.evaluate(script), admin.evaluate(script).count("a=b")) == ("", 1)
        work(frame, worker.keyboard)
        assert reconcile(admin.product)["owed"] == 0
        press(frame, "Submit the HIT")
        expect(frame.locator("h1")).to_have_text("The HIT is submitted")
        assert reconcile(admin.product)["paid"] == mturk.accounts()["spent"] == 360
        expect(admin.locator("#sittings")).to_contain_text("$3.00 paid")
        assert violations(admin) == worker.errors == admin.errors == []
        assert admin.product.json("status", "--project", "demo")["states"]["approved"] == 2


def test_a_prolific_sitting_is_paid_once_although_the_worker_is_killed_in_mid_payment(
    browser, tmp_path
):
    pay = "POST bulk-bonus-payments/ID/pay"
    with (
        ProlificStandIn().serving() as prolific,
        launched(browser, tmp_path, prolific) as admin,
        ExitStack() as stack,
    ):
        product = admin.product
        product.run("prolific-webhooks")
        reconcile(product)
        reconcile(product)
        participant = new_page(browser, prolific.address)
        press(participant, "Take part")
        work(participant, participant.keyboard)
        expect(participant.locator("main")).to_contain_text("Its code is COMPLETED")
        assert prolific.deliver() == [204] * 4

        def kill_at(operation):
            """Once the platform has acted, and before it has replied."""
            with product.background("worker") as worker:
                prolific.after[operation] = lambda: os.kill(worker.pid, signal.SIGKILL)
                assert worker.wait(60) == -signal.SIGKILL
            with closing(sqlite3.connect(tmp_path / "home/db.sqlite3")) as database:
                states = database.execute("SELECT state FROM annotation_payment ORDER BY id")
                assert states.fetchall()[-1] == ("sending",)

        stack.enter_context(product.background("scheduler"))
        prolific.planned["POST submissions/ID/transition"] = [Fault.LOST_REPLY]
        kill_at("POST submissions/ID/transition")
        press(admin, "Sitting 1")
        admin.get_by_label("Amount in GBP").fill("1.50")
        admin.get_by_label("Reason for the bonus").fill("Thank you.")
        press(admin, "Send the bonus")
        assert violations(admin) == []
        kill_at(pay)
        with product.background("worker"):
            wait_until(lambda: admin.reload() and admin.get_by_text("£1.50 paid").count(), "it")
        assert [(entry.kind, entry.amount) for entry in prolific.ledger] == [
            ("reward", 300),
            ("bonus", 150),
        ]


@pytest.mark.parametrize(("crowd", "rows"), [("mturk", scenes(50)), ("prolific", scenes(9, "a"))])
def test_a_rehearsal_pays_everyone_once_and_leaves_the_project_untouched(tmp_path, crowd, rows):
    product = imported(tmp_path, rows, PROLIFIC_TOKEN="real", PUBLIC_URL="https://example.org")

    def dump():
        with closing(sqlite3.connect(tmp_path / "home/db.sqlite3")) as database:
            return list(database.iterdump())

    before = dump()
    found = product.json("rehearse", "--project", "demo", "--crowd", crowd, "--sittings", 3)
    assert (found["finished"] == found["paid"] >= 2, found["paid_twice"]) == (True, 0)
    assert min(found["faults"], found["bonuses"], found["votes"]) > 0
    assert dump() == before


@pytest.mark.slow
def test_a_walk_through_serves_until_it_is_stopped(browser, tmp_path):
    product = imported(tmp_path, scenes(3))
    with product.background("rehearse", "--project", "demo", "--crowd", "mturk", "--walk") as walk:
        found = wait_until(lambda: re.search(r"http://localhost\S+", walk.log.read_text()), "it")
        page = new_page(browser, found[0])
        wait_until(lambda: page.reload() and page.get_by_text("Preview").count(), "a HIT")
        walk.terminate()
        assert walk.wait(20) == 0
