import json
import zipfile

import openpyxl
from playwright.sync_api import expect

from tests.support import services
from tests.support.pages import AGREE, new_page, press
from tests.support.product import Product
from workflow.sample import PASSAGES

MODEL_TIME = 300_000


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
    book = openpyxl.Workbook()
    for row in [{"category": "Kind", "text": "Story"}, *map(json.loads, passages)]:
        book.active.append([row["category"], row["text"]])
    book.save(tmp_path / "mine.xlsx")

    def is_true(ending):
        return any(json.loads(line)["text"].lower().endswith(ending.lower()) for line in passages)

    with services.postgres() as database_url, services.redis() as redis_url:
        product = Product(tmp_path, DATABASE_URL=database_url, REDIS_URL=redis_url)
        with product.serving("--no-sample") as server:
            owner = new_page(browser, server.link)
            press(owner, "New project")
            owner.get_by_label("Name").fill("Everyday")
            owner.get_by_label("File", exact=True).set_input_files(tmp_path / "mine.xlsx")
            press(owner, "Preview")
            expect(owner.locator("#preview")).to_contain_text("Its columns: kind, story")
            owner.get_by_label("Columns").fill("text=Story, category=Kind")
            press(owner, "Preview")
            expect(owner.locator("#preview li")).to_have_count(5)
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
            for label, value in (
                ("Fewest votes", 1),
                ("Most votes", 1),
                ("Quiz", 0),
                ("Tasks for", 0),
            ):
                owner.get_by_label(label).fill(str(value))
            owner.get_by_label("Retrain after").fill("")  # by the button alone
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
            press(rater, AGREE)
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
                    archive.read(name) for name in archive.namelist() if name.startswith("data/")
                ]
            rows = [json.loads(line) for text in data for line in text.splitlines()]
            assert len(rows) == 39
            for row in rows:
                truths = [is_true(ending) for ending in row["endings"]]
                assert sorted(truths) == [False, False, False, True]
                assert row.get("label") == (None if row["split"] == "test" else truths.index(True))
            assert rater.goto(f"{server.site}/projects/everyday/").status == 404
            assert owner.errors == rater.errors == []
