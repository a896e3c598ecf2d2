"""Dropout, attention and cross-entropy against PyTorch's own."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from kinelm import attention
from kinelm.dropout import Dropout, dropout
from kinelm.language import packing
from kinelm.language.cross_entropy import linear_cross_entropy


@pytest.mark.parametrize("chance", [0.01, 0.1, 0.5, 0.9])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(chance):
    torch.manual_seed(0)
    first, second = (dropout(torch.ones(1001, 999), chance) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - chance)])
    dropped = torch.stack([first, first.roll(1, 1), first.roll(1, 0), second]).flatten(1).eq(0).double()
    assert dropped.mean(1).tolist() == pytest.approx([chance] * 4, abs=0.002)
    torch.testing.assert_close(dropped.corrcoef(), torch.eye(4).double(), atol=0.005, rtol=0)


def test_dropout_follows_pytorchs_seed_and_so_can_be_recomputed():
    x, layer, gradients = torch.randn(7, 9).T.requires_grad_(), Dropout(0.4), []
    for run in (lambda f: f(x), lambda f: checkpoint(f, x, use_reentrant=False)):
        torch.manual_seed(3)
        output = run(lambda values: layer(values).sin())
        gradients += torch.autograd.grad(output.sum(), x)
    assert torch.equal(*gradients)
    torch.testing.assert_close(gradients[0], (output != 0) * (x / 0.6).cos() / 0.6)
    assert layer.eval()(x) is x and not dropout(x, 1.0).any() and dropout(x[:0], 0.5).shape == (0, 7)


@pytest.mark.usefixtures("stock_dropout_draws")
@pytest.mark.parametrize("chance", [0.0, 0.25])
@pytest.mark.parametrize("widths", [[6], [2, 4]])
@pytest.mark.parametrize("piece", [attention.PIECE, 150])
@pytest.mark.parametrize("bf16", [False, True])
def test_attention_has_sdpas_values_and_gradients(monkeypatch, chance, widths, piece, bf16):
    monkeypatch.setattr(attention, "PIECE", piece)
    torch.manual_seed(0)
    given = [(torch.randn(3, 2, length, 6) / 2).requires_grad_() for length in (5, 7, 7)]
    bias = (torch.rand(3, 1, 5, 7) < 0.7).index_fill(-1, torch.tensor(0), True).float().log()
    torch.manual_seed(1)
    with torch.autocast("cpu", enabled=bf16):
        ours = attention.attend(*(tensor.split(widths, -1) for tensor in given), bias, chance).float()
    torch.manual_seed(1)
    stock = functional.scaled_dot_product_attention(*given, bias, chance, scale=1)
    results = [[output, *torch.autograd.grad(output.sin().sum(), given)] for output in (ours, stock)]
    torch.testing.assert_close(*results, atol=0.03 if bf16 else 1e-5, rtol=0)


@pytest.mark.usefixtures("stock_dropout_draws")
def test_a_backbones_large_scores_are_not_rounded_to_bf16():
    torch.manual_seed(0)
    given, visible = (4 * torch.randn(3, 2, 2, 9, 16)).bfloat16(), torch.ones(2, 1, 9, 9).tril().bool()
    torch.manual_seed(1)
    with torch.autocast("cpu"):
        ours = packing._with_dropout(*given, visible, 0.2, None)
    torch.manual_seed(1)
    exact = functional.scaled_dot_product_attention(*given.float(), visible, 0.2)
    torch.testing.assert_close(ours, exact.transpose(1, 2).bfloat16(), atol=1e-4, rtol=0.01)


@given(st.integers(0, 9), st.lists(st.integers(1, 6), min_size=1, max_size=3), st.booleans(), st.booleans())
def test_the_fused_head_has_the_plain_loss_and_gradients(rows, sizes, frozen, bf16):
    torch.manual_seed(rows)
    hidden, ids, shares = (
        torch.randn(rows, 4).requires_grad_(),
        torch.randint(sum(sizes), (rows,)),
        torch.rand(rows),
    )
    heads = [(torch.randn(size, 4).requires_grad_(), None) for size in sizes]
    heads[0] = heads[0][0].requires_grad_(not frozen), (3 * torch.randn(sizes[0])).requires_grad_()
    leaves = [hidden, *(t for head in heads for t in head if t is not None and t.requires_grad)]
    with torch.autocast("cpu", enabled=bf16):
        logits = torch.cat([functional.linear(hidden, *head) for head in heads], 1).float()
        losses = (
            linear_cross_entropy(hidden, heads, ids),
            functional.cross_entropy(logits, ids, reduction="none"),
        )
    results = [[loss, *torch.autograd.grad(loss @ shares, leaves)] for loss in losses]
    torch.testing.assert_close(*results, atol=0.06 if bf16 else 1e-5, rtol=0)


def test_the_fused_head_takes_huge_logits_and_gives_no_number_for_an_unknown_id():
    heads = [(torch.tensor([[500.0]]), None), (torch.tensor([[-500.0], [499.0]]), None)]
    losses = linear_cross_entropy(torch.ones(3, 1), heads, torch.arange(3))
    assert losses.tolist() == pytest.approx([0.31326, 1000.31326, 1.31326], abs=1e-3)
    assert linear_cross_entropy(torch.ones(2, 1), heads, torch.tensor([-1, 3])).isnan().all()
