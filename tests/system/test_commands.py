import json
import subprocess
import sys
import urllib.request

import pytest

from tests.support import texts
from tests.support.product import Product, tiny_build
from tests.support.services import wait_until


@pytest.fixture
def product(tmp_path):
    return Product(tmp_path)


@pytest.fixture
def csv_file(tmp_path):
    return texts.write_csv(tmp_path / "items.csv", texts.rows(120))


def test_build_simulate_and_export(product, csv_file, tiny_models, tmp_path):
    build = (*tiny_build(tiny_models, csv_file), "--limit", 100)
    first = product.run(*build, "--json")
    assert "figures are loose" in first.stderr
    assert json.loads(first.stdout)["items"] == 100
    assert product.json(*build) == json.loads(first.stdout)
    assert (
        "--unvalidated"
        in product.run("export", "--project", "demo", "--out", tmp_path / "out", check=False).stderr
    )

    simulated = product.json("simulate", "--project", "demo", "--retrain-every", 40)
    assert simulated["retrainings"][0]["lineups_changed"] > 0
    exported = product.json("export", "--project", "demo", "--out", tmp_path / "out")
    assert exported["items"] == simulated["states"]["approved"] >= 50
    assert "**Simulated.**" in (tmp_path / "out/README.md").read_text()
    train = product.json("read", tmp_path / "out/data/train.jsonl")["items"]
    true_endings = {row["context"]: row["ending"] for row in texts.rows(120)}
    assert len(train) == exported["splits"]["train"]["items"]
    assert all(row["endings"][row["label"]] == true_endings[row["context"]] for row in train)

    assert product.json("measure", "--project", "demo", "--items", 20)["finished"] == 0
    (study,) = product.json("simulate", "--project", "demo")["human_accuracy"]
    assert (study["simulated"], study["finished"]) == (True, 20)
    people = product.json("annotators", "--project", "demo")["annotators"]
    busiest = max(people, key=lambda row: row["answered"])["id"]
    assert product.json("exclude", busiest, "--project", "demo")["status"] == "excluded"
    assert product.run("faults", "--project", "demo").stdout.startswith("item,source_id,state")


def test_a_finished_benchmark_is_rated_in_the_terminal(product, tmp_path):
    row = {"ctx": "A man runs.", "endings": ["a", "b", "c", "d"], "label": 0}
    (tmp_path / "f.jsonl").write_text(json.dumps(row))
    assert product.json("import", tmp_path / "f.jsonl", "--project", "demo")["added"] == 1
    product.run("validate", "--project", "demo", "--votes", 2)
    rated = product.run("rate", "--project", "demo", stdin="yes\nwhat?\nllll 1 1\nuulu 3 1\n")
    assert "must be different" in rated.stderr
    assert product.json("status", "--project", "demo")["validation"]["votes"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--limit", 12), "Too few items to filter: 12"),
        (("--generator", "no-such/model"), "'no-such/model' is not a folder here"),
        (("--encoding", "utf-16"), "not valid utf-16"),
    ],
)
def test_a_build_that_cannot_work_says_why_and_stores_nothing(tmp_path, csv_file, options, message):
    product = Product(tmp_path, HF_HUB_OFFLINE="1")
    done = product.run("build", csv_file, "--project", "demo", *options, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert product.json("projects") == {"projects": {}}


def test_read_needs_no_database(product, csv_file):
    lines = product.run("read", csv_file).stdout.splitlines()
    row = texts.rows(1)[0]
    assert json.loads(lines[0]) == {"endings": [row.pop("ending")], "label": 0} | row
    assert not (product.folder / "home").exists()


def test_aggregate_needs_no_database(product, tmp_path):
    votes = [f"={item},{worker},{item % 2 - 1}" for item in range(9) for worker in "abcde"]
    (tmp_path / "v.csv").write_text("\n".join(["item,worker,label", *votes]))
    header, *rows = product.run("aggregate", tmp_path / "v.csv", "--replay").stdout.splitlines()
    assert header == "item,label,confidence,votes"
    assert [row.split(",")[1::2] for row in rows] == [[str(n % 2 - 1), "2"] for n in range(9)]
    assert rows[0].startswith("'=0,")
    assert not (product.folder / "home").exists()


def test_a_web_process_never_loads_torch(product):
    script = (
        "import sys, hellaswag_site.wsgi, hellaswag_site.urls, hellaswag_site.commands.serving;"
        "print(sorted({'torch', 'transformers', 'dashboard.views.actions'} & set(sys.modules)))"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", script], env=product.environment, text=True
    )
    assert loaded.strip() == "['dashboard.views.actions']"


def test_without_models_the_site_still_starts_and_says_what_to_do(tmp_path):
    product = Product(tmp_path, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "no-models"))
    with product.serving() as server:
        wait_until(lambda: "press Resume" in server.log.read_text(), "the advice")
        browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
        assert browser.open(f"{server.site}/healthz").status == 200
        browser.open(server.link)
        page = browser.open(f"{server.site}/projects/sample/").read().decode()
        assert "Check the name and the network connection" in page
        port = server.site.rpartition(":")[2]
        assert (
            "Choose another with --port" in product.run("serve", "--port", port, check=False).stderr
        )
