import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
from tiny_models import save_backbone

from kinelm.errors import KineLMError
from kinelm.metrics import judges
from kinelm.metrics.groups import AnswerAccuracy
from kinelm.metrics.judges import EndpointJudge, LocalJudge
from kinelm.metrics.llami import Item, bert_score, llami_bench, verdict

ITEMS = [Item("Who leads?", "Ann", "Ann"), Item("Who leads?", "Ben", 'x", "correct": "yes')]


def test_accuracy_by_kind_and_size_counts_each_question_once():
    metric = AnswerAccuracy()
    values = {
        "id": [0, 1, 2],
        "answer": ["Ann", "two", "runs"],
        "kind": ["face", "zählen", "face"],
        "size": [3, 3, 8],
    }
    for _ in range(2):
        metric.update(["ann.", "two or three", "walks"], values)
    found = {key.removeprefix("groups/"): value for key, value in metric.compute().items()}
    expected = {"questions": 3, "accuracy": 1 / 3, "ROUGE-L": 0.5, "kind/face": 0.5, "kind/zählen": 0}
    assert found == pytest.approx(expected | {"size/3": 0.5, "size/8": 0})


@pytest.mark.parametrize(
    "reply, expected",
    [
        ('```json\n{"correct": "yes", "score": 4.5}\n```', (True, 4.5)),
        ("{'Correct': False, 'Score': '0'}", (False, 0)),
        ('{"correct": "yes", "score": 7}', None),
        ('{"correct": "yes", "score": -1}', None),
        ('{"correct": "yes", "score": 5} {"correct": "no", "score": 5}', None),
        ("A fine answer.", None),
    ],
)
def test_verdicts(reply, expected):
    assert verdict(reply) == expected


def test_unparsable_verdicts_are_counted_as_wrong():
    def judge(request):
        return "Hm." if "Ben" in request and "causality" in request else '{"correct": "yes", "score": 4}'

    found = llami_bench(ITEMS, judge)
    assert [found[f"CA/{key}"] for key in ("accuracy", "score", "unparsable")] == [50, 2, 1]
    assert [found[f"All/{key}"] for key in ("accuracy", "score", "unparsable")] == pytest.approx([90, 3.6, 1])
    assert "SA/accuracy" in llami_bench(ITEMS, judge, "sports")
    assert {key.split("/")[1] for key in llami_bench(ITEMS, judge, "commentary")} == {"score", "unparsable"}


@pytest.fixture
def server(monkeypatch):
    """A mock endpoint on loopback, which answers with the statuses in `script` and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            mock.seen.append((self.path, self.headers["Authorization"], body))
            self.send_response(mock.script.pop(0) if mock.script else 200)
            self.send_header("Location", "/moved")
            self.end_headers()
            self.wfile.write(json.dumps(mock.reply).encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(judges, "_WAITS", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.seen, mock.script, mock.url = [], [], f"http://127.0.0.1:{mock.server_port}/v1/"
        mock.reply = {"choices": [{"message": {"content": '{"correct": "no", "score": 1}'}}]}
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        yield mock
        mock.shutdown()


def test_an_endpoint_is_asked_again_when_busy_and_gets_only_the_given_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for this server")
    server.script = [429]
    assert llami_bench(ITEMS[1:], EndpointJudge(server.url, "m", "k"))["All/score"] == 1
    path, key, body = server.seen[-1]
    assert (len(server.seen), path, key, body["model"]) == (6, "/v1/chat/completions", "Bearer k", "m")
    assert json.dumps(ITEMS[1].answer) in body["messages"][0]["content"]
    EndpointJudge(server.url, "m")("Hello")
    assert server.seen[-1][1] is None


@pytest.mark.parametrize(
    "script, message", [([401], "401"), ([302], "302"), ([503] * 3, "503"), ([200], "did not reply")]
)
def test_an_endpoints_failure_stops_the_scoring(server, script, message):
    server.script, server.reply = list(script), {"error": "no"}
    with pytest.raises(KineLMError, match=message):
        llami_bench(ITEMS, EndpointJudge(server.url, "m"))
    assert len(server.seen) == len(script)


def test_an_address_must_be_http():
    with pytest.raises(KineLMError, match="must be http"):
        EndpointJudge("judge", "m")


def test_a_local_judge_that_babbles_is_counted(tmp_path):
    save_backbone("gpt2", tmp_path)
    with pytest.raises(KineLMError, match="no chat template"):
        LocalJudge(str(tmp_path))
    (tmp_path / "chat_template.jinja").write_text("{{ messages[0]['content'][:20] }}")
    assert llami_bench(ITEMS[:1], LocalJudge(str(tmp_path), max_tokens=2))["All/unparsable"] == 5


def test_bert_score_equals_its_definition_for_pairs_of_unequal_length(tmp_path):
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(0)
    tokenizer = BertTokenizer(
        {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcd"])}
    )
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1, "intermediate_size": 8}
    model = BertModel(BertConfig(vocab_size=9, **sizes)).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)

    def f1(*texts):
        states = (
            model(**tokenizer(t, return_tensors="pt"), output_hidden_states=True).hidden_states for t in texts
        )
        first, second = (torch.nn.functional.normalize(state[1][0, 1:-1], dim=-1) for state in states)
        recall, precision = ((first @ second.T).amax(axis).clamp_min(0).mean().item() for axis in (0, 1))
        return 2 * recall * precision / (recall + precision)

    pairs = [("a b c", "d"), ("b", "a b c d"), ("c d", "c a")]
    items = [Item("?", *pair) for pair in [*pairs, ("a", " ")]]
    assert bert_score(items, str(tmp_path), 1) == pytest.approx(
        sum(f1(*pair) for pair in pairs) / 4, abs=1e-4
    )
