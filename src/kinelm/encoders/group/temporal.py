"""TempFormer: each token looks over time, through three gated branches."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.encoders.base import Encoder
from kinelm.encoders.group.attention import FeedForward, attend, check_heads, masked_softmax
from kinelm.masking import mean_along
from kinelm.registry import register


@register("encoders")
class TempFormer(Encoder):
    """One layer of focus (the most relevant other person's frames), personal (one's own) and global attention."""

    def __init__(self, out_dim: int, heads: int = 4) -> None:
        super().__init__(out_dim)
        self.heads = check_heads(out_dim, heads)
        self.project = nn.Sequential(nn.LayerNorm(out_dim), nn.Linear(out_dim, 3 * out_dim))
        self.gate = nn.Sequential(nn.Linear(out_dim, out_dim // 2), nn.ReLU(), nn.Linear(out_dim // 2, 3))
        self.out, self.feed_forward = nn.Linear(out_dim, out_dim), FeedForward(out_dim)

    def forward(
        self, tokens: Float[Tensor, "batch people time width"], mask: Bool[Tensor, "batch people time"]
    ) -> Float[Tensor, "batch people time width"]:
        (batch, people, frames), present = mask.shape, mask.any(2)
        queries, pairs = self.project(tokens).split([self.out_dim, 2 * self.out_dim], -1)
        keys, values = pairs.chunk(2, -1)
        pooled_keys, pooled_values = mean_along(pairs, mask, 2).chunk(2, -1)
        personal = attend(queries, keys, values, mask, self.heads)
        overall = attend(queries.flatten(1, 2), pooled_keys, pooled_values, present, self.heads).view_as(
            queries
        )

        # Picking a counterpart has no gradient. The global branch trains the same scores.
        others = (present[:, None] & ~torch.eye(people, dtype=torch.bool, device=mask.device))[:, :, None]
        scores = (queries.flatten(1, 2) @ pooled_keys.mT).detach().view(batch, people, frames, people)
        chosen = scores.masked_fill(~others, -torch.inf).argmax(-1)
        rows = (chosen + people * torch.arange(batch, device=mask.device)[:, None, None]).flatten()
        accompanied = others.any(-1).expand_as(mask)
        theirs = pairs.flatten(0, 1).index_select(0, rows).chunk(2, -1)
        visible = mask.flatten(0, 1)[rows] & accompanied.reshape(-1, 1)
        focus = attend(queries.reshape(len(rows), 1, -1), theirs[0], theirs[1], visible, self.heads)

        # A branch's gate comes from the mean of the tokens that it attends to.
        gates = self.gate(mean_along(tokens, mask, 2))
        logits = (
            gates[..., 0].flatten()[rows].view_as(mask),
            gates[..., 1:2].expand_as(mask),
            mean_along(gates, present, 1)[:, None, 2:].expand_as(mask),
        )
        usable = torch.stack([accompanied, *[torch.ones_like(mask)] * 2])
        shares = masked_softmax(torch.stack(logits), usable, 0)[..., None]
        mixed = shares[0] * focus.view_as(queries) + shares[1] * personal + shares[2] * overall
        return self.feed_forward(tokens + self.out(mixed))
