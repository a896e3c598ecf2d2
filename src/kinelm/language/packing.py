"""Runs rows that share beginnings as one sequence, with no padding and no token twice.

Every layer but attention treats positions alike, so only attention has to see the rows as rows.
"""

from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from kinelm.attention import attend, bias_of

ATTENTION = "kinelm_packed"
#: Options of a backbone's attention that are left to transformers.
_UNUSUAL = ("position_bias", "softcap")


class Group(NamedTuple):
    """Rows for attention, as indices into the packed sequence. `real` picks the queries that are not padding."""

    queries: Int[Tensor, "rows new"]
    keys: Int[Tensor, "rows all"]
    visible: Bool[Tensor, "rows 1 new all"]
    real: Int[Tensor, " tokens"]
    positions: Int[Tensor, " tokens"]


def places(rows: int, new: int, abreast: int, device: torch.device) -> Int[Tensor, "rows new"]:
    """Where each row's new positions lie among those of its sequence, which `abreast` rows fill in turn."""
    return torch.arange(rows * new, device=device).view(rows, new) % (abreast * new)


def layout(
    mask: Bool[Tensor, "rows all"], new: int, abreast: int = 1
) -> tuple[Bool[Tensor, "sequences 1 last all"], Int[Tensor, "sequences last"]]:
    """What each of a sequence's last `abreast * new` positions may attend to, and its number within its row.

    Each sees itself, so that padding sees something.
    """
    index, last = torch.arange(mask.shape[1], device=mask.device), abreast * new
    own = places(len(mask), new, abreast, mask.device) + len(index) - last
    visible = (mask[:, None] & (index < own[..., None])) | (index == own[..., None])
    positions = (mask.cumsum(1).gather(1, own) - 1).clamp_min(0)
    return visible.view(-1, 1, last, len(index)), positions.view(-1, last)


def groups(
    prefix_mask: Bool[Tensor, "prefixes shared"], mask: Bool[Tensor, "rows own"], source: Int[Tensor, " rows"]
) -> list[Group]:
    """The layout of all real prefix tokens, then all real tokens of the rows. A row continues prefix `source`."""
    first = (prefix_mask.flatten().cumsum(0) - 1).clamp_min(0).view_as(prefix_mask)
    own = (mask.flatten().cumsum(0) - 1).clamp_min(0).view_as(mask) + prefix_mask.sum()
    layouts = [
        (first, first, prefix_mask),
        (own, torch.cat([first[source], own], 1), torch.cat([prefix_mask[source], mask], 1)),
    ]
    found = []
    for queries, keys, known in layouts:
        if new := queries.shape[1]:
            real = known[:, -new:].flatten().nonzero()[:, 0]
            visible, positions = layout(known, new)
            found.append(Group(queries, keys, visible, real, positions.flatten()[real]))
    return found


def enable(backbone: Any) -> bool:
    """Let a backbone take `groups`, if its attention can be replaced. Otherwise it is left as it is."""
    from transformers import AttentionInterface

    if not backbone.is_backend_compatible() or backbone.config._attn_implementation != "sdpa":
        return False
    AttentionInterface.register(ATTENTION, _attention)
    backbone.set_attn_implementation(ATTENTION)
    return bool(backbone.config._attn_implementation == ATTENTION)


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any,
    groups: list[Group] | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    from transformers.integrations.sdpa_attention import sdpa_attention_forward

    if groups is None:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    outputs = []
    for group in groups:
        rows = (_rows(query, group.queries), _rows(key, group.keys), _rows(value, group.keys))
        if query.is_cpu and options.get("dropout") and all(options.get(name) is None for name in _UNUSUAL):
            output = _with_dropout(*rows, group.visible, options["dropout"], options.get("scaling"))
        else:
            output, _ = sdpa_attention_forward(module, *rows, group.visible, **options)
        outputs.append(output.flatten(0, 1).index_select(0, group.real))
    return torch.cat(outputs)[None], None


def _with_dropout(
    query: Tensor, key: Tensor, value: Tensor, visible: Tensor, chance: float, scaling: float | None
) -> Float[Tensor, "rows new heads width"]:
    if (sharing := query.shape[1] // key.shape[1]) > 1:
        key, value = key.repeat_interleave(sharing, 1), value.repeat_interleave(sharing, 1)
    # A backbone's scores are too large for bf16, and SDPA does not round them either.
    wide = torch.promote_types(query.dtype, torch.float32)
    bias = bias_of(visible, wide)
    with torch.autocast("cpu", enabled=False):
        scaled = query.to(wide) * (scaling or query.shape[-1] ** -0.5)
        mixed = attend([scaled], [key.to(wide)], [value.to(wide)], bias, chance)
    return mixed.transpose(1, 2).to(value.dtype)


def _rows(packed: Tensor, index: Tensor) -> Tensor:
    """(1, heads, tokens, width) to (rows, heads, length, width)."""
    return (
        packed[0].transpose(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape).transpose(1, 2)
    )
