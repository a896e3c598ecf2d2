import base64
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import torch
from group_cases import group_model, walkers
from PIL import Image
from video_files import write_video

from kinelm.cli import main
from kinelm.data.groups.batches import group_batch, view_of
from kinelm.data.groups.naming import Cast
from kinelm.encoders import CrossTalker, GroupEncoder
from kinelm.errors import KineLMError
from kinelm.inference import describing
from kinelm.inference.describing import describe
from kinelm.records import Video
from kinelm.viewer import group as group_page

TEXT = '</script><b id="made">& <!-- $data'


def batch_of(model, group, question="Who follows P2?"):
    return group_batch([group], [Cast(group.names, question)], [question], view_of(model))


@pytest.mark.parametrize("encoder", [GroupEncoder, CrossTalker])
def test_the_prompt_ignores_order_and_answer_but_not_the_question(encoder):
    model, group = group_model(encoder), walkers(4)
    backwards = replace(group, keypoints=group.keypoints[::-1], names=group.names[::-1])
    batch = batch_of(model, group)
    table = model.prompts(batch).table
    torch.testing.assert_close(model.prompts(batch_of(model, backwards)).table, table)
    batch.values["answer"] = ["Ann"]
    assert torch.equal(model.prompts(batch).table, table)
    batch.values["question"] = ["Whom does Ben face?"]
    assert not torch.allclose(model.prompts(batch).table, table)


def test_the_users_names_come_back_in_the_answer(monkeypatch):
    monkeypatch.setattr(describing, "answers", lambda model, batch: [batch.values["question"][0] + " Ann"])
    group = replace(walkers(2), names=("zoe_01", "Kai"))
    assert describe(group_model(), group, "Who faces ZOE_01?").answers == ["Who faces zoe_01? Kai"]
    with pytest.warns(UserWarning, match="Nobody is called Bob"):
        describe(group_model(), group, "Who faces Bob?")


GROUP = walkers(2)


@pytest.mark.parametrize(
    "group, options, message",
    [
        (GROUP.in_layout(["head", "pelvis"]), {}, "does not know this layout, which lacks right_shoulder"),
        (replace(GROUP, keypoints=GROUP.keypoints[..., :2]), {}, "knows 3D layouts only"),
        (replace(GROUP, names=("walk", "b")), {}, "both a person and a word"),
        (replace(GROUP, time=GROUP.time * 1e6), {}, "over the limit"),
        (GROUP, {"start": 5}, "no frame between"),
        (GROUP, {"video": Video.of([0], [np.zeros((4, 4, 3))])}, "reads no video"),
    ],
)
def test_what_the_model_cannot_read_is_named(group, options, message):
    with pytest.raises(KineLMError, match=message):
        describe(group_model(), group, "How many people walk?", **options)


def test_the_command_writes_answers_and_a_page_in_which_texts_stay_text(tmp_path, capsys):
    group = walkers(3)
    group.keypoints[2, :30] = np.nan
    np.save(tmp_path / "three.npy", group.keypoints)
    group_model().save(tmp_path / "model")
    command = ["describe", str(tmp_path / "three.npy"), "--fps=30", f"--out={tmp_path}", f"--question={TEXT}"]
    assert (
        main(
            [
                *command,
                "--question=Who?",
                f"--model={tmp_path / 'model'}",
                f"--names=a, b,{TEXT}",
                "--end=1.5",
            ]
        )
        == 0
    )
    result, page = (
        json.loads((tmp_path / "result.json").read_text()),
        (tmp_path / "index.html").read_text("utf-8"),
    )
    assert result["people"] == ["a", "b", TEXT] and result["end_s"] == 1.5 and len(result["answers"]) == 2
    assert not re.search(r"<b |<!--|https?:|src=|href=", page)
    track = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["people"][2]["track"]
    offsets = np.frombuffer(base64.b64decode(track["offsets"]), "<i2").reshape(46, 23, 3)
    assert (offsets[:30] == -32768).all()
    body = group.keypoints[2, 30:46]
    np.testing.assert_allclose((offsets - offsets[:, :1])[30:] / 1000, body - body[:, :1], atol=2e-3)
    assert main([*command, "--model=bundled"]) == 1 and "no encoder for 'group'" in capsys.readouterr().err


def test_a_3d_model_is_refused_before_pose_models_are_loaded(tmp_path, capsys):
    group_model().save(tmp_path / "model")
    write_video(tmp_path / "a.mp4", [np.zeros((32, 32, 3), np.uint8)] * 2, 2)
    places = [f"--{name}={tmp_path / name}" for name in ("model", "detector", "pose-model", "out")]
    assert main(["describe", str(tmp_path / "a.mp4"), "--question=Who?", *places]) == 1
    assert "needs a model with `dimensions: 2`" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_shows_those_who_are_there(tmp_path):
    group = walkers(3)
    group.keypoints[1, :45] = np.nan
    group_page.write_group_page(tmp_path / "index.html", group, [("Who?", TEXT)], "three")
    flags = (
        "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync dump-dom"
    )
    flags += " disable-component-update enable-logging=stderr window-size=1000,700"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    places = [f"--user-data-dir={tmp_path / 'profile'}", f"--screenshot={tmp_path / 'shot.png'}"]
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        *places,
        f"{tmp_path.as_uri()}/index.html#t=1",
    ]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True)
    assert "CONSOLE" not in run.stderr and 'class="answer">&lt;/script&gt;' in run.stdout
    stage = np.array(Image.open(tmp_path / "shot.png").convert("RGB"))[:480, :670]
    drawn = [(stage == color).all(-1).sum() > 50 for color in ((0, 114, 178), (230, 159, 0), (0, 158, 115))]
    assert drawn == [True, False, True]
