from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from hellaswag.leaks import Exposure, find_leaks
from hellaswag.scratch import scratch_database
from hellaswag.splits import Dealer, assign_folds
from tests.support.properties import seeded

corpora = st.dictionaries(
    st.tuples(st.integers(0, 60).map(str), st.sampled_from("abcdefghij")),
    st.integers(1, 4),
    max_size=60,
)


def deal(new, seed=0, old=(), before=None):
    database = scratch_database()
    dealer = Dealer(database, seed)
    dealer.add((s, c, old[s, c], before.sources[s], c in before.held_out) for s, c in old)
    dealer.add((source, category, size, None, False) for (source, category), size in new.items())
    dealer.deal()
    dealer.sources = dict(database.execute("SELECT source, split FROM sources"))
    return dealer


def test_about_half_of_validation_and_test_is_zero_shot():
    items = {(f"s{n}", f"c{n % 40}"): 1 for n in range(1000)}
    splits = deal(items)
    assert Counter(splits.sources.values()) == {"train": 700, "validation": 150, "test": 150}
    assert Counter(splits.held_out.values()) == {"validation": 3, "test": 3}


def test_too_few_categories_are_not_held_out():
    assert deal({(f"s{n}", "ab"[n % 2]): 1 for n in range(50)}).held_out == {}


@seeded
@given(corpora, st.integers(0, 9))
def test_a_held_out_category_lies_wholly_in_its_split(items, seed):
    splits = deal(items, seed)
    for source, category in items:
        assert splits.sources[source] == splits.held_out.get(category, splits.sources[source])


@seeded
@given(corpora, corpora)
def test_a_second_import_moves_nothing_and_holds_out_nothing_seen(first, second):
    before = deal(first)
    after = deal(second, 0, first, before)
    assert before.sources.items() <= after.sources.items()
    assert before.held_out.items() <= after.held_out.items()
    assert (after.held_out.keys() - before.held_out.keys()).isdisjoint(c for _, c in first)


@seeded
@given(st.lists(st.integers(0, 30).map(str), min_size=1), st.integers(2, 5))
def test_folds_differ_by_at_most_one_source(sources, count):
    folds = assign_folds(sources, count, 0)
    sizes = [sum(folds[source] == fold for source in sources) for fold in range(count)]
    assert max(sizes) - min(sizes) <= max(Counter(sources).values())


def test_a_leak_is_found_inside_a_longer_sentence_but_only_for_guarded_items():
    holder = Exposure("Then THE DOG, barks at us.", "It sleeps.", False)
    assert find_leaks([Exposure("A cat walks.", "The dog barks.", True), holder]) == {0}
    assert find_leaks([Exposure("A cat walks.", "The dog barks.", False), holder]) == set()


phrases = st.lists(st.sampled_from("abc"), min_size=1, max_size=6).map(" ".join)


@seeded
@given(st.lists(st.builds(Exposure, phrases, phrases, st.booleans()), max_size=12))
def test_no_kept_guarded_ending_stands_in_another_kept_context(items):
    leaks = find_leaks(items)
    kept = [(index, item) for index, item in enumerate(items) if index not in leaks]
    assert all(items[index].guarded for index in leaks)
    for index, item in kept:
        others = [other.context for place, other in kept if place != index]
        assert not (item.guarded and any(item.true_ending in context for context in others))
