import numpy as np
import pytest
import torch
from group_cases import group_model
from video_files import write_video

from kinelm.cli import main
from kinelm.data.groups.pose_estimation import TopDownEstimator, Tracker
from kinelm.errors import KineLMError
from kinelm.records import Video


def box(x):
    return [x, 0, x + 40, 100]


def test_people_keep_their_numbers_as_they_cross_vanish_and_enter():
    tracker, rng = Tracker(), np.random.default_rng(0)
    for step in range(12):
        people = {0: box(20 * step), 1: box(230 - 20 * step), 2: box(600)}
        order = rng.permutation([0, *[1] * (step not in (8, 9)), *[2] * (step > 4)]).tolist()
        assert tracker(step / 5, np.array([people[number] for number in order], float)) == order
    assert tracker(9, np.empty((0, 4))) == [] and tracker(10, np.array([box(600.0)])) == [3]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A random detector that calls everything a person, and a random ViTPose whose heatmaps are high."""
    import transformers as hf

    folder, small = (
        tmp_path_factory.mktemp("pose"),
        {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1},
    )
    torch.manual_seed(0)
    labels = {"id2label": {0: "chair", 1: "person"}}
    config = hf.YolosConfig(
        **small, intermediate_size=8, image_size=[32, 32], num_detection_tokens=2, **labels
    )
    detector = hf.YolosForObjectDetection(config)
    detector.class_labels_classifier.layers[-1].bias.data[1] = 9
    backbone = hf.VitPoseBackboneConfig(**small, image_size=[64, 48], out_indices=[1])
    pose = hf.VitPoseForPoseEstimation(hf.VitPoseConfig(backbone_config=backbone, num_labels=17))
    pose.head.conv.bias.data[:] = 1
    pose.head.conv.bias.data[3] = -1
    for name, parts in (
        ("detector", (detector, hf.YolosImageProcessor(size={"height": 32, "width": 32}))),
        ("pose", (pose, hf.VitPoseImageProcessor(size={"height": 64, "width": 48}))),
    ):
        for part in parts:
            part.save_pretrained(folder / name)
    return str(folder / "detector"), str(folder / "pose")


FRAMES = np.random.default_rng(0).integers(256, size=(4, 64, 96, 3), dtype=np.uint8)


def test_video_alone_gives_tracked_2d_keypoints(models):
    estimator, video = TopDownEstimator(*models), Video.of(np.arange(4) / 4, FRAMES)
    group = estimator(video, 4)
    assert group.keypoints.shape == (2, 4, 17, 2) and group.present.all()
    assert np.isnan(group.keypoints).any((0, 1, 3)).nonzero()[0].tolist() == [3]
    assert np.abs(np.nanmedian(group.keypoints, (0, 1, 2)) - (48, 32)).max() < 40
    estimator.person_threshold = 1
    with pytest.raises(KineLMError, match="nobody was found"):
        estimator(video, 4)


def test_describe_takes_a_video_alone(models, tmp_path, capsys):
    write_video(tmp_path / "clip.mp4", FRAMES, 4)
    group_model(human={"dimensions": 2, "image_model": "random/8", "feature_dim": 8}).save(tmp_path / "flat")
    group_model().save(tmp_path / "solid")
    command = ["describe", str(tmp_path / "clip.mp4"), "--question=Who?", f"--out={tmp_path}"]
    assert main([*command, f"--model={tmp_path / 'solid'}"]) == 1
    assert "needs a model with `dimensions: 2`" in capsys.readouterr().err
    assert (
        main(
            [*command, f"--model={tmp_path / 'flat'}", f"--detector={models[0]}", f"--pose-model={models[1]}"]
        )
        == 0
    )
    assert (
        "People: P1, P2" in capsys.readouterr().out
        and '"flat": true' in (tmp_path / "index.html").read_text()
    )
