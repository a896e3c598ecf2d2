"""Narration by a vision-language model that was never trained on motion."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import nn

from kinelm import inference, saving
from kinelm.baselines.base import Baseline
from kinelm.data.pretrained import load_pretrained
from kinelm.errors import KineLMError
from kinelm.geometry.timing import FPS, SPAN
from kinelm.inference.decoded import Decoded
from kinelm.records import Caption, Scene, Stream, Tracking, Video
from kinelm.records.windows import Batch
from kinelm.registry import register

#: Pictures per second in a corpus's `frames` stream, and from a video.
RATE = 2
_ASKED = (
    "Say what the wearer did during these frames.",
    "Say what the wearer will most likely do in the next five seconds, as if it were happening now.",
)


def frame_stream(video: Video, side: int = 384) -> Stream:
    """A video as the `frames` stream of a clip: square uint8 RGB pictures, each flattened to a row."""
    from PIL import Image

    pairs = [
        (time, Image.fromarray(image).resize((side, side)).tobytes()) for time, image in video.frames(RATE)
    ]
    return Stream(
        np.array([time for time, _ in pairs]), np.stack([np.frombuffer(row, np.uint8) for _, row in pairs])
    )


@register("baselines")
class ZeroShotNarrator(Baseline):
    """Shows the last five seconds of video to a vision-language model, and asks about past and future.

    `fit` changes no weight. It takes the prompt's style examples from the training captions. In a corpus,
    the pictures are the stream `frames`, which `frame_stream` makes.

    Args:
        language_model: An image-text-to-text model's hub id or folder. It is not saved with this part.
        pictures: How many to show, evenly spaced.
        examples: Sentences whose style to follow. `fit` adds to them until there are `example_count`.
        body: The model that gives `predict` its motion. Scoring leaves that motion out.
    """

    def __init__(
        self,
        language_model: str = "Qwen/Qwen2.5-VL-7B-Instruct",
        pictures: int = 10,
        max_tokens: int = 60,
        examples: list[str] | None = None,
        example_count: int = 3,
        body: str = "bundled",
    ) -> None:
        super().__init__()
        if min(pictures, max_tokens) < 1:
            raise KineLMError("ZeroShotNarrator needs pictures and max_tokens of at least 1.")
        self.language_model, self.pictures, self.max_tokens = language_model, pictures, max_tokens
        self.examples, self.example_count, self.body = list(examples or []), example_count, body
        self.encoders["frames"] = nn.Identity()

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"examples": self.examples}

    def configure_optimizers(self) -> None:
        return None

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.examples = list(checkpoint["kinelm"]["model"]["arguments"]["examples"])

    def step(self, batch: Batch, stage: str) -> None:  # type: ignore[override]
        if stage == "train":
            captions = dict.fromkeys([*self.examples, *filter(None, batch.values["past_text"])])
            self.examples = list(captions)[: max(self.example_count, len(self.examples))]

    def decode(self, batch: Batch, seeds: Sequence[int], modes: int) -> Decoded:
        if (given := batch.inputs.get("frames")) is None:
            raise KineLMError("ZeroShotNarrator reads the stream `frames`, which these windows do not have.")
        side = math.isqrt(given["features"].shape[-1] // 3)
        said = [
            self.narrate(list(rows[real].byte().view(-1, side, side, 3).cpu().numpy()))
            if real.any()
            else ("", "")
            for rows, real in zip(given["features"], given["mask"], strict=True)
        ]
        return Decoded(past_text=[past for past, _ in said], future_text=[[future] for _, future in said])

    def predict(
        self, tracking: Tracking, scene: Scene | None = None, video: Video | None = None, **options: Any
    ) -> inference.Prediction:
        """`body`'s prediction, with this model's sentences about the moment of the forecast."""
        if video is None:
            raise KineLMError("ZeroShotNarrator narrates from pictures. Give --video.")
        moving = saving.load(self.body).to(self.device).predict(tracking, scene, **options)
        start = float(tracking.time[0])
        now = float(tracking.time[-1] if options.get("at") is None else options["at"])
        shown = deque(takewhile(lambda pair: start + pair[0] <= now, video.frames(RATE)), SPAN // FPS * RATE)
        if not (recent := [image for time, image in shown if start + time > now - SPAN / FPS]):
            raise KineLMError(f"{video.name} ends before the forecast starts. Give an earlier --at.")
        past, future = self.narrate(recent)
        return replace(
            moving,
            past_text=past,
            future_text=[future] * len(moving.futures),
            timeline=[Caption(max(now - SPAN / FPS, start), now, past)],
            model=self.source,
        )

    def narrate(self, images: list[np.ndarray]) -> tuple[str, str]:
        """A sentence about the past and one about the future, from (height, width, 3) uint8 RGB in order."""
        spaced = np.linspace(len(images) - 1, 0, min(self.pictures, len(images))).round().astype(int)[::-1]
        past, future = (self._ask([images[index] for index in spaced], question) for question in _ASKED)
        return past, future

    @torch.no_grad()
    def _ask(self, images: list[np.ndarray], question: str) -> str:
        processor, model = self._loaded
        lines = [
            f"These frames come, in order, from a camera on a person's head. {question}",
            "Describe how the body moves, with concrete verbs and the objects involved, in one to three sentences.",
            *["Follow the tone, the tense and the name for the person in these examples:"]
            * bool(self.examples),
            *self.examples,
        ]
        content = [*[{"type": "image"}] * len(images), {"type": "text", "text": "\n".join(lines)}]
        prompt = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        asked = processor(text=prompt, images=images, return_tensors="pt").to(self.device, model.dtype)
        tokens = model.to(self.device).generate(**asked, max_new_tokens=self.max_tokens, do_sample=False)
        return str(
            processor.decode(tokens[0, asked["input_ids"].shape[1] :], skip_special_tokens=True)
        ).strip()

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        processor, model = load_pretrained(self.language_model, "AutoModelForImageTextToText")
        # Some processors would enlarge each picture and cut it into 17 tiles.
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False
        return processor, model
