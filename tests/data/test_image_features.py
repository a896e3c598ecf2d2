import json
import weakref

import numpy as np
import pytest
import torch
from PIL import Image
from video_files import greys, write_video

from kinelm.data import image_features
from kinelm.data.image_features import video_features
from kinelm.data.image_models import load_image_model
from kinelm.errors import KineLMError
from kinelm.io.video import read_video
from kinelm.records import Video


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KINELM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_features_have_unit_length_and_do_not_depend_on_their_batch():
    images = greys(40)
    stream = video_features(Video.of(np.arange(40) / 2, images), "random/16")
    np.testing.assert_allclose(stream.time, np.arange(40) / 2)
    np.testing.assert_allclose(np.linalg.norm(stream.values, axis=1), 1, atol=1e-5)
    alone = [load_image_model("random/16")([image])[0][0] for image in images]
    np.testing.assert_allclose(stream.values, alone, atol=1e-5)
    assert stream.values[0] @ stream.values[1] > stream.values[0] @ stream.values[-1]


def test_the_cache_goes_by_content_model_and_rate(tmp_path, cache, monkeypatch):
    computed, compute = [], image_features._compute
    monkeypatch.setattr(image_features, "_compute", lambda *args: computed.append(1) or compute(*args))
    path = write_video(tmp_path / "a.mp4", greys(20))
    first = video_features(read_video(path), "random")
    again = video_features(read_video(path := path.rename(tmp_path / "b.mp4")), "random", rate=2)
    assert len(computed) == 1 and (first.values == again.values).all() and (first.time == again.time).all()

    next(cache.rglob("*.safetensors")).write_bytes(b"damaged")
    assert (video_features(read_video(path), "random").values == first.values).all()
    assert video_features(read_video(path), "random/8").values.shape == (4, 8)
    assert video_features(read_video(path), "random", rate=1).values.shape == (2, 512)
    write_video(path, greys(20)[::-1])
    assert not np.allclose(video_features(read_video(path), "random").values, first.values)


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path, cache):
    cache.touch()
    assert len(video_features(read_video(write_video(tmp_path / "a.mp4", greys(10))), "random").time) == 2


def test_full_frames_are_not_held():
    made = []

    def pixels():
        assert sum(image() is not None for image in made) <= 2
        made.append(weakref.ref(image := np.zeros((64, 64, 3), np.uint8)))
        return image

    assert len(video_features(Video(lambda: ((t, pixels) for t in range(50))), "random").time) == 50


def test_open_clip_features_match_the_library_and_leave_the_seed_alone(tmp_path):
    import open_clip
    from safetensors.torch import save_file

    config = {
        "embed_dim": 12,
        "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 16, "head_width": 8, "layers": 1},
        "text_cfg": {"context_length": 4, "vocab_size": 8, "width": 8, "heads": 1, "layers": 1},
    }
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    save_file(open_clip.CLIP(**config).state_dict(), tmp_path / "open_clip_model.safetensors")
    reference, _, prepare = open_clip.create_model_and_transforms(f"local-dir:{tmp_path}")
    image = np.random.default_rng(0).integers(256, size=(80, 80, 3), dtype=np.uint8)
    expected = reference.eval().encode_image(prepare(Image.fromarray(image))[None], normalize=True)
    state = torch.get_rng_state()
    whole, patches = load_image_model(f"local-dir:{tmp_path}")([image])
    np.testing.assert_allclose(whole, expected.detach(), atol=1e-4)
    assert patches.shape == (1, 4, 4, 12) and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("name", ["ViT-B-32-quickgelu", "ViT-B-32-quickgelu/opnai", "clip"])
def test_a_name_without_known_weights_is_refused_rather_than_left_untrained(name):
    with pytest.raises(KineLMError, match="ARCHITECTURE/WEIGHTS"):
        load_image_model(name)
