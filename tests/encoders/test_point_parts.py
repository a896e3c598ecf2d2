import math

import pytest
import torch

from kinelm import KineLMError
from kinelm.encoders import NeighbourEncoder, PointDecoder, PointEncoder
from kinelm.encoders.points import sinusoids


def test_the_code_is_the_papers_equation_5():
    expected = [f(-2.5 * 1000 ** (-2 * i / 8)) for i in range(4) for f in (math.sin, math.cos)]
    assert sinusoids(torch.tensor(-2.5), 8).tolist() == pytest.approx(expected, abs=1e-6)


def test_layers_start_as_in_the_paper():
    for part in (PointEncoder(64), PointDecoder(64)):
        assert all(isinstance(between, torch.nn.GELU) for between in part.layers[1::2])
        for layer in part.layers[::2]:
            bound = 0.1 * math.sqrt(6 / sum(layer.weight.shape))
            assert 0.9 * bound < layer.weight.abs().max() <= bound and not layer.bias.any()


def test_the_pair_learns_to_return_unseen_coordinates():
    torch.manual_seed(0)
    encoder, decoder = PointEncoder(32, 16, gain=1.0), PointDecoder(32, scale=3.0, gain=1.0)
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 5e-3)
    for _ in range(200):
        points = 10 * torch.rand(8, 8, 2) - 5
        error = (decoder(encoder(points)[0]).point - points).abs().mean()
        optimizer.zero_grad()
        error.backward()
        optimizer.step()
    assert error < 0.25


@pytest.mark.parametrize("context", [0, 3])
def test_an_embedding_ignores_later_points_and_padding(context):
    encoder, points = PointEncoder(16, context=context, gain=1.0), torch.randn(2, 6, 2)
    whole, _ = encoder(points)
    torch.testing.assert_close(encoder(points[:, :4])[0], whole[:, :4])
    torch.testing.assert_close(encoder(points, first=5)[0], whole[:, 5:])
    padded = torch.nn.functional.pad(points, (0, 0, 2, 1), value=math.nan)
    embeddings, mask = encoder(padded, padded[..., 0].isfinite())
    torch.testing.assert_close(embeddings[mask], whole.flatten(0, 1))
    assert embeddings.isfinite().all()


def test_autocast_does_not_round_coordinates():
    decoder, hidden = PointDecoder(16, proposals=3, scale=8.0), torch.randn(4, 16)
    with torch.autocast("cpu", torch.bfloat16):
        found = decoder(hidden)
    torch.testing.assert_close(found, decoder(hidden), atol=0, rtol=0)
    torch.testing.assert_close(found.log_probs.exp().sum(1), torch.ones(4))


def test_neighbours_count_in_any_order_and_absent_ones_not_at_all():
    encoder, points, own = NeighbourEncoder(16), torch.randn(2, 4, 3, 2), torch.randn(2, 3, 2)
    mask = torch.tensor([[True, False, True, True], [False] * 4])
    embeddings, present = encoder(points.masked_fill(~mask[..., None, None], math.nan), own, mask)
    torch.testing.assert_close(embeddings[:1], encoder(points[:1, [3, 0, 2]], own[:1])[0])
    assert present.tolist() == [[True], [False]] and embeddings.isfinite().all()


def test_wrong_shapes_are_named():
    with pytest.raises(KineLMError, match=r"\(batch, count, 2\)"):
        PointEncoder(8)(torch.zeros(2, 5, 3))
    with pytest.raises(KineLMError, match=r"\(batch, people, 3, 2\)"):
        NeighbourEncoder(8)(torch.zeros(2, 5, 4, 2), torch.zeros(2, 4, 2))
