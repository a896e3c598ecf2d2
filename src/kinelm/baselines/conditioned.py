"""What FIction and UniEgoMotion share: the composite's encoders, and a transformer over their tokens."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from kinelm.baselines import frames
from kinelm.baselines.base import Baseline
from kinelm.data.scenes import SceneView
from kinelm.encoders import Encoder, ThreePointMLP
from kinelm.errors import KineLMError
from kinelm.geometry.skeleton import JOINTS
from kinelm.geometry.timing import PADDED_SPAN
from kinelm.records.windows import Batch

#: Frames per token, and tokens per past or future.
STRIDE = 4
TOKENS = PADDED_SPAN // STRIDE


class Conditioned(Baseline):
    """A generative model of past and future, given tracking and any further inputs.

    Args:
        encoders: For the further inputs, such as "scene" and "video". Each is built with `width`.
        scene_view: What the scene encoder is shown.
        layers: Of the transformer.
    """

    def __init__(
        self,
        encoders: dict[str, Callable[[int], Encoder]] | None = None,
        scene_view: SceneView | None = None,
        width: int = 96,
        layers: int = 3,
        heads: int = 4,
        dropout: float = 0.0,
        learning_rate: float = 5e-3,
        weight_decay: float = 0.1,
        warmup_steps: int = 20,
        muon: bool = True,
    ) -> None:
        super().__init__()
        if "tracking" in (encoders or {}) or min(width, layers, heads) < 1 or width % heads:
            raise KineLMError(
                f"{type(self).__name__} needs a width that its heads divide, and at least one layer. "
                "`encoders` is for inputs other than tracking."
            )
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.warmup_steps, self.muon, self.width = warmup_steps, muon, width
        self.scene_view = (
            SceneView(**scene_view) if isinstance(scene_view, dict) else scene_view or SceneView()
        )
        for name, part in (encoders or {}).items():
            self.encoders[name] = part if isinstance(part, Encoder) else part(width)
        self.tracking = ThreePointMLP(width, 2 * width, STRIDE)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 2 * width, dropout, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        #: Marks each token of the past, then of the future.
        self.places = nn.Parameter(0.3 * torch.randn(2 * TOKENS, width))
        self.each_frame = nn.Linear(frames.OBSERVED_SIZE, width)
        self.unpack = nn.Linear(width, STRIDE * width)
        self.past_head = frames.FrameHead(width, frames.PAST_SIZE)
        self.future_head = frames.FrameHead(width, frames.FUTURE_SIZE, STRIDE)
        self.size_head = frames.FrameHead(width, JOINTS)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"encoders": dict(self.encoders), "scene_view": asdict(self.scene_view)}

    def hidden_matrices(self) -> list[Tensor]:
        heads = {id(head.weight) for head in (self.past_head, self.future_head, self.size_head)}
        attention: list[Tensor] = [layer.get_parameter("self_attn.in_proj_weight") for layer in self.layers]
        return [weight for weight in super().hidden_matrices() if id(weight) not in heads] + attention

    def surroundings(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The further inputs' tokens (batch, n, width), and their mask."""
        given = [part(**batch.inputs[name]) for name, part in self.encoders.items() if name in batch.inputs]
        none = self.places.new_zeros(len(batch), 0, self.width)
        tokens, masks = zip((none, none.bool().any(-1)), *given, strict=True)
        return torch.cat(tokens, 1), torch.cat(masks, 1)

    def mix(self, tokens: Tensor, others: Tensor, mask: Tensor) -> Tensor:
        """`tokens` after they have attended to each other and to the surroundings."""
        hidden, ignored = torch.cat([tokens, others], 1), pad(~mask, (tokens.shape[1], 0))
        for layer in self.layers:
            hidden = layer(hidden, src_key_padding_mask=ignored)
        return self.norm(hidden[:, : tokens.shape[1]])

    def poses(self, tokens: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
        """The past's frames and the body's offsets. Each frame sees its own tracking again, which a token blurs."""
        hidden = self.unpack(tokens).reshape(len(tokens), PADDED_SPAN, -1) + self.each_frame(observed)
        sizes = self.size_head(tokens.mean(1, keepdim=True))[:, 0]
        return self.past_head(gelu(hidden)), frames.offsets_of(sizes)

    def noise(self, seeds: Sequence[int], *shape: int) -> Tensor:
        """(windows, *shape) standard normal values, which depend on each window's seed alone."""
        drawn = [np.random.default_rng(seed).standard_normal(shape, dtype=np.float32) for seed in seeds]
        return torch.from_numpy(np.stack(drawn)).to(self.device)


def total(*parts: dict[str, Tensor]) -> dict[str, Tensor]:
    """All the parts' figures, with the sum of their losses."""
    figures = {name: value for part in parts for name, value in part.items()}
    return figures | {"loss": torch.stack([part["loss"] for part in parts]).sum()}
