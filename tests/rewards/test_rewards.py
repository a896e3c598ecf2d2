from dataclasses import replace
from itertools import count

import pytest
import torch
from jsonargparse import ArgumentParser
from metric_cases import case, moved, small_evaluator

from kinelm import rewards
from kinelm.errors import KineLMError
from kinelm.records.windows import Outputs, take
from kinelm.rewards import Reward, Rollouts, repeat
from kinelm.rewards.testing import check_reward, sample_rollouts, sample_truth
from kinelm.saving import save

WEIGHTS = {"Motion": 1, "Text": 0.8, "Matching": 0.02, "Format": 1, "Collision": 1, "FootSkating": 1}


@pytest.fixture(scope="module")
def evaluator_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluator")
    save(small_evaluator(), folder)
    return str(folder)


@pytest.fixture(params=WEIGHTS)
def reward(request, evaluator_folder):
    arguments = [evaluator_folder] if request.param == "Matching" else []
    return getattr(rewards, f"{request.param}Reward")(*arguments)


def test_built_in_rewards_keep_the_contract(reward):
    check_reward(reward)
    assert reward.weight == WEIGHTS[reward.name.removesuffix("Reward")]


def test_autocast_has_no_effect(reward):
    rollouts = sample_rollouts()
    expected = reward(rollouts)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(reward(rollouts), expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_equals_cpu(reward):
    rollouts = sample_rollouts()
    expected = reward(rollouts)
    on_gpu = replace(moved(rollouts, "cuda"), truth=moved(rollouts.truth, "cuda"))
    torch.testing.assert_close(reward.to("cuda")(on_gpu), expected.cuda(), atol=1e-2, rtol=0)


def test_outputs_that_a_task_lacks_add_nothing(reward):
    assert reward(Rollouts.of(Outputs(), sample_truth(2), torch.zeros(2))).tolist() == [0, 0]


def test_motion_reward_is_one_minus_jpe_for_each_part_that_has_truth():
    truth = sample_truth(4)
    shift = torch.tensor([0.25, 3.0, 0.5, 0.25])[:, None, None, None] * torch.tensor([0, 1, 0])
    outputs = Outputs(truth.past_joints + shift, future_joints=truth.future_joints[:, None])
    scores = rewards.MotionReward()(Rollouts.of(outputs, truth, torch.zeros(4)))
    assert scores.tolist() == pytest.approx([1.75, 1, 1.5, 0.75])


def test_text_reward_ties_groups_without_captions():
    scores = rewards.TextReward()(sample_rollouts()).view(4, 3)
    assert scores[:, 0].tolist() == [2, 2, 0, 1]
    assert 2 > scores[0, 1] > scores[0, 2] == 0
    assert scores[2].tolist() == [0, 0, 0]


def test_matching_reward_sums_three_distances(evaluator_folder):
    evaluator, rollouts = small_evaluator(), take(sample_rollouts(), [10])
    truth = rollouts.truth
    motion, true = (evaluator.embed_motion(r.past_joints, truth.past_mask) for r in (rollouts, truth))
    text, references = evaluator.embed_text(rollouts.past_text), evaluator.embed_text(truth.past_text[0])
    expected = (references - motion).norm(dim=1).mean() + torch.dist(text, true) + torch.dist(text, motion)
    state = torch.get_rng_state()
    assert rewards.MatchingReward(evaluator_folder)(rollouts).item() == pytest.approx(-expected.item())
    assert torch.equal(state, torch.get_rng_state())


def test_format_reward_stops_at_minus_three():
    rollouts = Rollouts.of(Outputs(), sample_truth(3), torch.tensor([0, 2, 5]))
    assert rewards.FormatReward()(rollouts).tolist() == [0, -2, -3]


def test_collision_and_skating_are_penalties_that_need_no_true_future():
    truth = replace(sample_truth(2), future_mask=torch.zeros(2, 50, dtype=torch.bool))
    joints = truth.past_joints[:, -1:].repeat(1, 50, 1, 1)
    joints[:, 25:, :, 0] += 1.5
    joints[..., 2] -= 0.1
    rollouts = Rollouts.of(Outputs(future_joints=joints[:, None]), truth, torch.zeros(2))
    assert rewards.CollisionReward()(rollouts).tolist() == [-0.5, 0]
    assert rewards.FootSkatingReward()(rollouts).tolist() == pytest.approx([-15 / 49] * 2)


def test_repeat_keeps_a_group_together():
    truth = sample_truth(2)
    repeated = repeat(truth, 3)
    assert repeated.ids.tolist() == [0, 0, 0, 1, 1, 1]
    assert torch.equal(repeated.future_joints, truth.future_joints.repeat_interleave(3, 0))
    assert repeated.obstacles[2] is truth.obstacles[0]


def test_bad_arguments_are_refused(tmp_path):
    with pytest.raises(KineLMError, match="one mode"):
        Rollouts.of(*case(), torch.zeros(7))
    with pytest.raises(KineLMError, match="weight of TextReward"):
        rewards.TextReward(float("nan"))
    with pytest.raises(KineLMError, match="No model at"):
        rewards.MatchingReward(str(tmp_path / "absent"))


def test_one_line_of_yaml_adds_a_reward():
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--rewards", type=list[Reward])
    lines = "rewards:\n- class_path: kinelm.rewards.TextReward\n"
    lines += "- {class_path: kinelm.rewards.MotionReward, init_args: {weight: 0.5}}"
    built = parser.instantiate(parser.parse_string(lines)).rewards
    assert [(reward.name, reward.weight) for reward in built] == [("TextReward", 0.8), ("MotionReward", 0.5)]


def height(rollouts):
    return rollouts.future_joints[:, :, 6, 2].mean(1)


@pytest.mark.parametrize(
    ("score", "complaint"),
    [
        (lambda r: height(r)[:, None], "shape"),
        (lambda r: height(r).tolist(), "float tensor"),
        (lambda r: height(r) / r.truth.future_mask.sum(1), "not finite"),
        (lambda r: r.future_joints.add_(1).mean((1, 2, 3)), "changed its input"),
        (lambda r, calls=count(): height(r) + next(calls), "differently each time"),  # noqa: B008
        (lambda r: height(r) - height(r).mean(), "other windows"),
        (lambda r: r.truth.ids.float(), "teaches nothing"),
    ],
)
def test_the_contract_names_each_mistake(score, complaint):
    class Faulty(Reward):
        def __call__(self, rollouts):
            return score(rollouts)

    with pytest.raises(AssertionError, match=f"Faulty.*{complaint}"):
        check_reward(Faulty())
