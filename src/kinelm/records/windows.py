"""Batches of windows: what models take and give.

A window is five seconds of past and five of future at 10 fps. Its frame has the origin on the floor
below the last observed head position, and +X along the last observed heading.
"""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

from jaxtyping import Bool, Float, Int
from torch import Tensor

from kinelm.records.scene import Spatial


@dataclass
class Truth:
    """What really happened in each window.

    Attributes:
        ids: Identify windows within a split. Distributed samplers repeat some, and metrics count each once.
        past_mask, future_mask: False where the clip has no such frame: at the start of the past, and
            at the end of the future. Such frames hold the nearest real pose.
        past_rotations: Parent-relative; the pelvis's is relative to the window's frame.
        past_text, future_text: Every reference caption of each window. There may be none.
        obstacles: Per window, (points, 3) of the scene without floor and ceiling, or None without a scene.
    """

    ids: Int[Tensor, " batch"]
    past_joints: Float[Tensor, "batch 50 23 3"]
    past_rotations: Float[Tensor, "batch 50 23 3 3"]
    past_mask: Bool[Tensor, "batch 50"]
    future_joints: Float[Tensor, "batch 50 23 3"]
    future_mask: Bool[Tensor, "batch 50"]
    past_text: list[list[str]]
    future_text: list[list[str]]
    spatial: list[Spatial | None]
    obstacles: list[Tensor | None]


@dataclass
class Outputs:
    """What a method says about each window. None means that it has no such output.

    Attributes:
        future_joints: Likeliest mode first.
        future_text: Per window, one description per mode.
        malformed: True for the modes whose answer broke the template.
    """

    past_joints: Float[Tensor, "batch 50 23 3"] | None = None
    past_rotations: Float[Tensor, "batch 50 23 3 3"] | None = None
    future_joints: Float[Tensor, "batch modes 50 23 3"] | None = None
    past_text: list[str] | None = None
    future_text: list[list[str]] | None = None
    spatial: list[Spatial | None] | None = None
    malformed: Bool[Tensor, "batch modes"] | None = None


@dataclass
class Batch:
    """Windows ready for a model.

    Attributes:
        inputs: Keyword arguments of each encoder, by the name of its slot. Each has a `mask`
            (batch, n), which is all False in the rows that lack this input.
        values: What template fields hold, by field name: a list with None where a row has no value,
            or for motion a dictionary of `features` (batch, 52, 279) and `mask` (batch, 52).
        offsets: The performers' bodies. None outside a corpus, like `truth`.
        repeated: This batch only evens out the processes' work, and must not be counted again.
        rigs: Where each body comes from, as its clip's "source/variant". None outside a corpus.
        performers: A name for each body's performer, and another for their mirror image. None outside a corpus.
    """

    inputs: dict[str, dict[str, Tensor]]
    values: dict[str, Any] = field(default_factory=dict)
    truth: Truth | None = None
    offsets: Float[Tensor, "batch 23 3"] | None = None
    repeated: bool = False
    rigs: list[str] | None = None
    performers: list[str] | None = None

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values()))["mask"])


def take(value: Any, rows: list[int]) -> Any:
    """These rows of a `Truth`, of `Outputs`, or of any record of per-window tensors and lists."""
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{part.name: take(getattr(value, part.name), rows) for part in fields(value)})
    if isinstance(value, list):
        return [value[row] for row in rows]
    return None if value is None else value[rows]


def repeat(truth: Truth, times: int) -> Truth:
    """Each window several times in a row. Scenes are shared, not copied."""
    return take(truth, [row for row in range(len(truth.ids)) for _ in range(times)])
