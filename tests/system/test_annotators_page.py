import json
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.pages import AGREE, new_page, press, violations
from tests.support.product import Product

LONG = "and the people in the room go on talking about it for quite a long while afterwards"


@contextmanager
def serving(tmp_path, rows, *options):
    (tmp_path / "f.jsonl").write_text("\n".join(json.dumps(row | {"label": 0}) for row in rows))
    product = Product(tmp_path)
    product.run("import", tmp_path / "f.jsonl", "--project", "demo")
    product.run("validate", "--project", "demo", "--votes", 1, *options)
    with product.serving("--no-worker") as server:
        server.product = product
        yield server


def scenes(count, wrong="abc", padding=""):
    return [
        {
            "ctx": f"Scene{n} opens{padding * 3}.",
            "endings": [f"{word} {n}{padding}." for word in ("Right", *wrong)],
        }
        for n in range(count)
    ]


def start(browser, address, **size):
    page = new_page(browser, address, **size)
    press(page, "Rate")
    press(page, AGREE)
    expect(page.locator("#task")).to_be_visible()
    return page


def true_place(page):
    texts = page.locator("#endings .text").all_inner_texts()
    return next(n for n, text in enumerate(texts, 1) if text.startswith("Right"))


def test_a_reload_or_a_lost_reply_loses_no_answer_and_doubles_none(browser, tmp_path):
    with serving(tmp_path, scenes(3)) as server:
        page = start(browser, server.link)
        page.get_by_label("Comment").fill("lug 123")
        page.get_by_label("Gibberish").nth(1).check()
        page.reload()
        expect(page.get_by_label("Gibberish").nth(1)).to_be_checked()
        expect(page.get_by_label("Comment")).to_have_value("lug 123")
        page.keyboard.type("\n")
        expect(page.locator("#problem")).to_have_text("Rate ending 1.")
        page.keyboard.type("uuu21\n")
        expect(page.locator("#problem")).to_contain_text("best ending gibberish")

        def lose_the_reply(route):
            route.fetch()
            route.abort()

        page.route("**/turn/", lose_the_reply, times=1)
        page.keyboard.type("13\n")
        expect(page.locator("#problem")).to_contain_text("cannot be reached")
        expect(page.locator("#answered")).to_have_text("1 answered")
        assert page.errors == []
    assert server.product.json("status", "--project", "demo")["validation"]["votes"] == 1


def test_quiz_skip_flag_and_correction(browser, tmp_path):
    with serving(tmp_path, scenes(45), "--quiz-size", 1, "--check-every", 0) as server:
        page = start(browser, server.link)
        expect(page.locator("#mode")).to_have_text("Quiz question 1")
        true = true_place(page)
        page.keyboard.type(f"uuuu{true}{true % 4 + 1}\n")
        expect(page.locator("#feedback")).to_contain_text("Right. This is how")
        assert violations(page) == []
        page.keyboard.type("\n")
        skipped = page.locator("#context").inner_text()
        press(page, "Skip")
        expect(page.locator("#context")).not_to_have_text(skipped)
        flagged, true = page.locator("#context").inner_text(), true_place(page)
        press(page, "The context is broken")
        expect(page.locator("#answered")).to_have_text("1 answered")
        assert server.product.json("status", "--project", "demo")["states"]["dropped"] == 1
        page.reload()
        press(page, "Correct my last answer")
        expect(page.locator("#context")).to_have_text(flagged)
        page.keyboard.type(f"uuuu{true}{true % 4 + 1}\n")
        expect(page.locator("#context")).not_to_have_text(flagged)
        states = server.product.json("status", "--project", "demo")["states"]
        assert (states["approved"], states["dropped"], page.errors) == (1, 0, [])


def test_the_page_is_small_self_contained_accessible_and_fits_one_screen(browser, tmp_path):
    with serving(tmp_path, scenes(3, "abcde", f" {LONG}")) as server:
        signed_in = new_page(browser, server.link).context.storage_state()
        cold = browser.new_context(storage_state=signed_in, viewport={"width": 1366, "height": 768})
        page, responses = cold.new_page(), []
        page.on("response", lambda response: responses.append(response))
        page.goto(f"{server.site}/projects/demo/rate/")
        expect(page.locator("#intro")).to_be_visible()
        assert violations(page) == []
        press(page, AGREE)
        expect(page.locator(".ending")).to_have_count(6)
        assert all(response.url.startswith(server.site) for response in responses)
        assert sum(len(response.body()) for response in responses) < 100_000
        assert page.evaluate("document.documentElement.scrollHeight") <= 768
        page.keyboard.type("lugluu12")
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert violations(page) == []
        page.keyboard.type("\n")
        expect(page.locator("#answered")).to_have_text("1 answered")
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_right_to_left_text_and_its_keyboard_work(browser, tmp_path):
    row = {"ctx": "رجل يفتح الباب.", "endings": ["يدخل.", "يطير.", "ينام.", "يسبح."]}
    with serving(tmp_path, [row]) as server:
        page = start(browser, server.link)
        expect(page.locator("#context")).to_have_css("direction", "rtl")
        expect(page.locator("#ending0")).to_have_css("direction", "rtl")
        page.dispatch_event("body", "keydown", {"key": "م", "code": "KeyL"})
        expect(page.get_by_label("Likely", exact=True).first).to_be_checked()
