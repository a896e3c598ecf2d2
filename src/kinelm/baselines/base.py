"""What every comparison method shares."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from kinelm.inference.decoded import Decoded
from kinelm.models.method import Method
from kinelm.records.windows import Batch


class Baseline(Method):
    """A method whose `forward` gives a batch's losses, and whose `decode` gives the outputs that it has."""

    def __init__(self) -> None:
        super().__init__()
        self.encoders = nn.ModuleDict()

    @property
    def input_names(self) -> list[str]:
        return list(dict.fromkeys(["tracking", *self.encoders]))

    def decode(self, batch: Batch, seeds: Sequence[int], modes: int) -> Decoded:
        """Each window's outputs, with at most `modes` futures. All randomness follows from its seed."""
        raise NotImplementedError

    @torch.no_grad()
    def decode_windows(
        self,
        batch: Batch,
        seeds: Sequence[int],
        modes: int,
        obstacles: list[Tensor | None] | None = None,
        on_motion: Callable[[Decoded], None] | None = None,
    ) -> Decoded:
        """`decode` in float32. No baseline chooses futures by the obstacles, or has them before its texts."""
        with torch.autocast(self.device.type, enabled=False):
            return self.decode(batch, seeds, modes)

    def step(self, batch: Batch, stage: str) -> Tensor:
        losses = self(batch)
        self.report(stage, losses, len(batch))
        return losses["loss"]
