import pytest
import torch

import kinelm
from kinelm.encoders import CLIPVideoProjector
from kinelm.saving import save


@pytest.mark.parametrize("hidden_dim", [None, 8])
def test_masked_frames_change_nothing_and_stay_finite(hidden_dim):
    encoder, features = CLIPVideoProjector(6, 4, hidden_dim=hidden_dim), torch.randn(2, 5, 4)
    mask = torch.tensor([[True] * 3 + [False] * 2, [False] * 5])
    padded, kept = encoder(features.masked_fill(~mask[..., None], torch.nan), mask)
    alone, everything = encoder(features[:1, :3])
    torch.testing.assert_close(padded[:1, :3], alone)
    assert padded.shape == (2, 5, 6) and padded.isfinite().all() and kept.equal(mask) and everything.all()


def test_a_saved_encoder_remembers_its_image_model(tmp_path):
    encoder, features = CLIPVideoProjector(6, 4, "random/4"), torch.randn(1, 2, 4)
    save(encoder, tmp_path)
    loaded = kinelm.load(tmp_path)
    assert loaded.image_model == "random/4" and loaded(features.half())[0].equal(encoder(features.half())[0])


def test_features_of_another_width_are_refused():
    with pytest.raises(kinelm.KineLMError, match=r"512.*ViT-B-32"):
        CLIPVideoProjector(6)(torch.zeros(1, 2, 768))
