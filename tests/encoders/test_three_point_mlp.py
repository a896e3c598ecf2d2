import pytest
import torch
from tiny_models import mixed_batch

from kinelm import KineLMError
from kinelm.encoders import ThreePointMLP


def test_it_works_from_plain_numbers():
    embeddings, mask = ThreePointMLP(out_dim=768)(torch.randn(2, 50, 54))
    assert embeddings.shape == (2, 50, 768) and mask.shape == (2, 50) and mask.all()
    with pytest.raises(KineLMError, match="54"):
        ThreePointMLP(8)(torch.randn(2, 50, 53))


@pytest.mark.parametrize("stride", [1, 4])
def test_padded_equals_unpadded(generated_corpus, stride):
    encoder, features = (
        ThreePointMLP(8, stride=stride),
        mixed_batch(generated_corpus).inputs["tracking"]["features"],
    )
    alone, _ = encoder(features[:, -10:])
    mask = (torch.arange(52) >= 42).expand(len(features), -1)
    padded, kept = encoder(features.masked_fill(~mask[..., None], torch.nan), mask=mask)
    torch.testing.assert_close(padded[kept].view_as(alone), alone)
