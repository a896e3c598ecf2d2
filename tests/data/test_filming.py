import numpy as np
import pytest
from standing import gliding

from kinelm.data.corpus import Corpus
from kinelm.data.lifting import Lifter, Shot
from kinelm.data.regions import Regions
from kinelm.data.rooms import Box, Room, furnish_corpus, room_of
from kinelm.data.rooms.filming import CAMERA, film_corpus
from kinelm.data.rooms.render import EYES, camera_poses, render
from kinelm.errors import KineLMError
from kinelm.geometry.cameras import Pinhole
from kinelm.records import Clip


def pose(heading, head=(0, 0, 1.5)):
    return camera_poses(np.array([head]), np.array([[0, 0, np.sin(heading / 2), np.cos(heading / 2)]]))[0]


@pytest.mark.parametrize("heading", [0, 1, 2.5, -2])
def test_a_box_on_the_left_is_drawn_on_the_left_in_front_of_the_wall(heading):
    ahead, left = np.array([np.cos(heading), np.sin(heading)]), np.array([-np.sin(heading), np.cos(heading)])
    boxes = [
        Box("box", (*(2 * ahead + left), 1.5), (0.4, 0.8, 1), heading, (200, 0, 0)),
        Box("wall", (*(4 * ahead), 1.5), (0.2, 30, 30), heading, (0, 0, 200)),
        Box("behind", (*(-2 * ahead), 1.5), (1, 9, 9), heading, (0, 200, 0)),
    ]
    image, depth = render(Room(boxes, [], np.zeros((1, 3))), Pinhole.with_view(41, 41, 90), pose(heading))
    assert image[20, 9].argmax() == 0 and (image[:, 20:].argmax(-1) == 2).all() and not image[..., 1].any()
    assert depth[20, 20] == pytest.approx(3.9 - EYES[0], abs=1e-4)


@pytest.fixture
def corpus(tmp_path):
    corpus = Corpus(tmp_path, create=True)
    for name, split in (("a", "train"), ("b", "train"), ("c", "val")):
        corpus.add(Clip(name, gliding(np.arange(31) / 30), "made", split))
    furnish_corpus(tmp_path)
    return corpus


def test_visibility_in_a_scan_agrees_with_the_rendered_depth(corpus):
    clip, hidden, visible = corpus.clips()[0], [], []
    scan, room = clip.scene(0), room_of(clip)
    for view in map(pose, range(6)):
        lifter = Lifter(scan)
        lifter.add(Regions(np.zeros((1, 1), int), np.ones((1, 1)), np.ones(1)), Shot(CAMERA, view))
        local = (scan.points - view[:3, 3]) @ view[:3, :3]
        pixels, inside = CAMERA.project(local)
        columns, rows = pixels[inside].round().astype(int).T
        behind = np.linalg.norm(local[inside], axis=1) - render(room, CAMERA, view)[1][rows, columns]
        seen = lifter.scene().features[inside, 0] > 0
        hidden += seen[behind > 0.5].tolist()
        visible += seen[behind < 0.05].tolist()
    assert np.mean(hidden) < 0.15 and np.mean(visible) > 0.9


def test_filming_resumes_and_then_changes_nothing(corpus):
    scans = {clip.name: np.array(clip.scene(0).points) for clip in corpus.clips()}
    assert film_corpus(corpus.folder, "random/8", max_clips={"train": 1, "val": 0}) == 1
    assert film_corpus(corpus.folder, "random/8", max_clips=1) == 1
    assert film_corpus(corpus.folder, "random/8") == 1
    assert film_corpus(corpus.folder, "random/8") == 0
    for clip in corpus.clips():
        assert (
            clip.scenes == ["prior"]
            and "video" in clip.generated
            and {q.scene for q in clip.questions} == {0}
        )
        assert clip.stream("video").time.tolist() == [0, 0.5, 1] and clip.stream("video").values.shape == (
            3,
            8,
        )
        assert (clip.scene(0).points == scans[clip.name]).all() and clip.scene(0).features.any(1).mean() > 0.5
    with pytest.raises(KineLMError, match="was filmed with"):
        film_corpus(corpus.folder, "random/4")


def test_a_causal_film_shows_only_what_was_ahead(corpus):
    film_corpus(corpus.folder, "random/8", max_clips={"train": 0}, causal=True)
    (clip,) = corpus.clips("val")
    scene = clip.scene(0)
    assert clip.scenes == ["causal"] and (scene.points[:, 0] > 0.5 * scene.seen_at).all()


def test_mistakes_are_named(corpus, tmp_path):
    with pytest.raises(KineLMError, match="seed"):
        film_corpus(corpus.folder, "random", seed=1)
    with pytest.raises(KineLMError, match="train, val, test"):
        film_corpus(corpus.folder, "random", max_clips={"validation": 1})
    with pytest.raises(KineLMError, match="Furnish"):
        film_corpus(Corpus(tmp_path / "bare", create=True).folder, "random")
