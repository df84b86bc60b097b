"""What annotators are told. An owner can rewrite the consent, instructions and example."""

CONSENT = """\
You will read short texts and judge how they might go on. Some endings were written by a language \
model, and may be nonsense or offensive.

Your answers, your comments and the time that you take are stored, and the answers may be \
published without your name. Some tasks check for attention. You can stop at any time."""

RATE = """\
Read the context, then rate every ending. Likely: it could well come next. Unlikely: it makes \
sense as a sentence, but not here. Gibberish: it is broken or impossible.

Then pick the best ending and the second best. Judge by meaning, not by spelling or length. \
Please use your own judgement, and no AI assistant."""

CHOOSE = """\
Read the context, and choose the ending that most likely came next. One of the four is real.

Please use your own judgement, and no AI assistant."""

# Model-written. The true ending is first.
EXAMPLE = {
    "category": "Making tea",
    "context": "A woman fills a kettle and switches it on. She drops a tea bag into a mug.",
    "opening": "",
    "endings": [
        "When the water boils, she pours it over the bag.",
        "She carries the kettle outside and waters the lawn with it.",
        "The mug switches the woman on and boils a bag of kettles.",
    ],
}
EXAMPLE_EXPLANATION = (
    "The first is likely, and the best. The second is a sound sentence that does not follow: "
    "unlikely. The third is impossible: gibberish."
)
OFF_TOPIC_EXPLANATION = (
    "This is how the text really went on. The other endings are sound sentences from texts about "
    "something else, which makes them unlikely."
)

# By the outcome of a sitting.
FAREWELLS = {
    "finished": "That was the last task. Thank you.",
    "no_work": "There are no more tasks, so you are done early. This counts as finished.",
    "screened_out": "There are no more tasks for you in this study. Thank you for your time.",
    "no_consent": "You have not agreed to take part, so there is nothing to do.",
    "turned_away": "There are no tasks for you in this study. Sorry for the trouble.",
}
LAPSED = "The time for this sitting has run out. If you have accepted it again, reload the page."
OVER = "This sitting is over. Thank you."
