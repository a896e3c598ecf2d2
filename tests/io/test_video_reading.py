import wave

import numpy as np
import pytest
from PIL import Image
from video_files import greys, write_video

from kinelm.errors import KineLMError
from kinelm.io.video import read_video
from kinelm.records import Video


@pytest.mark.parametrize("name", ["walk.mp4", "WALK 1: é.MOV", "walk.mkv", "walk.avi"])
def test_frames_come_with_their_times_on_every_pass(tmp_path, name):
    video = read_video(write_video(tmp_path / name, greys(30)))
    assert len(list(video.frames())) == 30
    time, images = zip(*video.frames(2), strict=True)
    np.testing.assert_allclose(time, np.arange(6) / 2, atol=1e-3)
    np.testing.assert_allclose(np.mean(images, (1, 2, 3)), 20 * np.arange(6), atol=3)


def test_time_counts_from_the_first_frame(tmp_path):
    video = read_video(write_video(tmp_path / "late.mkv", greys(3), first=500))
    assert [time for time, _ in video.frames()] == pytest.approx([0, 0.1, 0.2])


@pytest.mark.parametrize("quarters", [1, 2, -1])
def test_rotation_metadata_turns_frames_upright(tmp_path, quarters):
    upright = np.zeros((48, 32, 3), np.uint8)
    upright[:16, :16] = 255
    stored = np.ascontiguousarray(np.rot90(upright, -quarters))
    _, image = next(
        read_video(write_video(tmp_path / "phone.mp4", [stored], rotation=90 * quarters)).frames()
    )
    assert np.abs(image.astype(int) - upright).mean() < 4


def test_uneven_frames_are_thinned_without_repeats_or_invented_times():
    video = Video.of([7, 7.2, 7.6, 9.1, 9.2, 9.5], greys(6))
    assert [time for time, _ in video.frames(2)] == pytest.approx([0, 0.6, 2.1, 2.5])
    with pytest.raises(KineLMError, match="positive"):
        next(video.frames(0))


def test_what_is_not_a_video_is_named(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("a walk in the kitchen\n" * 200)
    (tmp_path / "cut.mp4").write_bytes(write_video(tmp_path / "whole.mp4", greys(30)).read_bytes()[:400])
    Image.fromarray(greys(1)[0]).save(tmp_path / "still.png")
    with wave.open(str(tmp_path / "sound.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    causes = {
        "missing.mp4": "does not exist",
        "": "is a folder",
        "empty.mp4": "is empty",
        "notes.txt": "no video stream",
        "cut.mp4": "cut short",
        "still.png": "still image",
        "sound.wav": "no video stream",
    }
    for name, cause in causes.items():
        with pytest.raises(KineLMError, match=f"{name}.*{cause}"):
            read_video(tmp_path / name)


@pytest.mark.parametrize(("name", "options"), [("cut.mp4", {"movflags": "faststart"}), ("cut.mkv", None)])
def test_a_video_that_ends_early_is_not_taken_for_a_short_one(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(256, size=(60, 32, 48, 3), dtype=np.uint8)
    path = write_video(tmp_path / name, noise, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(KineLMError, match="cut short"):
        list(read_video(path).frames())


def test_real_clips(real_data):
    paths = list(real_data.glob("nymeria-clips/clips/*/ego.mp4"))
    assert [[image.shape for _, image in read_video(path).frames()] for path in paths] == [
        [(360, 360, 3)] * 50
    ] * 3
