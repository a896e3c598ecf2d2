import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from room_fixtures import glide, grid
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from kinelm.data.corpus import Corpus
from kinelm.data.rooms import furnish, furnish_corpus, room_of
from kinelm.data.rooms.questions import questions_about
from kinelm.data.scenes import SceneView, scene_window
from kinelm.records import Clip, Scene, Stream


def distance_to(box, points):
    local = (points - box.centre) @ Rotation.from_euler("z", box.yaw).as_matrix()
    return np.linalg.norm(np.maximum(np.abs(local) - np.array(box.size) / 2, 0), axis=-1)


@given(st.integers(0, 10**6), st.floats(0, 3), st.floats(-1, 1))
def test_the_body_touches_nothing_and_the_scan_lies_on_the_boxes(seed, speed, turning):
    motion, rng = glide(4, speed, turning, start=(40, -7)), np.random.default_rng(seed)
    room, joints = furnish(motion, rng), motion.joints.reshape(-1, 3)
    assert [box.name for box in room.boxes[:6]] == ["floor", "ceiling", *["wall"] * 4]
    assert min(distance_to(box, joints).min() for box in room.boxes[1:]) > 0.19
    assert distance_to(room.boxes[0], joints * (1, 1, 0)).max() < 1e-9
    points = room.scan(rng).points
    assert 8000 < len(points) < 40000
    assert np.min([distance_to(box, points[::40]) for box in room.boxes], 0).max() < 0.14
    assert KDTree(points[points[:, 2] > 0.15]).query(joints[::5])[0].min() > 0.1


def test_every_spatial_answer_occurs_and_a_wrong_path_collides():
    motion, answers, collided = glide(), Counter(), []
    wrong = glide(turning=-0.3).joints[::6].reshape(-1, 3)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        scene = furnish(motion, rng).scan(rng)
        collided.append(
            KDTree(scene.points[scene.points[:, 2] > 0.15]).query(wrong, distance_upper_bound=0.1)[0].min()
            < 0.1
        )
        for frame in (0, 90, 180):
            spatial = scene_window(
                scene, SceneView(), motion.joints[frame, 6], rng.uniform(0, 7), 0, rng
            ).spatial
            answers.update([*spatial.clearance, *spatial.blocked, spatial.best])
    assert len(answers) == 9 and min(answers.values()) >= 12, answers
    assert np.mean(collided) > 0.5


def test_answers_are_true():
    kinds = set()
    for seed in range(15):
        rng = np.random.default_rng(seed)
        room = furnish(glide(), rng)

        def named(words, room=room):
            return [t for t in room.things if words in (t.name, f"{t.color} {t.name}")]

        def outline(thing):
            box = thing.bounds
            flat = grid((-0.5, 0.5), (-0.5, 0.5), 0) * box.size
            return Rotation.from_euler("z", box.yaw).apply(flat) + np.array(box.centre) * (1, 1, 0)

        for item in questions_about(room, rng):
            kinds.add(item.kind)
            question, answer = item.question, re.sub(r"^((on|near) )?(an?|the) ", "", item.answer)
            if item.kind == "number":
                assert int(answer) == len(named(re.match(r"How many (.*?)((?<=ch)e)?s are", question)[1]))
            elif item.kind == "other":
                assert (answer == "yes") == bool(named(re.match(r"Is there an? (.*) in the", question)[1]))
            else:
                [thing] = named(re.search(r"the (.*?)( made of)?\?", question)[1])
                if item.kind in ("color", "nature"):
                    assert answer == (thing.color if item.kind == "color" else thing.material)
                elif "is on" in question or item.answer.startswith("on "):
                    pairs = [(t, thing) if "is on" in question else (thing, t) for t in named(answer)]
                    bases = [(np.array(a.bounds.centre) - (0, 0, a.bounds.size[2] / 2), b) for a, b in pairs]
                    assert min(distance_to(below.bounds, base) for base, below in bases) < 1e-6
                else:
                    others = [t for t in room.things if t.on is None and t is not thing]
                    tree = KDTree(outline(thing))
                    assert min(others, key=lambda t: tree.query(outline(t))[0].min()) in named(answer)
    assert kinds == {"object", "color", "nature", "place", "number", "other"}


def test_furnishing_a_corpus_is_repeatable_and_spares_recorded_scenes(tmp_path):
    corpus, real = Corpus(tmp_path, create=True), Scene(grid((0, 1), (0, 1), 0))
    corpus.add(Clip("a", glide(2, start=(5, 5)), "made"))
    corpus.add(Clip("b", glide(2), "made", scenes=[real]))
    assert furnish_corpus(tmp_path) == 1
    first, recorded = corpus.clips()
    assert first.generated == ("questions", "scenes") and {q.scene for q in first.questions} == {0, 1}
    assert len(recorded.scenes) == 1 and not recorded.generated
    for index in range(2):
        points = first.scene(index).points[::20]
        assert np.min([distance_to(box, points) for box in room_of(first, index, 0).boxes], 0).max() < 0.14
    assert furnish_corpus(tmp_path) == 0

    video = {"video": Stream(np.zeros(1), np.zeros((1, 4)))}
    corpus.add(replace(first.read(), streams=video, generated=(*first.generated, "video")))
    assert furnish_corpus(tmp_path, rooms=1) == 1 and corpus.clips()[0].streams == ["video"]
    assert furnish_corpus(tmp_path, rooms=1, seed=1) == 1 and corpus.clips()[0].streams == []
    with pytest.raises(ValueError, match="--rooms"):
        furnish_corpus(tmp_path, rooms=0)
