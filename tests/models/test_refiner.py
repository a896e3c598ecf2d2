from dataclasses import replace

import pytest
import torch
from tiny_models import mixed_batch

from kinelm import KineLMError
from kinelm.data import WindowData
from kinelm.geometry import kinematics, skeleton, three_point
from kinelm.models import Refiner, first_guess


def untrained(**settings):
    torch.manual_seed(0)
    refiner = Refiner(16, (1, 2, 4), **{"guess_after": 1} | settings).eval()
    guessing = [refiner.guess.joints] if refiner.guess else []
    for layer in (refiner.rotations, refiner.lengths, refiner.draft, *guessing):
        torch.nn.init.normal_(layer.weight, std=0.1)
    return refiner


@pytest.fixture(scope="module")
def batch(generated_corpus):
    return mixed_batch(generated_corpus)


@pytest.fixture(params=[None, 1])
def guess_after(request):
    return request.param


@pytest.mark.parametrize("causal", [True, False])
def test_only_a_causal_refiner_ignores_later_frames(batch, causal, guess_after):
    features, mask = batch.inputs["tracking"].values()
    whole = mask[:, :30].any(1) & three_point.presence(features)[1][:, :30, 0].any(1)
    features, mask, refiner = features[whole], mask[whole], untrained(causal=causal, guess_after=guess_after)
    early = refiner(features[:, :30], mask[:, :30])[0]
    assert torch.allclose(refiner(features, mask)[0][:, :30], early, atol=1e-4) == causal


def test_a_mirrored_wearer_gets_the_mirrored_body(batch, guess_after):
    features, mask = batch.inputs["tracking"].values()
    draft, flip = torch.randn(len(mask), 52, 23, 3), torch.tensor([1, -1, 1])

    def joints(features, draft):
        world, offsets = untrained(guess_after=guess_after)(features, mask, draft)
        torch.testing.assert_close(world @ world.mT, torch.eye(3).expand_as(world), atol=1e-4, rtol=0)
        assert (world.det() > 0).all()
        return kinematics.positions(world, offsets[:, None])

    other = joints(three_point.mirrored(features), draft[:, :, skeleton.MIRRORED] * flip)
    torch.testing.assert_close(
        other[:, :, skeleton.MIRRORED] * flip, joints(features, draft), atol=1e-3, rtol=0
    )


def test_the_reported_error_is_that_of_plain_forward_kinematics(batch, guess_after):
    refiner = untrained(guess_after=guess_after)
    world, offsets = refiner(*batch.inputs["tracking"].values())
    miss = kinematics.positions(world, offsets[:, None])[:, -50:] - batch.truth.past_joints
    error = (miss - miss[:, :, skeleton.HEAD, None])[:, :, skeleton.COMMON].norm(dim=-1).mean(-1)
    real = batch.truth.past_mask & batch.inputs["tracking"]["mask"][:, -50:]
    torch.testing.assert_close(
        refiner.losses(batch)["error_mm"], 1000 * error[real].mean(), atol=0.05, rtol=0
    )


def test_a_true_guess_implies_the_true_feet_and_arms(generated_corpus):
    batch = WindowData(generated_corpus, 4).batches("train")[0]
    features, joints = batch.inputs["tracking"]["features"][:, -50:], batch.truth.past_joints
    guess = (joints - joints[:, :, skeleton.HEAD, None])[:, :, first_guess.GUESSED]
    implied = first_guess._implied(guess, features, three_point.headings(features))
    ankles = joints[:, :, [skeleton.NAMES.index(name) for name in ("L_Foot", "R_Foot")]]
    torch.testing.assert_close(implied[..., -6:-4] / 8, ankles[..., 2], atol=3e-3, rtol=0)
    speeds = 10 * ankles.diff(dim=1).norm(dim=-1)
    torch.testing.assert_close((implied[:, 1:, -4:-2] / 2).sinh(), speeds, atol=0.05, rtol=0)
    forearms = batch.offsets[:, None, skeleton.TRACKED[1:]].norm(dim=-1).expand(-1, 50, -1)
    seen_from_hands = implied[..., -12:-6].unflatten(-1, (2, 3)) / 4
    torch.testing.assert_close(seen_from_hands.norm(dim=-1), forearms, atol=5e-3, rtol=0)


def test_only_training_on_a_named_rig_uses_its_embedding(batch):
    refiner = untrained(dropout=0, other_rigs=("studio", "mixed/old"))
    torch.nn.init.normal_(refiner.rigs)

    def loss(rig):
        return refiner.losses(replace(batch, rigs=[rig] * len(batch)))["loss"].item()

    assert loss("studio/") == loss("mixed/old") == loss("mixed/new")
    refiner.train()
    assert loss("studio/") == loss("studio/any") != loss("mixed/old")
    assert loss("mixed/new") == loss("studio2/") == loss("mixed/older") != loss("mixed/old")


def test_every_weight_gets_a_gradient_under_autocast_whatever_the_rigs(batch):
    refiner = untrained(other_rigs=("absent",)).train()
    with torch.autocast("cpu", torch.bfloat16):
        loss = refiner.losses(replace(batch, rigs=None))["loss"]
    loss.backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in refiner.parameters())


@pytest.mark.parametrize("setting", [{"guess_after": 0}, {"guess_after": 3}, {"other_rigs": "accad"}])
def test_settings_that_would_do_nothing_are_refused(setting):
    with pytest.raises(KineLMError, match=next(iter(setting))):
        untrained(**setting)
