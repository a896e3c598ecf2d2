"""Which captions describe a window's past, and which its future."""

import re

from kinelm.records import Caption

Span = tuple[float, float]
#: Texts, each with how closely its time matches a span: their overlap over their union.
Fits = dict[str, float]

#: Seconds of real motion that a span needs to have a caption.
_SHORTEST = 0.5
# "He left the room" and "right away" name no side.
_NO_SIDE = r"(?<!\bhe )(?<!\bshe )(?<!\bthey )(?<!\bhas )(?<!\bc )(?!right (?:away|next to)\b)"
_SIDES = re.compile(
    _NO_SIDE + r"\b(left|right|(?:(?:counter|anti)[- ]?)?clock[- ]?wise)(?=\b|wards?\b)", re.IGNORECASE
)


def assign(captions: list[Caption], past: Span, future: Span) -> tuple[Fits, Fits]:
    """The captions of a past and of the future that follows it. No text is ever in both.

    A caption fits a span when they share at least half of the shorter of the two. One that fits both
    spans goes to the one that it overlaps more, and to the past on a tie. Of a span's captions, those
    that match it less than half as closely as the best are dropped.
    """
    found: tuple[Fits, Fits] = ({}, {})
    spans = (past, future)
    for caption in captions:
        shared = [_shared(caption, span) for span in spans]
        side = int(shared[1] > shared[0] + 1e-6)
        if shared[side]:
            union = max(caption.end, spans[side][1]) - min(caption.start, spans[side][0])
            found[side][caption.text] = max(shared[side] / union, found[side].get(caption.text, 0))
    before, after = (
        {text: fit for text, fit in side.items() if 2 * fit >= max(side.values())} for side in found
    )
    return before, {text: fit for text, fit in after.items() if text not in found[0]}


def mirrored(text: str) -> str:
    """The text as it would be said of the mirror image."""

    def opposite(match: re.Match[str]) -> str:
        word = match[0].lower()
        other = {"left": "right", "right": "left"}.get(word) or (
            "counterclockwise" if word.startswith("clock") else "clockwise"
        )
        return other.capitalize() if match[0][0].isupper() else other

    return _SIDES.sub(opposite, text)


def _shared(caption: Caption, span: Span) -> float:
    """Seconds that a caption shares with a span that it fits, else zero."""
    length = span[1] - span[0]
    overlap = min(caption.end, span[1]) - max(caption.start, span[0])
    return overlap if length >= _SHORTEST and 2 * overlap >= min(length, caption.end - caption.start) else 0
