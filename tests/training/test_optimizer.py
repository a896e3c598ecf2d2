import copy

import pytest
import torch
from tiny_models import composite

from kinelm.optimizer import MuonAdamW, orthogonalised


@pytest.mark.parametrize("shape", [(24, 64), (64, 24)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(core, core.diagonal().diag(), atol=1e-3, rtol=0)
    assert 0.6 < core.diagonal().min() <= core.diagonal().max() < 1.3


def optimizer_of(layer):
    return MuonAdamW([{"params": [layer.bias]}, {"params": [layer.weight], "muon": True}], lr=0.05)


def train(layer, optimizer, steps):
    x = torch.randn(32, 8, generator=torch.Generator().manual_seed(1))
    for _ in range(steps):
        optimizer.zero_grad()
        (loss := (layer(x) - x - 1).square().mean()).backward()
        optimizer.step()
    return loss.item()


def test_it_learns_and_resumes_exactly():
    torch.manual_seed(0)
    whole = torch.nn.Linear(8, 8)
    parted = copy.deepcopy(whole)
    assert train(whole, optimizer_of(whole), 100) < 0.05  # it starts above 2
    train(parted, first := optimizer_of(parted), 40)
    (second := optimizer_of(parted)).load_state_dict(first.state_dict())
    train(parted, second, 60)
    torch.testing.assert_close(parted.state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_other_weights_step_as_under_adamw():
    ours = torch.nn.Linear(8, 8)
    plain = copy.deepcopy(ours)
    train(ours, MuonAdamW([{"params": ours.parameters()}], lr=0.05), 5)
    train(plain, torch.optim.AdamW(plain.parameters(), lr=0.05), 5)
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


def test_a_language_models_own_output_layer_is_left_to_adamw():
    model = composite("qwen2", muon=True)
    hidden = set(map(id, model.hidden_matrices()))
    assert id(model.language_model.head.weight) not in hidden
    assert id(model.language_model.backbone.layers[0].mlp.up_proj.weight) in hidden


def test_a_gradient_scaler_changes_no_step_and_skips_an_overflow():
    plain = torch.nn.Linear(8, 8)
    scaled, scaler = copy.deepcopy(plain), torch.amp.GradScaler("cpu")
    x, optimizer = torch.randn(32, 8, generator=torch.Generator().manual_seed(1)), optimizer_of(scaled)
    for factor in (1, torch.inf, 1):
        optimizer.zero_grad()
        scaler.scale(factor * (scaled(x) - x - 1).square().mean()).backward()
        scaler.step(optimizer)
        scaler.update()
    train(plain, optimizer_of(plain), 2)
    torch.testing.assert_close(scaled.state_dict(), plain.state_dict())
