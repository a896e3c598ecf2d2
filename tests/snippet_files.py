"""The files and variables that the manual takes for granted, all small and generated."""

import os
import runpy
import shutil
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import torch
import trimesh
from nymeria_builder import build_sequence, stroll
from scipy.spatial.transform import Rotation
from snippets import ROOT
from tiny_models import composite
from tracking_logs import engine_log, table, walk
from video_files import greys, write_video

import kinelm
from kinelm import registry
from kinelm.data.corpus import Corpus
from kinelm.data.generated import generate
from kinelm.data.image_models import load_image_model
from kinelm.data.rooms import furnish, furnish_corpus
from kinelm.encoders import CLIPVideoProjector, SceneQFormer
from kinelm.io.bvh import write_bvh
from kinelm.io.scene import write_scene
from kinelm.io.tracking import write_tracking
from kinelm.records import Clip, Scene

_SMPL = [0, 19, 15, 1, 20, 16, 2, 21, 17, 4, 22, 18, 5, 11, 7, 6, 12, 8, 13, 9, 14, 10]
_QUESTION = {
    "prompt": "<scene>{scene}{video}{question:text}",
    "answer": ["<answer>", {"text": "answer", "max_tokens": 4}],
}


def write_files():
    """Into the current folder."""
    motion, captions = generate([("walk", 3)])
    write_tracking(motion.three_points(), "walk.csv")
    for name in ("walk", "a", "b"):
        write_bvh(motion, f"{name}.bvh")
    for name, action in (("one", "walk"), ("two", "wave")):
        write_bvh(generate([(action, 6)])[0], f"trials/{name}.bvh")
    renamed = Path("walk.bvh").read_text().replace("JOINT Head", "JOINT Skull")
    Path("mapped.bvh").write_text(renamed.replace("JOINT L_Hand", "JOINT Bip01 L Hand"))
    _headset_logs()

    rng = np.random.default_rng(0)
    scan = furnish(motion, rng).scan(rng)
    write_scene("room.ply", Scene(scan.points, scan.colors))
    trimesh.PointCloud(scan.points[:, [1, 2, 0]]).export("room.glb")
    write_video("ego.mp4", greys(10))

    runpy.run_path(str(ROOT / "examples/fine_tune/make_takes.py"))
    os.symlink("takes", "DATA")
    Corpus("corpus", create=True).add(Clip("walk", motion, "generated", captions=captions))
    furnish_corpus("corpus", 1)
    shutil.copytree("corpus", "my-corpus")
    for folder in ("arrays", "HumanML3D/new_joints", "HumanML3D/texts"):
        Path(folder).mkdir(parents=True)
    np.save("arrays/walk.npy", motion.joints)
    np.save("HumanML3D/new_joints/000001.npy", motion.joints[:, _SMPL][..., [1, 2, 0]])
    Path("HumanML3D/texts/000001.txt").write_text("walks.#walk/VERB#0.0#0.0\n")
    Path("HumanML3D/train.txt").write_text("000001\n")
    sequence = build_sequence(Path("data/nymeria"), stroll(6), point_count=3000)
    shutil.copytree(sequence.folder / "recording_head", "recording")

    prediction = kinelm.load().predict(kinelm.read_bvh("trials/one.bvh").three_points(), at=5.0, modes=1)
    Path("theirs").mkdir()
    np.savez("theirs/one.npz", **prediction.arrays())
    encoders = {
        "scene": lambda width: SceneQFormer(width, queries=2, width=8, layers=1, heads=2),
        "video": lambda width: CLIPVideoProjector(width, image_model="random", hidden_dim=None),
    }
    composite(encoders=encoders, tasks={"semantic": _QUESTION}).save("runs/video/model")


def add_recipe(smoke):
    """The smoke recipe's result stands in for the small one's."""
    for config in shutil.copytree(smoke, Path("runs/small")).glob("*/config.yaml"):
        config.write_text(config.read_text().replace(str(smoke), "runs/small"))


def variables():
    motion, captions = generate([("walk", 3)])
    camera = np.eye(4)
    camera[:3, :3], camera[2, 3] = [[0, 0, 1], [-1, 0, 0], [0, -1, 0]], 1.6
    image = np.zeros((480, 640, 3), np.uint8)
    return {
        "motion": motion,
        "futures": [generate([("walk", 5)])[0].sample(3.1 + np.arange(10) / 10)],
        "tracking": motion.three_points(),
        "scene": kinelm.read_scene("room.ply"),
        "captions": captions,
        "sentences": ["a person walks"],
        "positions": torch.randn(1, 5, 3),
        "features": torch.randn(1, 5, 512),
        "mask": torch.ones(1, 5, dtype=torch.bool),
        "recording": [(image, camera, 0.0)],
        "images": [image],
        "stored_clip": Corpus("corpus").clips()[0],
        "video": kinelm.read_video("ego.mp4"),
    }


def stand_in_for_downloads(monkeypatch):
    """CLIP, BERT and the vision-language model. Their own tests load the real architectures."""
    from transformers import BertConfig, BertModel

    for module in ("image_features", "regions"):
        monkeypatch.setattr(f"kinelm.data.{module}.load_image_model", lambda _: load_image_model("random"))
    monkeypatch.setattr("kinelm.data.questions._load", lambda _: lambda *_: "A sofa.")
    config = BertConfig(vocab_size=2, intermediate_size=2, num_hidden_layers=1)

    def bert(*_, **__):
        model = BertModel(config)
        layers = SimpleNamespace(layer=[model.encoder.layer[0]] * 12)
        return SimpleNamespace(config=BertConfig(), embeddings=model.embeddings, encoder=layers)

    monkeypatch.setattr(BertModel, "from_pretrained", bert)


def install_modality_plugin(monkeypatch):
    """What `pip install` would do, until the test ends."""
    folder = ROOT / "examples/modality_plugin"
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    monkeypatch.syspath_prepend(folder)
    for name, target in project["entry-points"]["kinelm.encoders"].items():
        monkeypatch.setitem(registry.entries("encoders"), name, [registry.Entry(target, project["name"])])


def _headset_logs():
    tracking = walk()
    engine_log(tracking, "openxr").to_csv("quest.csv", index=False)
    poses = engine_log(tracking, "unity").to_numpy()[:, 1:].reshape(-1, 3, 7)
    np.savetxt("log.txt", np.concatenate([poses[..., :3], _angles(poses[..., 3:])], -1).reshape(-1, 18))
    native = table(tracking).to_numpy()
    columns = [1000 * native[:, 0], 100 * native[:, 1:4], native[:, 4:8], 100 * native[:, 8:11]]
    columns += [_angles(native[:, 11:15]), np.ones(len(native))]
    names = ["Clock", "HX", "HY", "HZ", "Q1", "Q2", "Q3", "Q0", *"abcdefg"]
    pd.DataFrame(np.column_stack(columns), columns=names).to_csv("mapped.csv", index=False)


def _angles(quaternions):
    """Degrees about x, y and z, applied as Unity does."""
    angles = Rotation.from_quat(quaternions.reshape(-1, 4)).as_euler(
        "zxy", degrees=True, suppress_warnings=True
    )
    return angles[:, [1, 2, 0]].reshape(*quaternions.shape[:-1], 3)
