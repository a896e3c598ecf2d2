"""The Human Encoder: each person's keypoints, and any video, as tokens."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from kinelm.data.groups.batches import GroupView
from kinelm.encoders.base import Encoder
from kinelm.encoders.group.attention import CrossAttention, FeedForward
from kinelm.encoders.group.kinematics import feature_size, person_features
from kinelm.encoders.points import sinusoids
from kinelm.errors import KineLMError
from kinelm.masking import mean_along
from kinelm.records.keypoints import keypoint_names
from kinelm.registry import register


class People(NamedTuple):
    """Tokens of a group. `state` is each one's place, the direction faced and velocity, in the shared world."""

    tokens: Float[Tensor, "batch people time width"]
    mask: Bool[Tensor, "batch people time"]
    state: Float[Tensor, "batch people time 6"]


@register("encoders")
class HumanEncoder(Encoder):
    """Encodes each person alone, in 2D or 3D, for any layout of keypoints.

    Args:
        out_dim: Width of the tokens.
        layout: A name from `kinelm.records.keypoints.LAYOUTS`, or the name of each keypoint. Data may have
            any layout that holds these.
        dimensions: 3 for metres in the library's frame, 2 for images.
        rate: Frames per second of the keypoints.
        stride: Frames per token.
        layers: Residual convolutions over time.
        image_model: Fuse video features of this model by cross-attention. None reads no video.
        feature_dim: Width of those features.
        heads: Of that cross-attention.
    """

    def __init__(
        self,
        out_dim: int = 64,
        layout: str | list[str] = "body13",
        dimensions: int = 3,
        rate: float = 4.0,
        stride: int = 2,
        layers: int = 0,
        image_model: str | None = None,
        feature_dim: int = 512,
        heads: int = 4,
    ) -> None:
        super().__init__(out_dim)
        if dimensions not in (2, 3) or not rate > 0 or stride < 1 or out_dim % 2:
            raise KineLMError(
                "HumanEncoder needs 2 or 3 dimensions, a rate above zero, a stride of 1 or more and an even width."
            )
        self.view, self.stride = GroupView(keypoint_names(layout), dimensions, rate, image_model), stride
        size = stride * feature_size(len(self.view.layout), dimensions)
        self.patches = nn.Sequential(nn.Linear(size, 2 * out_dim), nn.ReLU(), nn.Linear(2 * out_dim, out_dim))
        self.over_time = nn.ModuleList(
            nn.Conv1d(out_dim, out_dim, 5, padding=2, groups=out_dim) for _ in range(layers)
        )
        self.feed_forward = nn.ModuleList(FeedForward(out_dim) for _ in range(layers))
        self.feature_dim = feature_dim
        if image_model:
            self.frames = nn.Sequential(nn.LayerNorm(feature_dim), nn.Linear(feature_dim, out_dim))
            self.fusion = CrossAttention(out_dim, heads)
        self.norm = nn.LayerNorm(out_dim)

    def forward(
        self,
        keypoints: Float[Tensor, "batch people time keypoints dimensions"],
        mask: Bool[Tensor, "batch people time"] | None = None,
        video: Float[Tensor, "batch frames feature"] | None = None,
        video_time: Float[Tensor, "batch frames"] | None = None,
    ) -> People:
        """Encode keypoints as `Group.normalised` gives them, with NaN where they are not seen.

        `video_time` has the seconds of each frame of `video` from the first keypoints, and NaN for padding.
        Without it, the frames are spread over the clip.
        """
        view = self.view
        if keypoints.ndim != 5 or keypoints.shape[3:] != (len(view.layout), view.dimensions):
            raise KineLMError(
                f"This HumanEncoder takes (batch, people, time, {len(view.layout)}, {view.dimensions}) keypoints, "
                f"not {tuple(keypoints.shape)}. Set its layout and dimensions to match."
            )
        seen = keypoints.isfinite().all(-1).any(-1)
        mask = seen if mask is None else mask & seen
        features, state = person_features(keypoints, mask, view.layout, view.rate)
        spare = -mask.shape[2] % self.stride
        features, state, mask = (
            pad(x, (0, 0, 0, spare)).unflatten(2, (-1, self.stride))
            for x in (features, state, mask[..., None])
        )
        place, facing, velocity = mean_along(state, mask[..., 0], 3).split(2, -1)
        tokens, mask = self.patches(features.flatten(3).to(self.norm.weight.dtype)), mask.any(3)[..., 0]
        for convolution, feed_forward in zip(self.over_time, self.feed_forward, strict=True):
            tracks = (tokens * mask[..., None]).flatten(0, 1).mT
            tokens = feed_forward(tokens + convolution(tracks).mT.reshape(tokens.shape))
        if view.image_model:
            tokens = self._with_video(tokens, video, video_time)
        return People(self.norm(tokens), mask, torch.cat([place, normalize(facing, dim=-1), velocity], -1))

    def _with_video(self, tokens: Tensor, video: Tensor | None, seconds: Tensor | None) -> Tensor:
        clock = torch.arange(tokens.shape[2], device=tokens.device) * self.stride / self.view.rate
        if video is None:
            # One frame of padding changes nothing, and gives these weights the gradient that DDP waits for.
            video = tokens.new_zeros(len(tokens), 1, self.feature_dim)
            seconds = torch.full_like(video[..., 0], torch.nan)
        if video.shape[-1] != self.feature_dim:
            raise KineLMError(f"Video features are {video.shape[-1]} wide. Set feature_dim to that.")
        if seconds is None:
            seconds = (torch.linspace(0, 1, video.shape[1], device=clock.device) * clock[-1]).expand(
                len(video), -1
            )
        frames = self.frames(video.to(self.norm.weight.dtype)) + sinusoids(seconds.nan_to_num(), self.out_dim)
        timed = (tokens + sinusoids(clock, self.out_dim)).flatten(1, 2)
        return tokens + (self.fusion(timed, frames, seconds.isfinite()) - timed).view_as(tokens)
