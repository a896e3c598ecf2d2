"""The product-quantised motion autoencoder."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from kinelm.component import LossComponent
from kinelm.errors import KineLMError
from kinelm.geometry import kinematics, skeleton
from kinelm.geometry import pose_features as pose
from kinelm.geometry.rotations import turn
from kinelm.masking import masked_mean
from kinelm.records.windows import Batch
from kinelm.registry import register
from kinelm.tokenizers.base import MotionTokenizer
from kinelm.tokenizers.quantizer import ProductQuantizer, summed


def _convolution(inputs: int, outputs: int, dilation: int = 1) -> nn.Module:
    return nn.Conv1d(inputs, outputs, 3, padding=dilation, dilation=dilation)


class _Residual(nn.Sequential):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__(
            nn.ReLU(), _convolution(width, width, dilation), nn.ReLU(), nn.Conv1d(width, width, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


@register("tokenizers")
class PQVAE(MotionTokenizer, LossComponent):
    """Convolutional autoencoder that turns four frames into one code per codebook.

    Its convolutions see both ways in time, so encode a past without its future.

    Args:
        codes: Size of each codebook.
        codebooks: Codes per step.
        latent_dim: Width of a latent, which the codebooks share equally.
        width: Channels of the convolutions.
        depth: Residual blocks at each of the two scales.
        decay: Of the codebooks' moving averages.
        commitment: Weight of the loss that keeps latents near their codes.
    """

    downsampling = 4
    mean: Tensor
    scale: Tensor

    def __init__(
        self,
        codes: int = 2048,
        codebooks: int = 2,
        latent_dim: int = 64,
        width: int = 512,
        depth: int = 3,
        decay: float = 0.99,
        commitment: float = 0.02,
        learning_rate: float = 2e-4,
        warmup_steps: int = 0,
    ) -> None:
        super().__init__()
        if latent_dim % codebooks:
            raise KineLMError(
                f"PQVAE: latent_dim ({latent_dim}) must be a multiple of codebooks ({codebooks})."
            )
        self.commitment, self.learning_rate, self.warmup_steps = commitment, learning_rate, warmup_steps
        self.encoder = nn.Sequential(_convolution(pose.SIZE, width), nn.ReLU())
        self.decoder = nn.Sequential(_convolution(latent_dim, width), nn.ReLU())
        for _ in range(2):
            self.encoder.append(nn.Conv1d(width, width, 4, stride=2, padding=1))
            for half in (self.encoder, self.decoder):
                half.extend(_Residual(width, 3**level) for level in reversed(range(depth)))
            self.decoder.extend([nn.Upsample(scale_factor=2), _convolution(width, width)])
        self.encoder.append(_convolution(width, latent_dim))
        self.decoder.extend([nn.ReLU(), _convolution(width, pose.SIZE)])
        self.quantizer = ProductQuantizer(codebooks, codes, latent_dim // codebooks, decay)
        self.register_buffer("mean", torch.zeros(pose.SIZE))
        self.register_buffer("scale", torch.ones(pose.SIZE))

    @property
    def code_vectors(self) -> Float[Tensor, "codebooks codes width"]:
        return self.quantizer.vectors

    def encode(self, features: Float[Tensor, "batch time 279"]) -> Int[Tensor, "batch steps codebooks"]:
        with torch.autocast(features.device.type, enabled=False):
            return self.quantizer.nearest(self._latents(features))

    def decode(self, codes: Int[Tensor, "batch steps codebooks"]) -> Float[Tensor, "batch time 279"]:
        with torch.autocast(codes.device.type, enabled=False):
            return self._features(self.quantizer.look_up(codes))

    def forward(
        self, features: Float[Tensor, "batch time 279"], mask: Bool[Tensor, "batch time"] | None = None
    ) -> dict[str, Tensor]:
        """Reconstruct features. Returns `features`, `codes`, `loss`, and errors over the frames in `mask`."""
        if self.training and not self.quantizer.usage.any():
            self._fit_normalisation(features)
        quantised, codes, commitment = self.quantizer(self._latents(features))
        rebuilt = self._features(quantised)
        weight = torch.ones_like(features[..., 0]) if mask is None else mask.float()
        errors = {name: masked_mean(error, weight) for name, error in self._errors(rebuilt, features).items()}
        loss = errors.pop("loss") + self.commitment * commitment
        return {"features": rebuilt, "codes": codes, "loss": loss, **errors}

    def predict_step(self, batch: Batch) -> Tensor:
        return self.encode(batch.values["past_motion"]["features"])

    def step(self, batch: Batch, stage: str) -> Tensor:
        result = self(**batch.values["past_motion"])
        self.report(stage, {name: value for name, value in result.items() if value.ndim == 0}, len(batch))
        return result["loss"]

    def _latents(self, features: Tensor) -> Tensor:
        if features.ndim != 3 or features.shape[1] % self.downsampling or features.shape[2] != pose.SIZE:
            raise KineLMError(
                f"PQVAE takes (batch, time, 279) with time a multiple of 4, not {tuple(features.shape)}."
            )
        return self.encoder(((features - self.mean) / self.scale).mT).mT

    def _features(self, latents: Tensor) -> Tensor:
        return self.decoder(latents.mT).mT.float() * self.scale + self.mean

    def _fit_normalisation(self, features: Tensor) -> None:
        """Mean per channel and one scale per slice, from the first batch of all processes."""
        frames = features.detach().float().flatten(0, 1)
        count = summed(frames.new_tensor(len(frames)))
        self.mean.copy_(summed(frames.sum(0)) / count)
        variance = summed((frames - self.mean).square().sum(0)) / count
        for part in (pose.VELOCITY, pose.TILT, pose.TURN, pose.JOINTS):
            self.scale[part] = variance[part].mean().sqrt().clamp_min(0.05)
        # By their own small scale, the changes would fill the codes with capture noise.
        self.scale[pose.JOINT_CHANGES] = self.scale[pose.JOINTS]

    def _errors(self, rebuilt: Tensor, features: Tensor) -> dict[str, Tensor]:
        """Per frame: the loss, and joint errors in mm with the pelvis aligned and in the world."""
        offsets = torch.from_numpy(skeleton.OFFSETS).to(rebuilt)
        bodies, paths = [], []
        for side in (rebuilt, features):
            bodies.append(kinematics.positions(kinematics.to_world(pose.posture(side)), offsets))
            paths.append(pose.travel(side))
        joints = (bodies[0] - bodies[1]).norm(dim=-1).mean(-1)
        drift = (paths[0][0] - paths[1][0]).norm(dim=-1)
        velocity = (rebuilt - features)[..., pose.VELOCITY].norm(dim=-1)
        turning = (rebuilt - features)[..., pose.TURN].norm(dim=-1)
        values = smooth_l1_loss(rebuilt / self.scale, features / self.scale, reduction="none").mean(-1)
        with torch.no_grad():
            world = [
                turn(body, angle[..., None]) + path[..., None, :]
                for body, (path, angle) in zip(bodies, paths, strict=True)
            ]
        return {
            "loss": values + 5 * joints + 0.5 * velocity + turning + 0.1 * drift,
            "pelvis_aligned_mm": 1000 * joints.detach(),
            "world_mm": 1000 * (world[0] - world[1]).norm(dim=-1).mean(-1),
        }
