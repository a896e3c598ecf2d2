"""What every baseline promises, and what each does."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny_models import VIEW, composite, mixed_batch, one_row

import kinelm
from kinelm import baselines
from kinelm.baselines import frames
from kinelm.baselines.memory import Memory
from kinelm.baselines.separate import _true_body
from kinelm.data import WindowData
from kinelm.data.augmentation import PLAIN
from kinelm.data.generated import generate
from kinelm.encoders import SceneQFormer
from kinelm.errors import KineLMError
from kinelm.geometry.skeleton import COMMON, HEAD
from kinelm.inference.decoded import Decoded
from kinelm.records.windows import Batch

SCENE = {"scene": lambda width: SceneQFormer(width, queries=2, width=8, layers=1, heads=2, dropout=0.0)}
SMALL = {"encoders": SCENE, "scene_view": VIEW, "width": 16, "layers": 1, "heads": 2}
#: Each method's arguments, its number of modes when asked for three, and whether it narrates.
METHODS = {
    "MeanPose": ({}, 0, False),
    "RecurrentRegressor": ({"width": 16}, 0, False),
    "HoldStill": ({}, 1, False),
    "ConstantVelocity": ({"fades": [1.0, None, 0.0]}, 3, False),
    "NearestNeighbour": ({"capacity": 32, "candidates": 4}, 3, True),
    "FIction": (SMALL, 3, False),
    "UniEgoMotion": (SMALL | {"steps": 3}, 3, False),
}
PAST, FUTURE = (
    ["<past>", {"motion": "past_motion"}],
    ["<future>", {"motion": "future_motion", "sampled": True}],
)
TEXTS = [
    "<narration>",
    {"text": "past_text", "max_tokens": 3},
    "<then>",
    {"text": "future_text", "max_tokens": 3},
]


@pytest.fixture(scope="module")
def batch(generated_corpus):
    return mixed_batch(generated_corpus, size=16)


@pytest.fixture(scope="module")
def plain(generated_corpus):
    """Windows as they were recorded, with a whole past."""
    data = WindowData(generated_corpus, batch_size=16, stride=2.5)
    return data.batches("train")[0]


@pytest.fixture(scope="module", params=METHODS)
def method(request, batch):
    torch.manual_seed(0)
    arguments, modes, narrates = METHODS[request.param]
    model = getattr(baselines, request.param)(**arguments)
    optimizer = torch.optim.Adam(model.parameters(), 3e-4)
    model.history = []
    for _ in range(4):
        torch.manual_seed(1)
        optimizer.zero_grad()
        (loss := model(batch)["loss"]).backward()
        optimizer.step()
        model.history.append(loss.item())
    return model.eval(), modes, narrates


def test_the_loss_falls_and_every_weight_has_a_gradient_without_any_scene(method, batch):
    assert method[0].history[-1] < method[0].history[0]
    model, blind = copy.deepcopy(method[0]).train(), copy.deepcopy(batch)
    blind.inputs["scene"]["mask"][:] = False
    model.zero_grad()
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(blind)["loss"]
    loss.backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in model.parameters())


def test_outputs_are_absent_or_real_and_do_not_depend_on_the_batch(method, batch):
    model, modes, narrates = method
    together = model.decode_windows(Batch(batch.inputs), range(16), 3).outputs()
    assert (0 if together.future_joints is None else together.future_joints.shape[1]) == modes
    assert (together.past_text is not None) == narrates
    alone = model.decode_windows(Batch(one_row(batch, 5).inputs), [5], 3).outputs()
    torch.testing.assert_close(alone.past_joints[0], together.past_joints[5], atol=2e-3, rtol=0)
    if modes:
        torch.testing.assert_close(alone.future_joints[0], together.future_joints[5], atol=1e-2, rtol=0)
    no_future = model.decode_windows(Batch(batch.inputs), range(16), 0)
    assert no_future.futures is None and torch.equal(no_future.outputs().past_joints, together.past_joints)


def test_a_saved_model_predicts_the_same_without_wrists_or_rotations(method, tmp_path):
    model, modes, narrates = method
    tracking = generate([("walk", 6)])[0].three_points()
    bare = replace(
        tracking, positions=tracking.positions * [[1], [np.nan], [1]], rotations=tracking.rotations * np.nan
    )
    model.save(tmp_path)
    first, second = (each.predict(bare, horizon=6) for each in (model, kinelm.load(tmp_path)))
    np.testing.assert_allclose(first.motion.joints[:, HEAD], tracking.positions[:, 0], atol=1e-4)
    assert len(first.futures) == modes and bool(first.past_text) == narrates
    for name, array in first.arrays().items():
        assert np.isfinite(array).all() and np.array_equal(array, second.arrays()[name])


def test_true_frames_decode_to_the_true_joints(plain):
    past = frames.past_body(frames.true_past(plain), plain.offsets, plain.inputs["tracking"])
    found = Decoded(past, frames.futures_after(past, frames.true_future(plain)[:, None])).outputs()
    torch.testing.assert_close(found.past_joints, plain.truth.past_joints, atol=1e-3, rtol=0)
    miss = (found.future_joints[:, 0] - plain.truth.future_joints)[..., :2].norm(dim=-1)
    # The first frames fade in from the past's last pose.
    assert miss[:, 7:][plain.truth.future_mask[:, 7:]].max() < 2e-3


def test_velocities_carry_the_last_pose_along_a_straight_line(plain):
    model = baselines.ConstantVelocity(baselines.MeanPose(), fades=[None, 0.0, 1.0])
    found = model.outputs(plain)
    centre = found.past_joints[:, :, COMMON].mean(2)
    velocity, time = 2 * (centre[:, -1] - centre[:, -6]), torch.arange(1, 51) / 10
    assert velocity.norm(dim=-1).max() > 0.5
    for mode, seconds in enumerate((time, 0 * time, 1 - (-time).exp())):
        expected = found.past_joints[:, -1:] + velocity[:, None, None] * seconds[:, None, None]
        torch.testing.assert_close(
            found.future_joints[:, mode, ..., :2], expected[..., :2], atol=2e-3, rtol=0
        )
    held = baselines.HoldStill(baselines.MeanPose()).outputs(plain).future_joints
    torch.testing.assert_close(held[:, 0], found.future_joints[:, 1])


def test_each_velocity_keeps_to_its_rule_over_a_long_horizon():
    model = baselines.ConstantVelocity(baselines.MeanPose(), fades=[0.0, None])
    held, going = model.predict(generate([("walk", 6)])[0].three_points(), horizon=10).futures
    first, second = np.diff(going.root[[0, 49, 98], 0])
    assert np.ptp(held.root[10:, 0]) < 0.05 and first > 3 and second == pytest.approx(first, rel=0.05)


def test_a_stored_window_is_its_own_nearest_neighbour(generated_corpus):
    data = WindowData(generated_corpus, batch_size=12, augmentation=PLAIN, earliest=5.0, seed=0)
    seen, model = data.batches("train", training=True)[0], baselines.NearestNeighbour(16, 1, 1, 1)
    with pytest.raises(KineLMError, match="kinelm fit"):
        model.outputs(seen)
    seen.values["past_text"] = [f"número {row} " + "é" * 300 * (row == 3) for row in range(12)]
    model(seen)
    found = model.eval().outputs(seen, modes=1)
    assert [text[:100] for text in found.past_text] == [text[:100] for text in seen.values["past_text"]]
    whole = seen.truth.future_mask[:, -1]
    miss = (found.future_joints[:, 0] - seen.truth.future_joints)[whole].norm(dim=-1)
    assert whole.any() and miss.mean() < 0.15


def test_memory_keeps_the_newest_and_ignores_what_a_query_lacks():
    memory, keys = (
        Memory(20, 5, 1, torch.int64),
        torch.randn(30, 5, generator=torch.manual_seed(0)).half().float(),
    )
    for part in torch.arange(30).split(7):
        memory.add(keys[part], part[:, None], part != 25)
    kept = [row for row in range(9, 30) if row != 25]
    assert sorted(memory.values[:, 0].tolist()) == kept
    queries = torch.randn(6, 5).index_fill(1, torch.tensor([2]), torch.nan)
    apart = ((queries[:, None] - keys[kept]) / (keys[kept].std(0, correction=0) + 0.02)).square().nansum(-1)
    assert torch.equal(
        memory.values[memory.nearest(queries, 3), 0], torch.tensor(kept)[apart.argsort(1)[:, :3]]
    )


def separate(tasks, **settings):
    parts = composite().arguments() | {
        "tasks": tasks,
        "encoders": {"tracking": composite().encoders["tracking"]},
    }
    return baselines.Separate(**parts | settings).eval()


def test_separate_gives_what_each_task_gives_alone(plain, tmp_path):
    tasks = {
        name: {"prompt": "<tracking>{tracking}", "answer": answer}
        for name, answer in (("past", PAST), ("future", FUTURE), ("text", TEXTS))
    }
    model, few = separate(tasks), Batch(one_row(plain, 1).inputs)
    joined = model.decode_windows(few, [7], 2)
    past, future = (
        kinelm.models.MotionLM(
            **{k: v for k, v in model.arguments().items() if k != "past"} | {"tasks": {name: tasks[name]}}
        )
        .eval()
        .decode_windows(few, [7], 2)
        for name in ("past", "future")
    )
    assert torch.equal(joined.past.local, past.past.local) and torch.equal(joined.futures, future.futures)
    assert len(joined.past_text) == 1 and len(joined.future_text[0]) == 2
    model.save(tmp_path)
    prediction = kinelm.load(tmp_path).predict(generate([("walk", 6)])[0].three_points())
    assert len(prediction.futures) == len(prediction.future_text) == 3 and len(prediction.timeline) == 2


def test_only_the_recorded_variant_sees_the_true_past(plain):
    tasks = {
        "tracking": {"prompt": "<tracking>{tracking}", "answer": PAST},
        "onward": {"prompt": "<motion>", "answer": PAST + FUTURE},
    }
    decoded, recorded = separate(tasks), separate(tasks, past="recorded")
    hidden = replace(plain, values={})
    assert torch.equal(decoded.outputs(plain, 1).future_joints, decoded.outputs(hidden, 1).future_joints)
    found = recorded.outputs(plain, 1)
    assert found.past_joints is None
    true = Decoded(_true_body(plain)).outputs().past_joints
    torch.testing.assert_close(true, plain.truth.past_joints, atol=1e-3, rtol=0)
    with pytest.raises(KeyError):
        recorded.outputs(hidden, 1)
    with pytest.raises(KineLMError, match="true past"):
        recorded.predict(generate([("walk", 2)])[0].three_points())
