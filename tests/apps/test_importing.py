import json
from collections import Counter

import pytest

from corpus.models import Item, Project
from hellaswag.errors import FormatError
from hellaswag.formats.reading import Reader
from tests.support import texts
from workflow.builds import import_file


@pytest.fixture
def store(tmp_path):
    def store(rows):
        (tmp_path / "f.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return import_file("Demo", Reader(tmp_path / "f.jsonl"))[1]

    return store


def test_splits_go_by_source_with_zero_shot_categories(store):
    store(texts.rows(400, per_source=2, categories=20))
    assert Item.objects.values("source", "split").distinct().count() == 200
    assert Counter(Item.objects.values_list("split", flat=True)) == {
        "train": 280,
        "validation": 60,
        "test": 60,
    }
    zero_shot = Item.objects.filter(zero_shot=True)
    assert {item.split for item in zero_shot} == {"validation", "test"}
    assert not Item.objects.filter(zero_shot=False, category__in=zero_shot.values("category"))


def test_importing_again_adds_nothing(store):
    rows = texts.rows(30)
    assert store([*rows, rows[0]]).added == 30
    again = store([row | {"context": row["context"].upper()} for row in rows])
    assert (again.added, again.duplicates, Item.objects.count()) == (0, 30, 30)


def test_a_bad_last_row_stores_nothing(store):
    with pytest.raises(FormatError, match="Line 1201"):
        store([*texts.rows(1200), {"context": "No ending."}])
    assert not Project.objects.exists()


def test_a_later_item_cannot_bring_a_zero_shot_category_into_training(store):
    store(texts.rows(200, categories=20))
    held, trained = Item.objects.filter(zero_shot=True)[0], Item.objects.filter(split="train")[0]
    first, second = ({**row, "category": held.category} for row in texts.rows(2, seed=1))
    store([first, second | {"source_id": trained.source}])
    joined, conflicting = Item.objects.order_by("number")[200:]
    assert (joined.split, joined.zero_shot) == (held.split, True)
    assert (conflicting.state, conflicting.reason) == ("set_aside", "split_conflict")


def test_the_true_ending_is_normalised_and_its_original_kept(store):
    store([{"context": "A man runs.", "ending": "he  STOPS"}])
    item = Item.objects.get()
    assert (item.true_ending, item.imported_endings) == ("He stops.", ["he STOPS"])


def test_a_users_own_candidates_are_screened_into_the_pool(store):
    store(
        [
            {
                "ctx": "A man runs.",
                "gt_detok": "He stops to rest.",
                "gens": ["he stops to rest", "a dog joins him"],
            }
        ]
    )
    item = Item.objects.get()
    assert (item.state, item.pool.candidates) == ("generated", ["A dog joins him."])


def test_a_finished_benchmark_is_kept_as_written(store):
    row = {"ctx": "A man runs. he", "endings": ["a", "b", "c", "d"]}
    store([row | {"label": 2}, row | {"ctx": "Another."}])
    keyed, unkeyed = Item.objects.order_by("number")
    assert (keyed.state, keyed.true_ending, keyed.pool.candidates) == (
        "filtered",
        "c",
        ["a", "b", "d"],
    )
    assert (unkeyed.reason, unkeyed.imported_endings) == ("no_key", row["endings"])


def test_other_wrong_endings_do_not_make_another_item(store):
    store([{"ctx": "A man runs.", "endings": ["a", "b", "c", "d"], "label": 2}])
    assert store([{"context": "A man runs.", "ending": "c"}]).added == 0


def test_text_reaches_the_database_unchanged(store):
    odd = "A\\N \\t \\. \"b\" 'c' %s é 漢 \N{GRINNING FACE} \\"
    store([{"ctx": odd, "endings": [odd, *"bcd"], "label": 1, "source_id": "\\N"}])
    item = Item.objects.get()
    assert (item.context, item.source, item.imported_endings[0]) == (odd, "\\N", odd)
    assert item.wrong_endings == [odd, "c", "d"]
