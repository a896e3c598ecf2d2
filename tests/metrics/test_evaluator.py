from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning.pytorch import Trainer
from metric_cases import case, score, small_evaluator
from scipy.linalg import sqrtm
from scipy.spatial.distance import pdist
from torch.utils.data import DataLoader

import kinelm
from kinelm.geometry.rotations import turn
from kinelm.metrics import Alignment, MotionTextEvaluator, Realism
from kinelm.metrics.functional import embedding
from kinelm.records.windows import Batch, Outputs, take
from kinelm.rewards.testing import sample_truth


def batch_of(truth):
    return Batch({"tracking": {"mask": truth.past_mask}}, truth=truth)


def test_fid_and_diversity_against_scipy():
    generator = np.random.default_rng(0)
    first, second = generator.normal(size=(60, 5)), generator.normal(size=(40, 5)) @ generator.random((5, 5))
    one, other = np.cov(first.T), np.cov(second.T)
    expected = np.square(first.mean(0) - second.mean(0)).sum() + np.trace(
        one + other - 2 * sqrtm(one @ other)
    )
    assert embedding.frechet_distance(torch.tensor(first), torch.tensor(second)) == pytest.approx(
        expected.real
    )
    assert embedding.frechet_distance(*[torch.tensor(first[:3])] * 2) == pytest.approx(0, abs=1e-5)
    assert embedding.diversity(torch.tensor(first)) == pytest.approx(pdist(first).mean())


def test_retrieval_pools_are_full_and_ties_lose():
    rows = torch.randn(1000, 8, generator=torch.Generator().manual_seed(0))
    assert embedding.retrieval_ranks(rows, rows, 300).tolist() == [1] * 1000
    assert embedding.retrieval_ranks(rows, rows * 0, 300).tolist() == [300] * 1000
    by_chance = embedding.retrieval_ranks(rows, rows.flip(0), 32).double().mean()
    assert by_chance == pytest.approx(16.5, abs=1)


def test_matching_distances_pair_the_right_things():
    evaluator, (outputs, truth) = small_evaluator(), (take(record, [0, 2]) for record in case())
    motion, true_motion = evaluator.embed_motion(
        torch.stack([outputs.future_joints[0, 0], truth.future_joints[0]]), truth.future_mask[[0, 0]]
    ).detach()
    text, *references = evaluator.embed_text([outputs.future_text[0][0], *truth.future_text[0]]).detach()
    expected = {
        "d_gp": np.mean([torch.dist(reference, motion) for reference in references]),
        "d_pg": torch.dist(text, true_motion).item(),
        "d_pp": torch.dist(text, motion).item(),
        "windows": 1,
    }
    assert score(Alignment(evaluator, "future"), outputs, truth) == pytest.approx(expected, rel=1e-5)


def test_the_truth_has_no_fid_and_every_mode_counts():
    truth = sample_truth(8)
    exact = score(Realism(small_evaluator()), Outputs(future_joints=truth.future_joints[:, None]), truth)
    modes = torch.stack([truth.future_joints, truth.future_joints * 0], 1)
    assert (
        exact["FID"]
        < 1e-6
        < 1e-3
        < score(Realism(small_evaluator()), Outputs(future_joints=modes), truth)["FID"]
    )
    assert exact["Diversity"] == exact["Diversity_truth"]


@given(angle=st.floats(-4, 4), shift=st.floats(-10, 10), frames=st.integers(1, 50))
def test_position_heading_and_padding_have_no_effect(angle, shift, frames):
    evaluator, joints = small_evaluator(), sample_truth(2).future_joints
    mask = (torch.arange(50) < frames).expand(2, -1)
    expected = evaluator.embed_motion(joints[:, :frames], mask[:, :frames])
    elsewhere = (turn(joints, torch.tensor(angle)) + shift).roll(50 - frames, 1)
    torch.testing.assert_close(evaluator.embed_motion(elsewhere, mask.flip(1)), expected, atol=1e-3, rtol=0)


def test_texts_embed_alone_as_in_a_batch():
    evaluator = small_evaluator()
    together = evaluator.embed_text(["", "Turn LEFT, then walk!", "walk then turn left"])
    torch.testing.assert_close(together[1], evaluator.embed_text(["turn left then walk"])[0])
    torch.testing.assert_close(together.norm(dim=1), torch.ones(3))
    assert torch.dist(together[1], together[2]) > 1e-3


@pytest.mark.filterwarnings("ignore:You are trying to")
@pytest.mark.parametrize("rows", [[2], [0, 1, 2, 3]])
def test_every_parameter_gets_a_gradient_with_or_without_text(rows):
    evaluator = small_evaluator().train()
    with torch.autocast("cpu", torch.bfloat16):
        evaluator.training_step(batch_of(take(sample_truth(4), rows))).backward()
    assert all(parameter.grad.isfinite().all() for parameter in evaluator.parameters())


def test_fit_learns_and_its_checkpoint_loads(tmp_path):
    names = [[word] for word in ["walk", "run", "hop", "wave", "kick", "spin", "bow", "sit"]]
    truth = replace(sample_truth(8), past_text=names, future_text=[[]] * 8)
    batches = [batch_of(truth), batch_of(take(replace(truth, past_text=[[]] * 8), [0]))]
    torch.manual_seed(0)
    evaluator = MotionTextEvaluator(width=24, buckets=256, dropout=0, learning_rate=5e-3, warmup_steps=2)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(accelerator="cpu", max_epochs=1, enable_model_summary=False, **quiet)
    held = DataLoader([*batches, batches[0]], batch_size=None)
    trainer.fit(evaluator, DataLoader(batches[:1] * 60 + batches, batch_size=None), held)
    assert trainer.callback_metrics["val/accuracy"] == 1
    results = trainer.test(evaluator, held, verbose=False)[0]
    assert results["test/pairs"] == 8
    assert results["test/loss"] < np.log(8) / 4

    trainer.save_checkpoint(tmp_path / "last.ckpt")
    loaded = kinelm.load(tmp_path / "last.ckpt")
    assert torch.equal(loaded.embed_text(["walk"]), evaluator.eval().embed_text(["walk"]))
