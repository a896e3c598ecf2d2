"""A task as data: a prompt with slots, and an answer of typed fields.

    prompt: "<scene>{scene}<tracking>{tracking} {question:text}"
    answer:
      - " Front:"
      - {choice: front_clearance, options: [low, mid, high], needs: scene}
      - "<future>"
      - {motion: future_motion, sampled: true}
      - "<said>"
      - {text: future_text, max_tokens: 40}
      - {points: waypoints, max_points: 12}
      - "<end>"

`{name}` is filled by the encoder of that name and `{name:text}` by a text value. `{name:other}` gives the input
`name` to the encoder `other`, which slots can thus share. `<name>` is one added token. A points field is read by
the decoder of its own name, and fed back through its `encoder`, by default the one called "points".
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kinelm.errors import KineLMError
from kinelm.geometry.timing import PADDED_SPAN
from kinelm.language.causal_lm import CausalLM
from kinelm.language.fields import Choice, Codes, Field, Text
from kinelm.language.points import TOKEN, Points
from kinelm.tokenizers import MotionTokenizer

_KINDS = {
    "choice": {"options"},
    "motion": set(),
    "text": {"max_tokens"},
    "points": {"max_points", "encoder", "drift", "towards"},
}
#: The language model's block of tokens for one codebook.
CODEBOOK = "codebook {}"


@dataclass(frozen=True)
class Slot:
    """A place in the prompt for an encoder's embeddings, or for a text value."""

    name: str
    #: The encoder's name, or "text".
    filler: str

    @property
    def is_text(self) -> bool:
        return self.filler == "text"


class Task:
    """A task definition in one language model's tokens. Tokens that the model lacks are added to it.

    Attributes:
        weight: How often training picks this task, among those that a window has values for.
        prompt: Fixed tokens and slots, in order.
        tail: The fixed tokens after the last field.
    """

    def __init__(
        self,
        name: str,
        definition: dict[str, Any],
        language_model: CausalLM,
        tokenizer: MotionTokenizer | None,
        encoders: Mapping[str, Any],
        decoders: Mapping[str, Any] | None = None,
    ) -> None:
        self._encoders, self._decoders = encoders, decoders or {}
        self.name, self._model, self._tokenizer = name, language_model, tokenizer
        self._check_keys(definition, {"prompt", "answer"}, {"weight"})
        self.weight = float(definition.get("weight", 1))
        self.prompt: list[list[int] | Slot] = []
        for index, piece in enumerate(re.split(r"\{(\w+(?::\w+)?)\}", definition["prompt"])):
            slot = Slot(piece.partition(":")[0], piece.rpartition(":")[2])
            if index % 2 and not slot.is_text and slot.filler not in encoders:
                raise self._error(
                    f"the prompt has the slot {{{piece}}}, but `encoders` has no {slot.filler!r}"
                )
            self.prompt.append(slot if index % 2 else self._fixed(piece))
        self.fields: list[Field] = []
        self.tail: list[int] = []
        for item in definition["answer"]:
            if isinstance(item, str):
                self.tail += self._fixed(item)
            else:
                self.fields.append(self._field(item))
                self.tail = []
        if not self.fields or len(self.names) < len(self.fields):
            raise self._error("the answer needs at least one field, and each field a name of its own")
        if not any(isinstance(piece, list) and piece for piece in self.prompt):
            raise self._error("the prompt needs some fixed text")

    @property
    def names(self) -> set[str]:
        return {field.name for field in self.fields}

    @property
    def slots(self) -> list[Slot]:
        return [piece for piece in self.prompt if isinstance(piece, Slot)]

    @property
    def point_fields(self) -> list[Points]:
        return [field for field in self.fields if isinstance(field, Points)]

    @property
    def longest_answer(self) -> int:
        return sum(len(f.lead) + f.steps + (f.end is not None) for f in self.fields) + len(self.tail)

    def parse(self, tokens: list[int], wanted: list[Field]) -> tuple[dict[str, Any], int]:
        """Values in freely generated tokens, None where broken, and how many fields broke the template."""
        values: dict[str, Any] = {}
        broken = position = 0
        for field in wanted:
            places = range(position, len(tokens) - len(field.lead) + 1)
            found = next(
                (at for at in places if tokens[at : at + len(field.lead)] == field.lead), len(tokens)
            )
            start = found + len(field.lead)
            body: list[int] = []
            for step, token in enumerate(tokens[start : start + field.steps + 1]):
                if field.complete(body) or not field.legal(step).allows(token):
                    break
                body.append(token)
            values[field.name] = field.decode(body) if field.complete(body) else None
            broken += values[field.name] is None or found != position
            position = start + len(body) if found < len(tokens) else position
        return values, broken or int(tokens[position:] != self.tail)

    def _fixed(self, text: str) -> list[int]:
        tokens = []
        for index, piece in enumerate(re.split(r"(</?\w+>)", text)):
            tokens += [self._model.reserve(piece)] if index % 2 else self._model.tokenize(piece)
        return tokens

    def _field(self, item: dict[str, Any]) -> Field:
        kind = next((kind for kind in _KINDS if isinstance(item, dict) and kind in item), None)
        if kind is None:
            raise self._error(f"{item!r} is neither fixed text nor one of the fields {', '.join(_KINDS)}")
        self._check_keys(item, {kind} | (_KINDS[kind] & {"options"}), {"sampled", "needs"} | _KINDS[kind])
        model, name = self._model, item[kind]
        common = {
            "name": name,
            "lead": self.tail,
            "sampled": item.get("sampled", False),
            "needs": item.get("needs"),
        }
        if kind == "text":
            steps, stop = item.get("max_tokens", 40), model.text_tokenizer.token_to_id(".")
            return Text(**common, steps=steps, end=model.end, full_stop=stop, language_model=model)
        if kind == "choice":
            options = [str(option) for option in item["options"]]
            return Choice(**common, options=options, first=model.reserve(f"{name} {options}", len(options)))
        if kind == "points":
            return self._points(item, common)
        if self._tokenizer is None:
            raise self._error(f"{name} is motion, so the model needs a `tokenizer`")
        books = self._tokenizer.code_vectors
        firsts = [model.reserve(CODEBOOK.format(index), len(book), book) for index, book in enumerate(books)]
        steps = PADDED_SPAN // self._tokenizer.downsampling * len(books)
        return Codes(**common, steps=steps, firsts=firsts, size=books.shape[1])

    def _points(self, item: dict[str, Any], common: dict[str, Any]) -> Points:
        name, shared, steps = item["points"], item.get("encoder", "points"), item.get("max_points", 1)
        if shared not in self._encoders or name not in self._decoders:
            raise self._error(f"{name} is points, so it needs encoders.{shared} and decoders.{name}")
        decoder = self._decoders[name]
        if steps < 1 or (decoder.proposals and steps > 1):
            raise self._error(f"{name} needs a max_points of at least 1, and of exactly 1 with proposals")
        if common["sampled"] and not decoder.proposals:
            raise self._error(f"{name} is sampled, so decoders.{name} needs proposals")
        if (towards := item.get("towards")) not in (
            None,
            *(f.name for f in self.point_fields if f.steps == 1),
        ):
            raise self._error(f"{name} goes towards {towards!r}, which is no earlier field of one point")
        parts = {"token": self._model.reserve(TOKEN), "encoder": self._encoders[shared], "decoder": decoder}
        return Points(
            **common, **parts, steps=steps, drift=item.get("drift", 0.0), towards=towards, horizon=steps
        )

    def _check_keys(self, given: dict[str, Any], required: set[str], optional: set[str]) -> None:
        if unknown := sorted(given.keys() - required - optional):
            raise self._error(f"unknown key {unknown[0]!r}; use {', '.join(sorted(required | optional))}")
        if missing := sorted(required - given.keys()):
            raise self._error(f"{missing[0]!r} is missing")

    def _error(self, problem: str) -> KineLMError:
        return KineLMError(f"tasks.{self.name}: {problem}.")
