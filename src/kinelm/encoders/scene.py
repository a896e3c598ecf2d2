"""The scene encoder: a Q-Former over voxels."""

import math
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.attention import bias_of
from kinelm.dropout import Dropout
from kinelm.encoders.base import Encoder
from kinelm.encoders.qformer import NORM_EPSILON, FoldedCrossAttention, QFormerLayer
from kinelm.errors import KineLMError

#: Metres: the wavelengths of the sinusoids along each axis.
WAVELENGTHS = (12.0, 6.0, 3.0, 1.5, 0.75)
#: Log distance, and cosine and sine of the bearing, reach the attention as they are.
_POLAR = 3


class VoxelEmbedding(nn.Module):
    """Polar coordinates around the wearer, and an MLP over those and 3D sinusoids."""

    frequencies: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", 2 * math.pi / torch.tensor(WAVELENGTHS))
        self.mlp = nn.Sequential(
            nn.Linear(_POLAR + 6 * len(WAVELENGTHS), dim), nn.ReLU(), nn.Linear(dim, dim - _POLAR)
        )

    def forward(self, positions: Float[Tensor, "batch n 3"]) -> Float[Tensor, "batch n dim"]:
        ground = positions[..., :2]
        distance = ground.norm(dim=-1, keepdim=True)
        polar = torch.cat([2 * (distance + 0.2).log() - 1, 2 * ground / distance.clamp_min(1e-3)], -1)
        phases = (positions[..., None] * self.frequencies).flatten(-2)
        return torch.cat([polar, self.mlp(torch.cat([polar, phases.sin(), phases.cos()], -1))], -1)


class SceneQFormer(Encoder):
    """Compresses any number of voxels, with or without image features, into a few embeddings.

    Args:
        feature_dim: Channels of the voxels' features. 0 reads geometry alone, and ignores any features.
        queries: Embeddings per scene.
        cross_every: Every so many layers, starting with the first, attend to the voxels.
        position_dim: Channels that describe where a voxel is.
        pretrained: A BERT of this width, such as "google-bert/bert-base-uncased", from which
            self-attention and the first normalisation start.
    """

    def __init__(
        self,
        out_dim: int,
        feature_dim: int = 0,
        queries: int = 32,
        width: int = 768,
        layers: int = 12,
        heads: int = 12,
        cross_every: int = 2,
        position_dim: int = 64,
        dropout: float = 0.1,
        pretrained: str | None = None,
    ) -> None:
        super().__init__(out_dim)
        if min(queries, layers, heads, cross_every) < 1 or feature_dim < 0:
            raise KineLMError(
                "SceneQFormer needs queries, layers, heads and cross_every >= 1, feature_dim >= 0."
            )
        if width % heads or min(width // heads, position_dim) <= _POLAR:
            raise KineLMError(
                f"SceneQFormer needs a width ({width}) that is a multiple of heads ({heads}), "
                f"and at least {_POLAR + 1} channels per head and in position_dim."
            )
        self.feature_dim = feature_dim
        self.voxels = VoxelEmbedding(position_dim)
        self.queries = nn.Parameter(torch.randn(queries, width))
        self.norm = nn.LayerNorm(width, eps=NORM_EPSILON)
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(
            QFormerLayer(width, heads, None if index % cross_every else position_dim + feature_dim, dropout)
            for index in range(layers)
        )
        self.projection = nn.Linear(width, out_dim)
        for module in self.modules():
            if isinstance(module, FoldedCrossAttention):
                _aim(module)
        if pretrained is not None:
            self._start_from_bert(pretrained, heads)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"pretrained": None}

    def forward(
        self,
        positions: Float[Tensor, "batch n 3"],
        features: Float[Tensor, "batch n channels"] | None = None,
        mask: Bool[Tensor, "batch n"] | None = None,
    ) -> tuple[Float[Tensor, "batch queries out_dim"], Bool[Tensor, "batch queries"]]:
        """`positions` are metres in the window's frame. Features that are None count as zero."""
        if positions.ndim != 3 or positions.shape[-1] != 3:
            raise KineLMError(f"SceneQFormer takes positions (batch, n, 3), not {tuple(positions.shape)}.")
        if mask is None:
            mask = positions.new_ones(positions.shape[:2], dtype=torch.bool)
        present = mask.any(1)
        rows = present.nonzero()[:, 0]
        absent = ~mask[rows, :, None]
        memory = [self.voxels(positions[rows].to(self.queries.dtype).masked_fill(absent, 0))]
        if features is not None and self.feature_dim:
            if features.shape[-1] != self.feature_dim:
                raise KineLMError(
                    f"The scene has {features.shape[-1]} feature channels and the model takes "
                    f"{self.feature_dim}. Lift the features with the image model that it was trained with."
                )
            chosen = features[rows].to(self.queries.dtype).masked_fill_(absent, 0)
            memory.append(_normalised(chosen).to(memory[0].dtype))
        bias = bias_of(mask[rows, None], memory[0].dtype)

        states = self.dropout(self.norm(self.queries).expand(len(rows), -1, -1))
        for layer in self.layers:
            states = layer(states, memory, bias)
        states = self.projection(states)
        embeddings = states.new_zeros(len(mask), *states.shape[1:]).index_copy(0, rows, states)
        return embeddings, present[:, None].repeat(1, len(self.queries))

    def _start_from_bert(self, name: str, heads: int) -> None:
        from transformers import BertModel

        try:
            bert = BertModel.from_pretrained(name, add_pooling_layer=False, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise KineLMError(f"Cannot load the BERT {name!r}: {error}") from error
        config = bert.config
        shape = (config.hidden_size, config.num_attention_heads)
        if shape != (self.queries.shape[1], heads) or config.num_hidden_layers < len(self.layers):
            raise KineLMError(
                f"{name} needs width={shape[0]}, heads={shape[1]} and layers<={config.num_hidden_layers}."
            )
        self.norm.load_state_dict(bert.embeddings.LayerNorm.state_dict())
        for layer, source in zip(self.layers, bert.encoder.layer, strict=False):
            weights = source.attention.state_dict().items()
            layer.get_submodule("attention").load_state_dict(
                {key.removeprefix("self.").replace("LayerNorm", "norm"): value for key, value in weights}
            )


def _normalised(features: Tensor) -> Tensor:
    """At a root mean square of one. In place where no gradient is wanted, as `rms_norm` makes two large copies."""
    wide = torch.promote_types(features.dtype, torch.float32)
    scale = (features.norm(dim=-1, keepdim=True, dtype=wide).square() / features.shape[-1] + 1e-8).rsqrt()
    return features * scale if features.requires_grad else features.mul_(scale)


@torch.no_grad()
def _aim(attention: FoldedCrossAttention) -> None:
    """Start each query and head on the nearest voxels around a random bearing, not on the room's mean."""
    keys = attention.key.weight.unflatten(0, (attention.heads, -1))
    gain = keys.shape[1] ** 0.25
    keys[:, :_POLAR, :_POLAR] = gain * torch.diag(torch.tensor([1.0, 2.0, 2.0]))
    attention.query.weight.unflatten(0, (attention.heads, -1))[:, 1:_POLAR] *= 3 * gain
    attention.query.bias.view(attention.heads, -1)[:, 0] = -3 * gain
