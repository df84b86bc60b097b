import json
import shutil
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import services
from tests.support.product import Product
from workflow.sample import PASSAGES

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
MODEL_TIME = 300_000


@pytest.fixture
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        services.lacking("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


def new_page(browser, address):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(error))
    page.goto(address)
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    ).click()


def rate(page, is_true, answered, rejected=0):
    """Answer by keyboard. The first `rejected` wrong endings are called gibberish."""
    expect(page.locator("#answered")).to_have_text(f"{answered} answered")
    expect(page.locator("#task")).to_be_visible()
    endings = page.locator("#endings .text").all_inner_texts()
    true = next(n for n, text in enumerate(endings) if is_true(text))
    letters = list("g" * rejected + "u" * (len(endings) - 1 - rejected))
    letters.insert(true, "l")
    page.keyboard.type(f"{''.join(letters)}{true + 1}{(true + 1) % len(endings) + 1}\n")
    return endings


def test_from_upload_to_download_on_postgresql_redis_and_celery(browser, real_models, tmp_path):
    passages = PASSAGES.read_text().splitlines()[::6]
    (tmp_path / "mine.jsonl").write_text("\n".join(passages))

    def is_true(ending):
        return any(json.loads(line)["text"].lower().endswith(ending.lower()) for line in passages)

    with services.postgres() as database_url, services.redis() as redis_url:
        product = Product(tmp_path, DATABASE_URL=database_url, REDIS_URL=redis_url)
        with product.serving("--no-sample") as server:
            owner = new_page(browser, server.link)
            press(owner, "New project")
            owner.get_by_label("Name").fill("Everyday")
            owner.get_by_label("File", exact=True).set_input_files(tmp_path / "mine.jsonl")
            press(owner, "Import")
            owner.get_by_label("Preset").select_option("quick")
            owner.get_by_text("Change the preset's choices").click()
            owner.get_by_label("Drafts for each item").fill("12")
            owner.get_by_label("Most rounds in a stage").fill("1")
            owner.get_by_label("Do not fine-tune").check()
            owner.get_by_label("Skip the check").check()
            press(owner, "Start")
            expect(owner.locator("progress")).to_be_visible()
            owner.get_by_role("link", name="Start validation").click(timeout=MODEL_TIME)
            owner.get_by_label("People for each item").fill("1")
            owner.get_by_label("A person may see").check()
            press(owner, "Save and send items")
            expect(owner.locator(".chart circle")).to_have_count(2)

            press(owner, "Members")
            owner.get_by_label("Username").fill("rater")
            press(owner, "Add")
            rater = new_page(browser, owner.locator("#invitation").inner_text())
            for field in rater.locator("[type=password]").all():
                field.fill("long and unusual")
            press(rater, "Save the password")
            press(rater, "Rate")
            rejected = rate(rater, is_true, 0, rejected=3)
            assert len(rejected) == 6
            for answered in range(1, 40):
                rate(rater, is_true, answered)
            expect(rater.locator("#answered")).to_have_text("40 answered")

            press(owner, "Overview")
            press(owner, "Retrain now")
            expect(owner.locator("#retraining tbody tr")).to_have_count(1, timeout=MODEL_TIME)
            press(owner, "Release approved items")
            with owner.expect_download(timeout=MODEL_TIME) as download:
                owner.get_by_role("link", name="Download").click(timeout=MODEL_TIME)
            with zipfile.ZipFile(download.value.path()) as archive:
                data = [
                    archive.read(name) for name in archive.namelist() if name.endswith(".jsonl")
                ]
            rows = [json.loads(line) for text in data for line in text.splitlines()]
            assert len(rows) == 39
            for row in rows:
                truths = [is_true(ending) for ending in row["endings"]]
                assert sorted(truths) == [False, False, False, True]
                assert row.get("label") == (None if row["split"] == "test" else truths.index(True))
            assert rater.goto(f"{server.site}/projects/everyday/").status == 404
            assert owner.errors == rater.errors == []


def test_a_reload_or_a_lost_reply_loses_no_answer_and_doubles_none(browser, tmp_path):
    rows = [
        {"ctx": f"Scene {n}.", "endings": ["right", "a", "b", "c"], "label": 0} for n in range(3)
    ]
    (tmp_path / "f.jsonl").write_text("\n".join(map(json.dumps, rows)))
    product = Product(tmp_path)
    product.run("import", tmp_path / "f.jsonl", "--project", "demo")
    product.run("validate", "--project", "demo", "--votes", 1)
    with product.serving("--no-worker") as server:
        page = new_page(browser, server.link)
        press(page, "Rate")
        page.get_by_label("Gibberish").nth(1).check()
        page.reload()
        expect(page.get_by_label("Gibberish").nth(1)).to_be_checked()
        page.keyboard.type("\n")
        expect(page.locator("#problem")).to_have_text("Rate ending 1.")
        page.keyboard.type("uuu21\n")
        expect(page.locator("#problem")).to_contain_text("best ending gibberish")

        def lose_the_reply(route):
            route.fetch()
            route.abort()

        page.route("**/next-task/", lose_the_reply, times=1)
        page.keyboard.type("13\n")
        expect(page.locator("#problem")).to_contain_text("cannot be reached")
        expect(page.locator("#answered")).to_have_text("1 answered")
        assert page.errors == []
    assert product.json("status", "--project", "demo")["validation"]["votes"] == 1
