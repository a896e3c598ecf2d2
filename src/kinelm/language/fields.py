"""The typed parts of an answer. Each knows its tokens, which of them are legal when, and its value."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kinelm.errors import KineLMError
from kinelm.language.causal_lm import CausalLM


class Legal(NamedTuple):
    """The ids from `start` up to `stop`, less `banned`."""

    start: int
    stop: int
    banned: int | None = None

    def allows(self, token: int) -> bool:
        return self.start <= token < self.stop and token != self.banned


@dataclass(kw_only=True)
class Field:
    """One value of an answer.

    Attributes:
        lead: The fixed tokens that announce the field. They are left out with it.
        sampled: In prediction, drawn for each mode. Otherwise the likeliest token is taken.
        needs: An input without which the field is left out.
        steps: The most tokens to generate.
        end: The token that ends the field early, and is fed after `steps` tokens otherwise.
        full_stop: The token that ends a sentence, in a field of text.
    """

    name: str
    lead: list[int] = field(default_factory=list)
    sampled: bool = False
    needs: str | None = None
    steps: int = 1
    end: int | None = None
    full_stop: int | None = None

    def legal(self, step: int) -> Legal:
        raise NotImplementedError

    def encode(self, value: Any) -> list[int]:
        raise NotImplementedError

    def decode(self, tokens: list[int]) -> Any:
        raise NotImplementedError

    def complete(self, tokens: list[int]) -> bool:
        """Whether these tokens are a whole value, after which the answer moves on."""
        return len(tokens) == self.steps if self.end is None else tokens[-1:] == [self.end]


@dataclass(kw_only=True)
class Choice(Field):
    """One of a few words. Each is a single added token, so a choice takes one step."""

    options: list[str]
    first: int

    def legal(self, step: int) -> Legal:
        return Legal(self.first, self.first + len(self.options))

    def encode(self, value: str) -> list[int]:
        if value not in self.options:
            raise KineLMError(f"{self.name} is {value!r}, but the task's options are {self.options}.")
        return [self.first + self.options.index(value)]

    def decode(self, tokens: list[int]) -> str:
        return self.options[tokens[0] - self.first]


@dataclass(kw_only=True)
class Codes(Field):
    """Motion: a list of steps, each with one code per codebook. Training may give fewer steps."""

    firsts: list[int]
    size: int

    def legal(self, step: int) -> Legal:
        first = self.firsts[step % len(self.firsts)]
        return Legal(first, first + self.size)

    def encode(self, value: list[list[int]]) -> list[int]:
        return [first + code for step in value for first, code in zip(self.firsts, step, strict=True)]

    def decode(self, tokens: list[int]) -> list[list[int]]:
        steps = (
            tokens[start : start + len(self.firsts)] for start in range(0, len(tokens), len(self.firsts))
        )
        return [[token - first for token, first in zip(step, self.firsts, strict=True)] for step in steps]


@dataclass(kw_only=True)
class Text(Field):
    """Free text of at least one token."""

    language_model: CausalLM

    def legal(self, step: int) -> Legal:
        return Legal(0, self.language_model.text_size, None if step else self.end)

    def encode(self, value: str) -> list[int]:
        return [*self.language_model.tokenize(value.strip())[: self.steps], self.language_model.end]

    def decode(self, tokens: list[int]) -> str:
        return " ".join(self.language_model.text_tokenizer.decode(tokens[:-1]).split())


@dataclass(kw_only=True)
class Anything(Field):
    """Any tokens at all: a whole answer in unconstrained decoding."""

    size: int

    def legal(self, step: int) -> Legal:
        return Legal(0, self.size)

    def decode(self, tokens: list[int]) -> list[int]:
        return tokens
