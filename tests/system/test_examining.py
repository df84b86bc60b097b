import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from hellaswag_site.cli import main
from tests.support.datasets import items, pairs, saved, with_tell
from tests.support.pages import new_page, press, violations
from tests.support.product import Product


def test_an_audit_needs_no_database_and_no_model_and_a_flag_exits_zero(tmp_path):
    product, path = Product(tmp_path), saved(with_tell(pairs(200)), tmp_path)
    script = "import sys, hellaswag_site.cli as c; sys.exit(c.main() or 'torch' in sys.modules)"
    options = ["--json", "--html", tmp_path / "r.html", "--hard", tmp_path / "hard.jsonl"]
    done = subprocess.run(
        [sys.executable, "-c", script, "audit", path, *options],
        env=product.environment,
        capture_output=True,
        check=True,
    )
    found = json.loads(done.stdout)
    assert found["flagged"]
    assert found["probes"][0].keys() >= {"name", "accuracy", "low", "high", "baseline", "flagged"}
    assert len((tmp_path / "hard.jsonl").read_text().splitlines()) == found["hard"]
    assert b"%" in done.stderr
    assert not (tmp_path / "home").exists()


def test_models_are_scored_on_files(tmp_path, tiny_models, capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    first, second = (saved(with_tell(items(100, seed)), tmp_path) for seed in (0, 1))
    found = run("evaluate", first, "--model", tiny_models[0], "--misses", tmp_path / "m.jsonl")
    assert found["intervals"]["acc"]["low"] < found["acc"] < found["intervals"]["acc"]["high"]
    assert len((tmp_path / "m.jsonl").read_text().splitlines()) == round(
        100 * (1 - found["acc_norm"])
    )
    assert run("evaluate", first, "--baseline", "fasttext", "--train", second)["acc"] > 0.7
    table = run("transfer", first, f"{first},{second}", "--baseline", "fasttext")
    assert [[cell["items"] for cell in row["cells"]] for row in table["rows"]] == [[20, 100]] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("audit", "Name a file"),
        ("audit {0} --hard {0}", "would be overwritten"),
        ("audit {0} --html {0}/r.html", "a folder that exists"),
        ("evaluate {0}", "Say what to score"),
        ("evaluate {0} --model m --epochs 1", "need --baseline"),
        ("evaluate {0} --baseline esim --without position", "Only DeIsTe"),
        ("transfer {0}", "two datasets or more"),
    ],
)
def test_a_request_that_cannot_work_says_why(tmp_path, capsys, arguments, message):
    assert main(arguments.format(saved(items(5), tmp_path)).split()) == 1
    assert message in capsys.readouterr().err


def test_from_an_audit_to_a_tagged_miss_in_the_browser(browser, tmp_path):
    product, dataset = Product(tmp_path), with_tell(items(100))
    product.run("import", saved(dataset, tmp_path), "--project", "demo")
    product.run("export", "--project", "demo", "--unvalidated", "--out", tmp_path / "out")
    with product.serving() as server:
        page = new_page(browser, server.link)
        page.goto(f"{server.site}/projects/demo/audits/")
        press(page, "New audit")
        press(page, "Start the audit")
        expect(page.locator("main")).to_contain_text("found a shortcut", timeout=60_000)
        assert violations(page) == []
        press(page, "Evaluations")
        press(page, "Score predictions")
        page.get_by_label("The model's name").fill("Always A")
        count = len((tmp_path / "out/data/test.jsonl").read_text().splitlines())
        (tmp_path / "a.lst").write_text("A\n" * count)
        page.get_by_label("File", exact=True).set_input_files(tmp_path / "a.lst")
        press(page, "Score the predictions")
        page.get_by_label("ambiguity").first.check()
        page.get_by_role("button", name="Save the tags").first.click()
        expect(page.get_by_role("link", name="ambiguity: 1")).to_be_visible()
        assert violations(page) == page.errors == []
