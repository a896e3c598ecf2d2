from dataclasses import replace

import pytest
import torch
from tiny_models import composite, mixed_batch

import kinelm
from kinelm import KineLMError
from kinelm.data import WindowData
from kinelm.geometry import kinematics, skeleton, three_point
from kinelm.models import Refiner, RefinerEnsemble, first_guess
from kinelm.models.refiner_blocks import GatedBlock
from kinelm.models.stances import Stances
from kinelm.training import RefinerTrainer

EVERYTHING = {"gated": True, "attention": True, "stances": True}


def untrained(seed=0, width=16, **settings):
    torch.manual_seed(seed)
    refiner = Refiner(width, (1, 2, 4), **{"guess_after": 1} | settings).eval()
    guessing = [refiner.guess.joints] if refiner.guess else []
    for layer in (refiner.rotations, refiner.lengths, refiner.draft, *guessing):
        torch.nn.init.normal_(layer.weight, std=0.1)
    return refiner


@pytest.fixture(scope="module")
def batch(generated_corpus):
    return mixed_batch(generated_corpus)


@pytest.fixture(params=[{"guess_after": None}, {}, EVERYTHING], ids=["plain", "guessing", "everything"])
def design(request):
    return request.param


@pytest.mark.parametrize("causal", [True, False])
def test_only_a_causal_refiner_ignores_later_frames(batch, causal, design):
    features, mask = batch.inputs["tracking"].values()
    whole = mask[:, :30].any(1) & three_point.presence(features)[1][:, :30, 0].any(1)
    features, mask, refiner = features[whole], mask[whole], untrained(causal=causal, **design)
    early = refiner(features[:, :30], mask[:, :30])[0]
    assert torch.allclose(refiner(features, mask)[0][:, :30], early, atol=1e-4) == causal


def test_a_mirrored_wearer_gets_the_mirrored_body(batch, design):
    features, mask = batch.inputs["tracking"].values()
    draft, flip = torch.randn(len(mask), 52, 23, 3), torch.tensor([1, -1, 1])

    def joints(features, draft):
        world, offsets = untrained(**design)(features, mask, draft)
        torch.testing.assert_close(world @ world.mT, torch.eye(3).expand_as(world), atol=1e-4, rtol=0)
        assert (world.det() > 0).all()
        return kinematics.positions(world, offsets[:, None])

    other = joints(three_point.mirrored(features), draft[:, :, skeleton.MIRRORED] * flip)
    torch.testing.assert_close(
        other[:, :, skeleton.MIRRORED] * flip, joints(features, draft), atol=1e-3, rtol=0
    )


def test_the_reported_error_is_that_of_plain_forward_kinematics(batch, design):
    refiner = untrained(**design)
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


def test_every_weight_gets_a_gradient_under_autocast_whatever_the_rigs(batch, design):
    refiner = untrained(other_rigs=("absent",), **design).train()
    with torch.autocast("cpu", torch.bfloat16):
        loss = refiner.losses(replace(batch, rigs=None, performers=None))["loss"]
    loss.backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in refiner.parameters())


@pytest.mark.parametrize("setting", [{"guess_after": 0}, {"guess_after": 3}, {"other_rigs": "accad"}])
def test_settings_that_would_do_nothing_are_refused(setting):
    with pytest.raises(KineLMError, match=next(iter(setting))):
        untrained(**setting)


def test_attention_refuses_a_width_that_its_heads_cannot_share():
    with pytest.raises(KineLMError, match="multiple of 4"):
        untrained(width=18, attention=True)


def test_frames_before_a_recording_began_change_nothing(generated_corpus, design):
    features = WindowData(generated_corpus, 2).batches("train")[0].inputs["tracking"]["features"][:, -30:]
    features[:, :10] = 0
    mask, refiner = (torch.arange(30) >= 10).expand(2, -1), untrained(**design)
    padded, short = refiner(features, mask), refiner(features[:, 8:], mask[:, 8:])
    torch.testing.assert_close(padded[0][:, 10:], short[0][:, 2:], atol=1e-4, rtol=0)
    torch.testing.assert_close(padded[1], short[1])


@pytest.mark.parametrize(("causal", "first"), [(True, -12), (False, -6)])
def test_a_gated_block_is_the_sum_over_its_taps(causal, first):
    torch.manual_seed(0)
    block, x = GatedBlock(6, 3, 0, causal), torch.randn(2, 9, 6)
    gates, values = block.mix(block.norm(x)).chunk(2, -1)
    filtered = torch.zeros_like(gates)
    for frame in range(9):
        for tap in range(5):
            if 0 <= (source := frame + first + 3 * tap) < 9:
                filtered[:, frame] += block.taps[:, tap] * gates[:, source]
    expected = x + block.out(filtered * filtered.sigmoid() * values)
    torch.testing.assert_close(block(x, torch.ones(2, 9, dtype=torch.bool)), expected)


def test_stances_average_zero_over_the_main_rigs_performers_and_leave_the_arms():
    torch.manual_seed(0)
    stances, names, other = Stances(), ["a", "b", "c", "a"], [False, False, False, True]
    optimiser = torch.optim.SGD(stances.parameters(), 0.1)
    for _ in range(2):
        optimiser.zero_grad()
        (stances(names, other) * torch.randn(4, 138)).sum().backward()
        optimiser.step()
    found = stances(names, other).detach().view(4, 6, 23)
    torch.testing.assert_close(found[:3].mean(0), torch.zeros(6, 23))
    assert not torch.allclose(found[0], found[3])
    arms = [any(part in name for part in ("Shoulder", "Arm", "Forearm", "Hand")) for name in skeleton.NAMES]
    assert (found == 0).all(0).all(0).tolist() == arms


def test_a_performer_matters_only_when_a_refiner_is_trained_alone(batch):
    refiner, model = untrained(dropout=0, stances=True), composite()
    torch.nn.init.normal_(refiner.stances.table, std=0.1)

    def differs():
        one, two = (refiner.losses(replace(batch, performers=[name] * len(batch))) for name in "ab")
        return one["loss"] != two["loss"]

    assert not differs()
    refiner.train()
    assert differs()
    model.refiner = RefinerEnsemble([refiner])
    RefinerTrainer(model)
    assert refiner.training and not differs()
    assert [name for name, weight in refiner.named_parameters() if not weight.requires_grad] == [
        "stances.table"
    ]


def test_training_windows_teach_a_stance_for_each_performer_and_mirror_image(generated_corpus):
    batch = WindowData(generated_corpus, 16, seed=0).batches("train", training=True)[0]
    assert {name.endswith("/mirrored") for name in batch.performers} == {True, False}
    for other_rigs, half in (((), 0), ([rig.partition("/")[0] for rig in batch.rigs[:1]], 1)):
        refiner = untrained(other_rigs=other_rigs, **EVERYTHING).train()
        refiner.losses(batch)["loss"].backward()
        taught = refiner.stances.table.grad.any(1).view(2, -1).sum(1)
        assert taught[half] == taught.sum() == len(set(batch.performers))
        assert refiner.blocks[0].taps.grad.any() and refiner.attention.mix.weight.grad.any()


def test_detail_adds_to_the_loss_in_proportion(batch):
    none, half, whole = (untrained(detail=share).losses(batch)["loss"] for share in (0, 0.5, 1))
    assert none < whole
    torch.testing.assert_close(half, (none + whole) / 2)


def test_an_ensemble_of_twins_is_one_of_them(batch):
    given = batch.inputs["tracking"].values()
    twins = RefinerEnsemble([untrained(), untrained()]).eval()
    torch.testing.assert_close(twins(*given), untrained()(*given), atol=1e-4, rtol=0)


def test_an_ensemble_lies_between_its_members_and_each_learns_as_if_alone(batch):
    draft, members = torch.randn(len(batch), 52, 23, 3), [untrained(0), untrained(1, **EVERYTHING)]
    given = (*batch.inputs["tracking"].values(), draft)
    both = RefinerEnsemble(members).eval()
    (world, offsets), (one, sizes), (two, other_sizes) = (part(*given) for part in (both, *members))
    torch.testing.assert_close(offsets, (sizes + other_sizes) / 2)
    torch.testing.assert_close(world @ world.mT, torch.eye(3).expand_as(world), atol=1e-3, rtol=0)
    torch.testing.assert_close(*((world * own)[..., 0].sum(-1) for own in (one, two)), atol=1e-3, rtol=0)
    shared, alone = (
        torch.autograd.grad(part.losses(batch, draft)["loss"], members[0].first.weight)[0]
        for part in (both, members[0])
    )
    torch.testing.assert_close(2 * shared, alone)


@pytest.mark.parametrize(("causal", "part"), [(False, "refiner"), (True, "live_refiner")])
def test_a_saved_ensemble_becomes_a_models_refiner(batch, tmp_path, causal, part):
    members = [untrained(0, causal=causal), untrained(1, causal=causal, **EVERYTHING)]
    members[0].trained_on = members[1].trained_on = [{"minutes": 1}]
    both = RefinerEnsemble(members).eval()
    kinelm.saving.save(both, tmp_path / "both")
    composite().save(tmp_path / "rest")
    kinelm.models.MotionLM(init_from=[str(tmp_path / "rest"), str(tmp_path / "both")]).save(tmp_path / "all")
    given = batch.inputs["tracking"].values()
    torch.testing.assert_close(kinelm.load(tmp_path / "all", part)(*given), both(*given))
    assert kinelm.load(tmp_path / "all").trained_on == [{"minutes": 1}]


@pytest.mark.parametrize("causal", [[], [True, False]])
def test_an_ensemble_needs_members_that_agree_on_looking_ahead(causal):
    with pytest.raises(KineLMError, match="all causal"):
        RefinerEnsemble([untrained(causal=each) for each in causal])
