import pytest
import torch
from scipy.cluster.vq import vq
from tiny_models import mixed_batch, tokenizer

from kinelm import KineLMError
from kinelm.tokenizers import PQVAE
from kinelm.tokenizers.quantizer import ProductQuantizer


def test_four_frames_become_two_codes():
    model = tokenizer()
    codes = model.encode(torch.randn(3, 52, 279))
    assert codes.shape == (3, 13, 2) and model.decode(codes).shape == (3, 52, 279)
    with pytest.raises(KineLMError, match="multiple of 4"):
        model.encode(torch.randn(3, 50, 279))


def test_codes_are_the_nearest_even_under_autocast():
    quantizer, latents = tokenizer().quantizer, torch.randn(5, 7, 8) * 0.1
    with torch.autocast("cpu", torch.bfloat16):
        codes = quantizer.nearest(latents)
    for book in range(2):
        expected = vq(latents.view(-1, 2, 4)[:, book].numpy(), quantizer.vectors[book].numpy())[0]
        assert codes[..., book].flatten().tolist() == expected.tolist()


def test_averages_follow_the_data_and_unused_codes_are_reset():
    torch.manual_seed(0)
    quantizer, centres = (
        ProductQuantizer(1, 4, 2, decay=0.8),
        torch.tensor([[5.0, 5], [-5, 5], [5, -5], [-5, -5]]),
    )
    quantizer(torch.randn(1, 64, 2) * 0.01 + 100)
    for _ in range(150):
        quantizer(centres.repeat(16, 1)[None] + torch.randn(1, 64, 2) * 0.01)
    assert quantizer.vectors.abs().max() < 6 and (quantizer.usage > 0).all()
    assert {"vectors", "usage"} <= quantizer.state_dict().keys()


def test_training_lowers_the_error(generated_corpus):
    torch.manual_seed(0)
    model, motion = (
        PQVAE(codes=32, latent_dim=8, width=32, depth=1),
        mixed_batch(generated_corpus).values["past_motion"],
    )
    optimizer, errors = torch.optim.Adam(model.parameters(), 3e-3), []
    for _ in range(80):
        optimizer.zero_grad()
        result = model(**motion)
        result["loss"].backward()
        optimizer.step()
        errors.append(result["pelvis_aligned_mm"])
    assert errors[-1] < 0.7 * errors[0]
