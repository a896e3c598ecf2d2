"""The motion-text evaluator: the space in which FID, R-precision and the matching reward measure."""

import zlib
from functools import lru_cache
from itertools import pairwise

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import gelu, normalize, pad

from kinelm import saving
from kinelm.component import Component
from kinelm.errors import KineLMError
from kinelm.geometry.rotations import turn
from kinelm.geometry.skeleton import JOINTS, PELVIS
from kinelm.geometry.timing import FPS
from kinelm.metrics.embedding import Retrieval
from kinelm.metrics.functional.pose import facing
from kinelm.metrics.functional.text import words
from kinelm.records.windows import Batch

_FEATURES = JOINTS * 6 + 1


class MotionTextEvaluator(Component):
    """Embeds motions and sentences as unit vectors that lie close when they belong together.

    Motion passes through temporal convolutions. Text is a bag of hashed words, word pairs and letter
    triples, so there is no vocabulary. Both always run in float32.

    Args:
        width: Channels of both encoders.
        layers: Residual convolutions after the first, with dilations 1, 2, 4, 1 and so on.
        embedding_dim: Size of the shared space.
        buckets: Rows of the hashed text table.
        dropout: Share of text pieces and of pooled motion channels that training drops.
        temperature: Of the contrastive loss.
    """

    def __init__(
        self,
        width: int = 96,
        layers: int = 2,
        embedding_dim: int = 32,
        buckets: int = 4096,
        dropout: float = 0.2,
        temperature: float = 0.1,
        learning_rate: float = 2e-3,
        weight_decay: float = 0.05,
        warmup_steps: int = 20,
    ) -> None:
        super().__init__()
        if min(width, embedding_dim, buckets) < 2 or layers < 0 or temperature <= 0 or not 0 <= dropout < 1:
            raise KineLMError(
                "MotionTextEvaluator needs width, embedding_dim and buckets of at least 2, layers of at "
                "least 0, a temperature above 0, and dropout from 0 to below 1."
            )
        self.embedding_dim, self.temperature = embedding_dim, temperature
        self.learning_rate, self.weight_decay, self.warmup_steps = learning_rate, weight_decay, warmup_steps
        self.stem = nn.Conv1d(_FEATURES, width, 3, stride=2, padding=1)
        self.blocks = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding="same", dilation=2 ** (layer % 3)) for layer in range(layers)
        )
        self.motion_head = _head(2 * width, width, embedding_dim)
        self.pieces = nn.EmbeddingBag(buckets, width, mode="sum")
        nn.init.normal_(self.pieces.weight, std=0.02)
        self.text_head = _head(width, width, embedding_dim)
        self.dropout = nn.Dropout(dropout)
        self.retrieval = Retrieval(embedding_dim, temperature)

    def embed_motion(
        self, joints: Float[Tensor, "batch time 23 3"], mask: Bool[Tensor, "batch time"]
    ) -> Float[Tensor, "batch embedding_dim"]:
        """Embed joints in metres at 10 fps, Z up. Position, heading and masked frames have no effect."""
        joints, mask = joints.to(self.device, torch.float32), mask.to(self.device)
        with torch.autocast(self.device.type, enabled=False):
            # Real frames go first, so that a stride meets them alike in a past and in a future.
            mask, order = mask.sort(dim=1, descending=True, stable=True)
            features = _features(joints.take_along_dim(order[..., None, None], 1), mask)
            keep = mask[:, None, ::2]
            hidden = gelu(self.stem(features.mT)) * keep
            for block in self.blocks:
                hidden = (hidden + gelu(block(hidden))) * keep
            mean = hidden.sum(-1) / keep.sum(-1).clamp(min=1)
            pooled = torch.cat([mean, hidden.relu().amax(-1)], -1)
            return normalize(self.motion_head(self.dropout(pooled)), dim=-1)

    def embed_text(self, texts: list[str]) -> Float[Tensor, "batch embedding_dim"]:
        """Embed sentences. Letter case and punctuation have no effect."""
        hashes = [_hashes(text) for text in texts]
        lengths = torch.tensor([len(row) for row in hashes], dtype=torch.int64, device=self.device)
        flat = torch.tensor([value for row in hashes for value in row], dtype=torch.int64, device=self.device)
        with torch.autocast(self.device.type, enabled=False):
            weights = self.dropout(lengths.float().rsqrt().repeat_interleave(lengths))
            bags = self.pieces(flat % self.pieces.num_embeddings, lengths.cumsum(0) - lengths, weights)
            return normalize(self.text_head(bags), dim=-1)

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        _, joints, mask, captions = _captioned(batch)
        if not captions:
            # Every process must give every parameter a gradient, and log the same names.
            loss = 0 * torch.stack([parameter.sum() for parameter in self.parameters()]).sum()
        else:
            draws = torch.rand(len(captions)).tolist()
            texts = [group[int(draw * len(group))] for group, draw in zip(captions, draws, strict=True)]
            fits = torch.tensor([[text in group for group in captions] for text in texts], device=self.device)
            with torch.autocast(self.device.type, enabled=False):
                logits = self.embed_text(texts) @ self.embed_motion(joints, mask).T / self.temperature
            # A caption that several motions share is right for each of them.
            sides = [-(logits.log_softmax(axis) * fits).sum(axis) / fits.sum(axis) for axis in (0, 1)]
            loss = torch.cat(sides).mean()
        self.report("train", {"loss": loss, "pairs": float(len(captions))}, len(batch))
        return loss

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        ids, joints, mask, captions = _captioned(batch)
        texts = self.embed_text([group[0] for group in captions])
        self.retrieval.add(ids, {"text": texts, "motion": self.embed_motion(joints, mask)})

    def test_step(self, batch: Batch, batch_idx: int = 0) -> None:
        self.validation_step(batch, batch_idx)

    def on_validation_epoch_end(self) -> None:
        self._report_retrieval("val")

    def on_test_epoch_end(self) -> None:
        self._report_retrieval("test")

    def _report_retrieval(self, stage: str) -> None:
        values = self.retrieval.compute()
        self.retrieval.reset()
        self.report(stage, {name.partition("/")[2]: value for name, value in values.items()}, 1)


def load_evaluator(source: str, setting: str) -> MotionTextEvaluator:
    """A frozen evaluator: this one, or a plugin's with its two `embed` methods. `setting` names it in messages."""
    # Building a network may draw random numbers, which would change a seeded run.
    with torch.random.fork_rng(devices=[]):
        found = saving.load(source)
    if not hasattr(found, "embed_motion"):
        raise KineLMError(
            f"{setting}: {source} holds a {type(found).__name__}. Give a trained MotionTextEvaluator."
        )
    return found.requires_grad_(False)


def _head(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, outputs))


def _features(joints: Tensor, mask: Tensor) -> Tensor:
    """Per frame, seen from the body: the pose, its change, the pelvis's velocity and the rate of turn."""
    heading, pelvis = facing(joints), joints[:, :, PELVIS]
    pose = turn(joints - pelvis[:, :, None], -heading[..., None]).flatten(2)
    travel = turn(pelvis.diff(dim=1), -heading[:, :-1])
    rates = FPS * torch.cat([pose.diff(dim=1)[..., 3:], travel, heading.diff(dim=1).sin()[..., None]], -1)
    rates = pad(rates.asinh().where(mask[:, 1:, None], 0), (0, 0, 0, 1))
    return torch.cat([2 * pose, rates], -1).where(mask[..., None], 0)


@lru_cache(maxsize=2**14)
def _hashes(text: str) -> tuple[int, ...]:
    marked = [f"<{word}>" for word in words(text)]
    triples = [word[start : start + 3] for word in marked for start in range(len(word) - 2)]
    pairs = [first + second for first, second in pairwise(marked)]
    return tuple(zlib.crc32(piece.encode()) for piece in ("", *marked, *pairs, *triples))


def _captioned(batch: Batch) -> tuple[Tensor, Tensor, Tensor, list[list[str]]]:
    """Ids, joints, masks and captions of the pasts and futures that have both frames and text."""
    if (truth := batch.truth) is None:
        raise KineLMError("MotionTextEvaluator learns from the windows of a corpus. This batch has no truth.")
    captions, mask = truth.past_text + truth.future_text, torch.cat([truth.past_mask, truth.future_mask])
    rows = [row for row, real in enumerate(mask.any(1).tolist()) if real and captions[row]]
    ids, joints = torch.cat([truth.ids, ~truth.ids]), torch.cat([truth.past_joints, truth.future_joints])
    return ids[rows], joints[rows], mask[rows], [captions[row] for row in rows]
