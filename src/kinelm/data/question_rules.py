"""Reading a model's questions, and deciding which to keep."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from kinelm.records import Question

KINDS = ("object", "place", "color", "object nature", "number", "other")
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_MAX_ANSWER_WORDS = 10


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b", re.IGNORECASE)


_PEOPLE = _any_of(
    r"persons? people humans? m[ae]n wom[ae]n boys? girls? child(?:ren)? kids? bab(?:y|ies) lady guy someone "
    r"somebody wearer he she his her him who wearing holding held (?<!-)hands?(?!\s(?:soap|towel)|-) "
    r"arms?(?!\schair) fingers? wrists? foot feet hair face (?<!table\s)(?<!chair\s)legs? "
    r"shirt jeans pants"
)
_UNANSWERED = _any_of(
    r"unknown unclear unsure unanswerable cannot can't unable sorry nothing none n/a "
    r"not\s(?:visible|sure|known)"
)
#: Answers about the picture do not hold for the room.
_PICTURE = _any_of("image picture(?!\\sframe) photo foreground background")
#: What an answer of each kind must hold. A count of zero means that the thing asked about was imagined.
_FITTING = {
    "color": _any_of(
        "black white gr[ae]y silver gold red orange yellow green blue purple pink brown beige tan cream teal"
    ),
    "place": re.compile(r"^(?!(?:in|on|inside|outside|indoors|here|there)$)"),
    "number": re.compile(rf"^(?:{'|'.join(_NUMBERS[1:])}|[0-9]{{2}})$"),
}
_NAME = re.compile(r"(?:.* is )?(?:(?:an?|the) )?([a-z-]{2,}(?: [a-z-]+){0,2})")
_ITEM = re.compile(r"^[\W\d]*([a-z][a-z _]*?)\W*\|\s*(?:Q:)?([^|\n]*)\|[ \t]*(?:A:)?([^|\n]*)\|?\s*$", re.I)


def parse_items(reply: str) -> list[Question]:
    """The lines of the form `kind | question | answer`, also in a list or a table. Others are dropped."""
    items = filter(None, map(_ITEM.match, reply.splitlines()))
    return [Question(m[2], m[3], m[1].lower().replace("_", " ").replace("colour", "color")) for m in items]


def object_names(replies: Iterable[str]) -> list[str]:
    """The distinct things, other than people, in replies that should each name one in a few words."""
    matches = (_NAME.fullmatch(reply.lower().strip(" .\n")) for reply in replies)
    names = dict.fromkeys(match[1] for match in matches if match)
    return [
        name for name in names if not any(words.search(name) for words in (_PEOPLE, _UNANSWERED, _PICTURE))
    ]


def tidy(item: Question) -> Question:
    """The item with plain spacing, and its answer in lower case with small numbers as words."""
    answer = " ".join(item.answer.lower().split()).strip(" .!\"'*")
    answer = {str(number): word for number, word in enumerate(_NUMBERS)}.get(answer, answer)
    return replace(item, question=" ".join(item.question.split()).strip(' "*'), answer=answer)


def fault(item: Question) -> str | None:
    """Why a tidied item is of no use: "malformed", "unanswered", "people" or "off the point". Else None."""
    question, answer = item.question.lower(), item.answer
    if item.kind not in KINDS or not re.fullmatch(r"\w[^?<>]* [^?<>]*\?", question):
        return "malformed"
    if not re.search(r"\w", answer) or _UNANSWERED.search(answer):
        return "unanswered"
    if len(answer.split()) > _MAX_ANSWER_WORDS or re.search(r"[?<>]", answer):
        return "malformed"
    if _PEOPLE.search(f"{question} {answer}"):
        return "people"
    closed = re.match(r"(is|are|does|do|can|has|have) ", question) and " or " not in question
    core = re.escape(re.sub(r"^(an?|the) ", "", answer))
    echo = " or " not in question and re.search(rf"\b{core}\b", question)
    unfit = item.kind in _FITTING and not _FITTING[item.kind].search(answer)
    if bool(closed) != (answer in ("yes", "no")) or echo or unfit or _PICTURE.search(answer):
        return "off the point"
    return None


def filter_questions(items: Iterable[Question]) -> list[Question]:
    """The tidied items without a fault, each question once for each time.

    A question whose copies disagree is dropped, since it does not single out one thing.
    """
    copies: dict[tuple[str, int, float | None], list[Question]] = defaultdict(list)
    for item in map(tidy, items):
        if not fault(item):
            copies[item.question.lower(), item.scene, item.time].append(item)
    return [same[0] for same in copies.values() if len({item.answer for item in same}) == 1]
