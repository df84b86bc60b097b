import pytest
from hypothesis import given
from hypothesis import strategies as st

from hellaswag.formats import cells
from hellaswag.screening import Prompt, screen
from hellaswag.text import normalise_ending, split_sentences, tidy, words
from tests.support.properties import seeded

messy = st.text("abcXYZ  .,!?;:'\"()-’…3", max_size=40)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("A man runs. he falls! Does he get up?", 3),
        ("Dr. Lee adds 1.5 cups, e.g. of milk. She stirs.", 2),
        ('She says "stop." He stops.', 2),
        ("He says no. She leaves.", 2),
        ("Take bus no. 5 home.", 1),
        ("他打开门。他走进去。", 2),
        ("No stop at all", 1),
    ],
)
def test_sentences_are_counted(text, count):
    assert len(split_sentences(text)) == count


@seeded
@given(messy)
def test_splitting_loses_no_character(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "written",
    [
        "then,she doesn’t  STOP",
        " Then , she does n't stop . ",
        "then -- she doesn't stop!!!",
        "\"Then, she doesn't stop…",
    ],
)
def test_ways_of_writing_one_ending_come_out_alike(written):
    assert normalise_ending(written, "A woman runs.") == "Then, she doesn't stop."


def test_capitals_come_from_the_context_alone():
    context = "A chemist in Oslo weighs NaCl. Water boils."
    assert (
        normalise_ending("in OSLO i add nacl to Water", context) == "In Oslo I add NaCl to water."
    )


def test_an_ending_that_finishes_a_sentence_gets_no_capital():
    assert normalise_ending("Falls. he gets up", "He runs.", continues=True) == "falls. He gets up."


@seeded
@given(messy)
def test_case_and_spacing_give_nothing_away(text):
    expected = normalise_ending(text, "A man runs.")
    assert normalise_ending(text.swapcase(), "A man runs.") == expected
    assert normalise_ending(f" {text.replace(' ', '  ')}\t", "A man runs.") == expected


@seeded
@given(st.lists(st.sampled_from(["cat", "Runs", ",", ".", "!", "(", '"', "-"]), max_size=10))
def test_normalising_keeps_every_word(parts):
    text = " ".join(parts)
    assert words(normalise_ending(text, "A man runs.")) == words(text)


PROMPT = Prompt("A man fills a kettle. He waits by the stove.", "He pours the water into a cup.")


def test_a_draft_is_cut_to_the_true_endings_sentences_and_normalised():
    assert screen(PROMPT, [" the dog barks loudly! It runs. And"]) == ["The dog barks loudly."]
    two = Prompt(PROMPT.context, "He pours. He drinks.")
    assert screen(two, ["The dog barks loudly. It runs. And", "It rains all day."]) == [
        "The dog barks loudly. It runs."
    ]


@pytest.mark.parametrize(
    "draft",
    [
        "He walks over to the",
        "He calls out to Mr.",
        "he pours water into the cup.",
        "He pours the water into a mug.",
        "He waits by the stove.",
        "Yes.",
        "See www.example.org for more.",
        "He walks\nout of the room.",
        "",
    ],
)
def test_unusable_drafts_are_dropped(draft):
    assert screen(PROMPT, [draft]) == []


def test_duplicates_are_dropped():
    assert len(screen(PROMPT, ["The dog barks loudly.", "a dog barks, LOUDLY!"])) == 1


@seeded
@given(st.text(st.characters(max_codepoint=127)))
def test_plain_text_is_cut_and_tidied_as_any_other_is(text):
    assert [*words(text), "é"] == words(f"{text} é")
    if "\0" not in text:
        assert cells.text(text, "cell", optional=True) == tidy(text)
