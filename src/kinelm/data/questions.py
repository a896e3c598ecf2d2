"""Semantic questions about a room, written by a vision-language model and then filtered."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import cycle
from typing import Any, Literal

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from kinelm.data.corpus import Corpus, StoredClip
from kinelm.data.pretrained import load_pretrained
from kinelm.data.question_rules import KINDS, filter_questions, object_names, parse_items
from kinelm.errors import KineLMError
from kinelm.records import Clip, Question, Video

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
#: An image, a request about it and the most tokens of a reply, to the reply.
Asker = Callable[[np.ndarray, str, int], str]
Style = Literal["simple", "paper"]

#: Asked for a list, a small model names people or writes prose, so it is asked for one thing at a time.
_LOOK = ("Name the largest piece of furniture in the image.", "Name one small household object in the image.")
_BRIEFLY = "Give a very brief answer."
#: The question of each kind about an object.
_SIMPLE = {
    "object": "What object is next to the {}?",
    "place": "Where is the {}?",
    "color": "What color is the {}?",
    "object nature": "What material is the {} made of?",
    "number": "How many {} are there?",
    "other": "Is there anything on the {}?",
}
_PAPER = """Write 10 questions, with short answers, about the room in this image.
Aim for 3 of type object, 3 of type place, and 1 each of color, object nature, number and other.
Name concrete objects, and say where they are or what they look like, so that only one can be meant.
Ignore people, and what they wear or do. Write one item on each line and nothing else, in this form:
object | What is on the desk beside the lamp? | a notebook
place | Where is the red kettle? | on the stove
color | What color is the sofa? | green
object nature | What material is the table? | wood
number | How many chairs are near the window? | two
other | Is there a plant on the shelf? | no"""


class VisionLanguageModel:
    """An `Asker` over any Hugging Face image-text-to-text model with a chat template. It decodes greedily."""

    def __init__(self, source: str = DEFAULT_MODEL) -> None:
        self.processor, self.model = load_pretrained(source, "AutoModelForImageTextToText")
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False
        # The image costs far more than a short request, so it is encoded once where the model allows that.
        self._reuses = "mm_encoder_outputs" in inspect.signature(self.model.forward).parameters
        self._last: tuple[np.ndarray, Any] | None = None

    @torch.inference_mode()
    def __call__(self, image: np.ndarray, request: str, max_tokens: int) -> str:
        picture = Image.fromarray(image)
        picture.thumbnail((768, 768))
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": request}]}]
        text = self.processor.apply_chat_template(chat, add_generation_prompt=True)
        given = self.processor(text=[text], images=[[picture]], return_tensors="pt")
        given = dict(given.to(self.model.device, self.model.dtype))
        if self._reuses:
            encode = self.model.base_model.get_image_features
            pixels = {key: given.pop(key) for key in inspect.signature(encode).parameters if key in given}
            if self._last is None or not np.array_equal(self._last[0], image):
                self._last = image.copy(), encode(**pixels, return_dict=True)
            given["mm_encoder_outputs"] = {"image": self._last[1]}
        tokens = self.model.generate(**given, max_new_tokens=max_tokens, do_sample=False)[0]
        prompt = 0 if self.model.config.is_encoder_decoder else given["input_ids"].shape[1]
        return self.processor.decode(tokens[prompt:], skip_special_tokens=True)


_load = lru_cache(maxsize=1)(VisionLanguageModel)


def draft_questions(image: np.ndarray, ask: Asker, style: Style = "simple") -> list[Question]:
    """Unfiltered questions about one (height, width, 3) uint8 RGB image."""
    if style == "paper":
        return parse_items(ask(image, _PAPER, 400))
    if style != "simple":
        raise KineLMError(f"Questions have the style simple or paper, not {style!r}.")
    names = object_names(ask(image, f"{request} {_BRIEFLY}", 16) for request in _LOOK)
    drafts = []
    for kind, name in zip(KINDS, cycle(names)):
        question = _SIMPLE[kind].format(_plural(name) if kind == "number" else name)
        manner = "Answer yes or no." if kind == "other" else _BRIEFLY
        drafts.append(Question(question, ask(image, f"{question} {manner}", 16), kind))
    return drafts


def write_questions(
    frames: Iterable[np.ndarray], model: str | Asker = DEFAULT_MODEL, style: Style = "simple"
) -> list[Question]:
    """Model-labelled questions about one scene, from (height, width, 3) uint8 RGB frames of it.

    Args:
        model: A hub id or a folder, or any `Asker`.
        style: "simple" has the model name objects, then answer one fixed question of each kind, which
            small models can do. "paper" has it write ten items in one reply, which takes a large model.
    """
    return filter_questions(_drafts(((None, image) for image in frames), model, style))


def with_questions(
    clip: Clip,
    video: Video,
    start: float,
    model: str | Asker = DEFAULT_MODEL,
    style: Style = "simple",
    every: float = 5.0,
) -> Clip:
    """The clip with further questions, from one frame in `every` seconds, each asked at its frame's time.

    `start` is the time of the video's first frame on the clip's clock. Frames outside the motion are skipped.
    """
    if not every > 0:
        raise KineLMError(f"Questions need a positive number of seconds between frames, not {every}.")
    first, last = clip.motion.time[[0, -1]]

    def frames() -> Iterator[tuple[float, np.ndarray]]:
        due = first
        for time, pixels in video.decode():
            if start + time > last:
                break
            if start + time >= due:
                yield float(start + time), pixels()
                due = start + time + every - 1e-3
        if due == first:
            raise KineLMError(f"{video.name}, starting at {start} s, has no frame within {clip.name}.")

    known = {(q.question, q.scene, q.time and round(q.time, 3)) for q in clip.questions}
    written = filter_questions(_drafts(frames(), model, style))
    fresh = [q for q in written if (q.question, q.scene, q.time and round(q.time, 3)) not in known]
    generated = tuple(dict.fromkeys([*clip.generated, *(["questions"] if fresh else [])]))
    return replace(clip, questions=[*clip.questions, *fresh], generated=generated)


def add_questions(
    clip: StoredClip,
    video: Video,
    start: float = 0.0,
    model: str | Asker = DEFAULT_MODEL,
    style: Style = "simple",
    every: float = 5.0,
) -> int:
    """Store the questions of `with_questions` in a clip's corpus, and return how many are new."""
    changed = with_questions(clip.read(), video, start, model, style, every)
    Corpus(clip.folder.parents[1]).add(changed)
    return len(changed.questions) - len(clip.questions)


def _drafts(
    frames: Iterable[tuple[float | None, np.ndarray]], model: str | Asker, style: Style
) -> Iterator[Question]:
    ask = _load(model) if isinstance(model, str) else model
    for time, image in tqdm(frames, "Questions", leave=False, unit="frame", delay=2):
        yield from (replace(question, time=time) for question in draft_questions(image, ask, style))


def _plural(name: str) -> str:
    for ending, plural in ((r"(ss|sh|ch|x)$", r"\1es"), (r"([^aeiou])y$", r"\1ies"), (r"lf$", "lves")):
        if re.search(ending, name):
            return re.sub(ending, plural, name)
    return name.removesuffix("s") + "s"
