import pytest
import torch
from torch.nn import functional
from transformers import BertConfig, BertModel, Blip2QFormerConfig, Blip2QFormerModel

from kinelm import attention
from kinelm.component import build
from kinelm.encoders import SceneQFormer
from kinelm.errors import KineLMError

TINY = {"out_dim": 10, "queries": 5, "width": 24, "layers": 3, "heads": 4, "position_dim": 16}
THEIR_NAMES = {
    "layers.": "encoder.layer.",
    **{f"attention.{n}": f"attention.attention.{n}" for n in ("query", "key", "value")},
    "cross.output": "crossattention.output",
    "cross.": "crossattention.attention.",
    "expand": "intermediate_query.dense",
    **{f"{i}.output": f"{i}.output_query" for i in range(3)},
    ".norm": ".LayerNorm",
    "norm.": "layernorm.",
}


def inputs():
    torch.manual_seed(0)
    return (
        2 * torch.randn(3, 30, 3),
        torch.randn(3, 30, 7),
        torch.arange(30) < torch.tensor([[30], [11], [1]]),
    )


def their_name(name):
    for ours, theirs in THEIR_NAMES.items():
        name = name.replace(ours, theirs, 1) if ours != "norm." or name.startswith(ours) else name
    return name


@pytest.mark.usefixtures("stock_dropout_draws")
@pytest.mark.parametrize("piece", [attention.PIECE, 1])
@pytest.mark.parametrize("dropout", [0.0, 0.3])
def test_outputs_and_gradients_equal_blip2s_with_the_same_dropout_draws(dropout, piece, monkeypatch):
    monkeypatch.setattr(attention, "PIECE", piece)
    positions, features, mask = inputs()
    ours = SceneQFormer(feature_dim=7, dropout=dropout, **TINY).double()
    config = Blip2QFormerConfig(
        hidden_size=24,
        num_hidden_layers=3,
        num_attention_heads=4,
        intermediate_size=96,
        encoder_hidden_size=23,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
        attn_implementation="sdpa",
    )
    theirs = Blip2QFormerModel(config).double().train()
    shared = {their_name(n): p for n, p in ours.named_parameters() if n.startswith(("layers", "norm"))}
    missing = theirs.load_state_dict(shared, strict=False)
    assert not missing.unexpected_keys and all(key.endswith("key.bias") for key in missing.missing_keys)
    for key in missing.missing_keys:
        torch.nn.init.normal_(theirs.get_parameter(key))

    def plain(positions, features, mask):
        memory = torch.cat([ours.voxels(positions), functional.rms_norm(features, [7], eps=1e-8)], -1)
        queries = ours.queries.expand(3, -1, -1)
        states = theirs(queries, encoder_hidden_states=memory, encoder_attention_mask=mask).last_hidden_state
        return ours.projection(states), None

    results = []
    for forward, own in ((ours, {}), (plain, dict(theirs.named_parameters()))):
        torch.manual_seed(1)
        output = forward(positions.double(), features.double(), mask)[0]
        parameters = [own.get(their_name(name), parameter) for name, parameter in ours.named_parameters()]
        results.append([output, *torch.autograd.grad(output.sin().sum(), parameters)])
    torch.testing.assert_close(*results, atol=1e-8, rtol=1e-6)


def test_features_are_left_as_they_were_and_can_take_a_gradient():
    positions, features, mask = inputs()
    encoder, learned = SceneQFormer(feature_dim=7, **TINY).eval(), features.clone().requires_grad_()
    output = encoder(positions, learned, mask)[0]
    torch.testing.assert_close(encoder(positions, features, mask)[0], output)
    assert torch.equal(features, learned)
    output.sin().sum().backward()
    assert torch.equal(learned.grad.abs().sum(-1) > 0, mask)


def test_padded_and_large_features_survive_float16():
    positions, features, mask = inputs()
    encoder = SceneQFormer(feature_dim=7, **TINY).eval()
    expected = encoder(positions, features, mask)[0]
    found = encoder.half()(positions, 300 * features, mask)[0]
    torch.testing.assert_close(found.float(), expected, atol=0.03, rtol=0)


def test_padding_and_order_change_nothing():
    positions, features, mask = inputs()
    encoder = SceneQFormer(feature_dim=7, **TINY).eval()
    alone = encoder(positions[1:2, :11].flip(1), features[1:2, :11].flip(1))[0]
    positions[~mask], features[~mask] = torch.nan, torch.nan
    torch.testing.assert_close(encoder(positions, features, mask)[0][1:2], alone, atol=1e-5, rtol=1e-4)


def test_missing_features_are_zeros_and_a_geometry_model_ignores_features():
    positions, features, mask = inputs()
    encoder, geometry = SceneQFormer(feature_dim=7, **TINY).eval(), SceneQFormer(**TINY).eval()
    torch.testing.assert_close(encoder(positions, None, mask), encoder(positions, 0 * features, mask))
    torch.testing.assert_close(geometry(positions, features), geometry(positions))
    with pytest.raises(KineLMError, match="6 feature channels"):
        encoder(positions, features[..., :6])


@pytest.mark.parametrize("counts", [[30, 0, 4], [0, 0, 0], None])
@pytest.mark.parametrize("autocast", [False, True])
def test_empty_rows_are_masked_and_every_parameter_gets_a_finite_gradient(counts, autocast):
    positions, _, _ = inputs()
    encoder = SceneQFormer(feature_dim=7, **TINY)
    mask = torch.arange(30) < torch.tensor(counts)[:, None] if counts else None
    with torch.autocast("cpu", enabled=autocast):
        embeddings, kept = encoder(positions if counts else positions[:, :0], mask=mask)
    assert embeddings.shape == (3, 5, 10) and embeddings.isfinite().all()
    assert kept.tolist() == [[count > 0] * 5 for count in counts or [0, 0, 0]]
    embeddings.sum().backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in encoder.parameters())


def test_starts_from_bert_and_rebuilds_without_it(tmp_path):
    sizes = {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 8}
    bert = BertModel(BertConfig(vocab_size=5, **sizes))
    bert.save_pretrained(tmp_path)
    encoder = SceneQFormer(pretrained=str(tmp_path), **TINY).eval()
    states = torch.randn(2, 5, 24)
    torch.testing.assert_close(
        encoder.layers[2].attention(states), bert.eval().encoder.layer[2].attention(states)[0]
    )
    assert encoder.spec()["arguments"]["pretrained"] is None
    rebuilt = build(encoder.spec()).eval()
    rebuilt.load_state_dict(encoder.state_dict())
    torch.testing.assert_close(rebuilt(inputs()[0]), encoder(inputs()[0]))
    with pytest.raises(KineLMError, match="width=24"):
        SceneQFormer(pretrained=str(tmp_path), **TINY | {"width": 32})
