import json
import shutil

import pytest
import torch
from tiny_models import BACKBONES, TASK, composite, mixed_batch, tokenizer

import kinelm
from kinelm import KineLMError, saving
from kinelm.encoders import ThreePointMLP
from kinelm.language import CausalLM
from kinelm.models import MotionLM


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    composite(refiner=True).save(folder)
    return folder


@pytest.mark.parametrize(("backbone", "language"), [("gpt2", {"lora_rank": 2}), ("qwen2", {})])
def test_a_moved_folder_gives_the_same_model(tmp_path, generated_corpus, backbone, language):
    model, batch = composite(backbone, True, language, candidates=5), mixed_batch(generated_corpus, 2)
    model.save(tmp_path / "a")
    loaded = kinelm.load((tmp_path / "a").rename(tmp_path / "b"))
    assert {path.name for path in (tmp_path / "b").iterdir()} == {
        "model.json",
        "model.safetensors",
        "tokenizer.json",
    }
    assert loaded.spec() == model.spec() and str(tmp_path) not in json.dumps(loaded.spec())
    assert torch.equal(loaded.outputs(batch).future_joints, model.outputs(batch).future_joints)


@pytest.mark.parametrize(
    "part", ["tokenizer", "language_model", "encoders.tracking", "encoders.scene", "refiner"]
)
def test_each_part_loads_alone(saved, part):
    torch.testing.assert_close(
        kinelm.load(saved, part).state_dict(), kinelm.load(saved).get_submodule(part).state_dict()
    )


@pytest.mark.parametrize("name", ["model.json", "model.safetensors", "tokenizer.json"])
def test_a_cut_file_is_refused(saved, tmp_path, name):
    folder = shutil.copytree(saved, tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:200])
    with pytest.raises(KineLMError, match="damaged or incomplete"):
        kinelm.load(folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"format": 1', '"format": 99', "Upgrade"), ('"PQVAE"', '"os.getcwd"', "No 'os.getcwd'")],
)
def test_newer_formats_and_unregistered_names_are_refused(saved, tmp_path, old, new, message):
    description = shutil.copytree(saved, tmp_path / "model") / "model.json"
    description.write_text(description.read_text().replace(old, new))
    with pytest.raises(KineLMError, match=message):
        kinelm.load(description.parent)


def test_a_pickle_is_not_loaded(tmp_path):
    torch.save({"kinelm": ThreePointMLP(4)}, tmp_path / "a.ckpt")
    with pytest.raises(KineLMError, match="pickled"):
        kinelm.load(tmp_path / "a.ckpt")


def test_lora_can_be_added_to_a_trained_model(saved, generated_corpus):
    adapted = MotionLM(CausalLM(config=BACKBONES["qwen2"], lora_rank=2), init_from=[str(saved)]).eval()
    batch = mixed_batch(generated_corpus, 2)
    torch.testing.assert_close(adapted(batch), kinelm.load(saved)(batch))


def test_parts_that_do_not_belong_together_are_named(saved, tmp_path):
    saving.save(tokenizer(seed=1), tmp_path / "other")
    with pytest.raises(KineLMError, match="`tokenizer` is not the one"):
        MotionLM(init_from=[str(saved), str(tmp_path / "other")])
    with pytest.raises(KineLMError, match=r"encoders\.tracking do not match init_from"):
        MotionLM(encoders={"tracking": ThreePointMLP}, init_from=[str(saved)])
    with pytest.raises(KineLMError, match=r"encoders\.tracking\.out_dim is 7"):
        composite(encoders={"tracking": ThreePointMLP(7)}, tasks={"motion": TASK | {"prompt": "x{tracking}"}})
    with pytest.raises(KineLMError, match=r"encoders\.scene is in no task"):
        composite(tasks={"motion": TASK | {"prompt": "x{tracking}"}})
    with pytest.raises(KineLMError, match="no setting 'hiden_size'"):
        CausalLM(config={"model_type": "qwen2", "hiden_size": 8})
