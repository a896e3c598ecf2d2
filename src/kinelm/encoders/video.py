"""The video encoder: image features in, one embedding per frame out."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.data.image_models import DEFAULT_IMAGE_MODEL
from kinelm.encoders.base import Encoder
from kinelm.errors import KineLMError
from kinelm.registry import register


@register("encoders")
class CLIPVideoProjector(Encoder):
    """Projects each frame's image features to the language model's width. It holds no image model.

    Args:
        out_dim: Width of the embeddings.
        feature_dim: Width of the image model's features.
        image_model: The model that `kinelm.data.image_features.video_features` must use for this encoder.
        hidden_dim: Width of the hidden layer. None makes the projection linear.
    """

    def __init__(
        self,
        out_dim: int,
        feature_dim: int = 512,
        image_model: str = DEFAULT_IMAGE_MODEL,
        hidden_dim: int | None = 512,
    ) -> None:
        super().__init__(out_dim)
        self.feature_dim, self.image_model = feature_dim, image_model
        hidden = [nn.Linear(feature_dim, hidden_dim), nn.GELU()] if hidden_dim else []
        self.layers = nn.Sequential(
            nn.LayerNorm(feature_dim), *hidden, nn.Linear(hidden_dim or feature_dim, out_dim)
        )

    def forward(
        self, features: Float[Tensor, "batch time feature"], mask: Bool[Tensor, "batch time"] | None = None
    ) -> tuple[Float[Tensor, "batch time out"], Bool[Tensor, "batch time"]]:
        if features.ndim != 3 or features.shape[-1] != self.feature_dim:
            raise KineLMError(
                f"The video encoder takes (batch, time, {self.feature_dim}) features of {self.image_model}, "
                f"not {tuple(features.shape)}. Set feature_dim and image_model to match the features."
            )
        if mask is None:
            mask = torch.ones(features.shape[:2], dtype=torch.bool, device=features.device)
        weight = next(self.parameters())
        return self.layers(features.masked_fill(~mask[..., None], 0).to(weight.dtype)), mask
