"""Sentences, words, and the one normalisation that true and generated endings share."""

import re
import unicodedata

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201b\u2032`\u00b4", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u2033\u00ab\u00bb", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u200b\ufeff\u00ad", "")
    | {"\u2026": "."}
)
# Stops of scripts that need no space after them (CJK), or that have their own (Arabic, Indic).
_WIDE_STOPS = "\u3002\uff01\uff1f"
STOPS = ".!?\u061f\u06d4\u0964" + _WIDE_STOPS
CLOSERS = "\"')]\u201d\u2019\u300d"
_TITLES = frozenset({"mr", "mrs", "ms", "dr", "prof", "st", "mt", "vs", "e.g", "i.e", "cf"})
_ABBREVIATIONS = frozenset({"etc", "approx", "fig", "oz", "lb", "lbs", "tsp", "tbsp", "ft"})

_TAIL = f"[{re.escape(CLOSERS)}]*"
_BOUNDARY = re.compile(rf"(?<![{STOPS}])[{STOPS}]++{_TAIL}+(?=\s)|[{_WIDE_STOPS}]+{_TAIL}")
_FINISHED = re.compile(rf"[{STOPS}]{_TAIL}$")
_INITIALISM = re.compile(r"(?:[a-z]\.)+[a-z]")
_CJK = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_CJK}]|[^\W_{_CJK}]+")
_ASCII_WORDS = bytes(byte if bytes([byte]).isalnum() else 32 for byte in range(256)).lower()


def tidy(text: str) -> str:
    """Collapse white space and compose accents; change nothing that a reader would see."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def words(text: str) -> list[str]:
    """Lower-cased words. Scripts written without spaces count one word a character."""
    if text.isascii():  # the same, and faster
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return _WORD.findall(text.lower())


def spaced(text: str) -> str:
    """With spaces around each character of the scripts that write none between words."""
    return re.sub(f"[{_CJK}]", r" \g<0> ", text)


def split_sentences(text: str) -> list[str]:
    """Split at sentence stops. Letter case is ignored, since captions often have none."""
    sentences, start = [], 0
    for boundary in _BOUNDARY.finditer(text):
        before, after = text[start : boundary.start()], text[boundary.end() : boundary.end() + 20]
        if _WORD.search(before) and not _abbreviated(before, boundary[0], after):
            sentences.append(text[start : boundary.end()].strip())
            start = boundary.end()
    if rest := text[start:].strip():
        if sentences and not _WORD.search(rest):
            sentences[-1] += f" {rest}"
        else:
            sentences.append(rest)
    return sentences


def _abbreviated(before: str, stop: str, after: str) -> bool:
    if stop != ".":
        return False
    last = before.rsplit(None, 1)[-1].lower().lstrip("(\"'")
    if last == "no":
        return after.lstrip()[:1].isdigit()
    return last in _TITLES or last in _ABBREVIATIONS or bool(_INITIALISM.fullmatch(last))


def is_finished(text: str) -> bool:
    """Whether the text ends with a sentence stop, and not with a title such as "Dr."."""
    text = text.rstrip()
    return bool(_FINISHED.search(text)) and text.rsplit(None, 1)[-1][:-1].lower() not in _TITLES


def normalise_ending(ending: str, context: str, *, continues: bool = False) -> str:
    """Rewrite an ending so that its case, spacing and punctuation say nothing of its author.

    The ending's own letter case is discarded. A word gets capitals from the way that the context
    writes it, or from opening a sentence. `continues` marks an ending that finishes a sentence
    which the context began.
    """
    text = tidy(ending.translate(_TYPOGRAPHY)).lower()
    if text.count('"') % 2:
        text = tidy(text.replace('"', " "))
    if text.count("(") != text.count(")"):
        text = tidy(re.sub(r"[()]", " ", text))
    text = re.sub(r"\s*-{2,}\s*|\s+-\s+", ", ", text)
    text = re.sub(r" (?=[,;:.!?)%](?!\d))|(?<=\() | (?=n't\b|'(?:s|re|ve|ll|d|m)\b)", "", text)
    text = re.sub(r"[,;:.!]*\?[,;:.!?]*", "?", text)
    text = re.sub(r"[,;:]*[.!][,;:.!]*[.!]|[,;:]+[.!]|!", ".", text)
    text = re.sub(r"([,;:])[,;:]+", r"\1", text)
    text = re.sub(r"([,;])(?=[^\W\d])", r"\1 ", text)
    text = text.lstrip(",;:.?- ").rstrip(",;:- ")
    if not text:
        return ""
    if not _FINISHED.search(text):
        text += "\u3002" if re.match(f"[{_CJK}]", text[-1]) else "."
    spellings = _spellings(context)
    text = _WORD.sub(lambda word: spellings.get(word[0], word[0]), text)
    sentences = [
        sentence if continues and number == 0 else _capitalise(sentence)
        for number, sentence in enumerate(split_sentences(text))
    ]
    return re.sub(f"(?<=[{_WIDE_STOPS}]) ", "", " ".join(sentences))


def _spellings(context: str) -> dict[str, str]:
    """Words that the context capitalises for a reason other than opening a sentence."""
    spellings, plain = {"i": "I"}, set()
    for sentence in split_sentences(context):
        for position, word in enumerate(_WORD.findall(sentence)):
            if word.islower():
                plain.add(word)
            elif (position > 0 and len(word) > 1) or word[1:] != word[1:].lower():
                spellings[word.lower()] = word
    return {word: spelling for word, spelling in spellings.items() if word not in plain}


def _capitalise(sentence: str) -> str:
    return _WORD.sub(lambda word: word[0][0].upper() + word[0][1:], sentence, count=1)
