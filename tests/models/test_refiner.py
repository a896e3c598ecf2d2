import pytest
import torch
from tiny_models import mixed_batch

from kinelm.geometry import kinematics, skeleton, three_point
from kinelm.models import Refiner


def untrained(**settings):
    torch.manual_seed(0)
    refiner = Refiner(16, (1, 2, 4), **settings).eval()
    for layer in (refiner.rotations, refiner.lengths, refiner.draft):
        torch.nn.init.normal_(layer.weight, std=0.1)
    return refiner


@pytest.fixture(scope="module")
def batch(generated_corpus):
    return mixed_batch(generated_corpus)


@pytest.mark.parametrize("causal", [True, False])
def test_only_a_causal_refiner_ignores_later_frames(batch, causal):
    features, mask = batch.inputs["tracking"].values()
    whole = mask[:, :30].any(1) & three_point.presence(features)[1][:, :30, 0].any(1)
    features, mask, refiner = features[whole], mask[whole], untrained(causal=causal)
    early = refiner(features[:, :30], mask[:, :30])[0]
    assert torch.allclose(refiner(features, mask)[0][:, :30], early, atol=1e-4) == causal


def test_a_mirrored_wearer_gets_the_mirrored_body(batch):
    features, mask = batch.inputs["tracking"].values()
    draft, flip = torch.randn(len(mask), 52, 23, 3), torch.tensor([1, -1, 1])

    def joints(features, draft):
        world, offsets = untrained()(features, mask, draft)
        torch.testing.assert_close(world @ world.mT, torch.eye(3).expand_as(world), atol=1e-4, rtol=0)
        assert (world.det() > 0).all()
        return kinematics.positions(world, offsets[:, None])

    other = joints(three_point.mirrored(features), draft[:, :, skeleton.MIRRORED] * flip)
    torch.testing.assert_close(
        other[:, :, skeleton.MIRRORED] * flip, joints(features, draft), atol=1e-3, rtol=0
    )


def test_the_reported_error_is_that_of_plain_forward_kinematics(batch):
    refiner = untrained()
    world, offsets = refiner(*batch.inputs["tracking"].values())
    miss = kinematics.positions(world, offsets[:, None])[:, -50:] - batch.truth.past_joints
    error = (miss - miss[:, :, skeleton.HEAD, None])[:, :, skeleton.COMMON].norm(dim=-1).mean(-1)
    real = batch.truth.past_mask & batch.inputs["tracking"]["mask"][:, -50:]
    torch.testing.assert_close(
        refiner.losses(batch)["error_mm"], 1000 * error[real].mean(), atol=0.05, rtol=0
    )
