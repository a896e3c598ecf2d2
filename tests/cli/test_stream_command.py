import io
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from live_input import as_lines, samples
from tiny_models import composite

from kinelm.cli import main
from kinelm.inference.live import stream
from kinelm.io import lines
from kinelm.io.tracking.write import HEADER


@pytest.fixture(scope="module")
def tiny():
    return composite(refiner=True)


@pytest.fixture
def run(tiny, monkeypatch, capsys):
    def run(given, *options):
        source = io.BytesIO(b"\n".join(given)) if isinstance(given, list) else given
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(source))
        monkeypatch.setattr("kinelm.load", lambda _: tiny)
        status = main(["stream", "--device", "cpu", *options])
        out, err = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    return run


def joints(output):
    return np.array([line["joints"] for line in output if line["type"] == "body"])


def test_each_sample_gets_the_body_of_the_python_call_and_motion_comes_before_text(run, tiny):
    arrays = samples([("walk", 1.2)])
    status, output, errors = run(as_lines(*arrays), "--modes", "2")
    assert (status, errors) == (0, "")
    np.testing.assert_allclose(joints(output), stream(tiny, every=0).extend(*arrays).joints, atol=2e-4)
    ready, forecast, narration, end = (line for line in output if line["type"] != "body")
    assert len(ready["names"]) == 23 and np.shape(forecast["future_joints"]) == (2, 50, 23, 3)
    assert forecast["time"] == narration["time"] == 1 and len(narration["future_text"]) == 2
    assert (end["samples"], end["forecasts"]["done"]) == (109, 1)


def test_bad_lines_are_reported_by_number_and_change_nothing_else(run, monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_LINE", 200_000)
    good = as_lines(*samples([("walk", 0.6)]))
    bad = [
        good[0],
        b"time,head_x",
        b"\xff\xfe",
        b"[1, 2]",
        b"[" * 100_000,
        b'{"time": 9}',
        b'{"time": "9", "head": [0, 0, 1]}',
        b'{"time": true, "head": [0, 0, 1]}',
        b'{"time": 9, "head": [0, NaN, 1]}',
        b'{"time": 9, "head": [0, 1e999, 1]}',
        b'{"time": 9, "head": [0, "1", 1]}',
        b'{"time": 9, "head": [0, 0, 1, 0, 0, 0, 2]}',
        b'{"time": 9, "head": {"x": 0}}',
        b'{"time": ' + b"9" * 9000 + b', "head": [0, 0, 1]}',
        b'{"points": [[1, 2]]}',
        b'{"points": {"x": 1}}',
        b'{"points": [' + b"[1,2,3]," * 90_000 + b"[1,2,3]]}",
        good[-1][:50],
    ]
    mixed = [line for pair in zip(good, bad, strict=False) for line in pair] + good[len(bad) :]
    status, output, errors = run(mixed)
    assert re.findall(r"line (\d+) is skipped", errors) == [str(2 * n + 2) for n in range(len(bad))]
    assert status == 0 and output[-1]["skipped"] == len(bad) == len(errors.splitlines())
    np.testing.assert_allclose(joints(output), joints(run(good)[1]), atol=2e-4)
    assert run(bad[1:3])[0] == 1 and run([])[0] == 0


def test_the_columns_of_a_csv_file_a_bom_and_windows_line_ends_are_read(run):
    time, positions, rotations = samples([("walk", 0.2)])
    rows = np.c_[time, np.concatenate([positions, rotations], -1).reshape(-1, 21)].tolist()
    flat = [json.dumps(dict(zip(HEADER, row, strict=True))).encode() + b"\r\n\r" for row in rows]
    flat[0] = b"\xef\xbb\xbf" + flat[0]
    np.testing.assert_allclose(joints(run(flat)[1]), joints(run(as_lines(time, positions, rotations))[1]))


def test_there_is_no_body_until_the_head_is_tracked_and_then_always_one(run):
    heads = (None, [0, 0, 1.6], None)
    output = run([json.dumps({"time": n / 90, "head": head}).encode() for n, head in enumerate(heads)])[1]
    assert [(line["tracked"][0], line["joints"] is None) for line in output[1:4]] == [
        (False, True),
        (True, False),
        (False, False),
    ]


def test_one_wild_time_does_not_end_the_tracking(run):
    given = as_lines(*samples([("walk", 0.3)]))
    given.insert(9, b'{"time": 1e9, "head": [0, 0, 1.6]}')
    _, output, errors = run(given, "--every", "0")
    assert "line 15: the clock has gone back" in errors
    assert (output[-1]["skipped"], output[-2]["line"]) == (4, len(given))


def test_a_closed_output_ends_the_command_quietly(run, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    source = io.BytesIO(b"\n".join(as_lines(*samples([("walk", 6)]))))
    with open(writing, "w") as sink, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", sink)
        assert run(source) == (0, [], "")
    assert source.read()


def test_ctrl_c_ends_the_command(run):
    class Interrupted(io.BytesIO):
        def read1(self, size):
            if chunk := super().read1(size):
                return chunk
            raise KeyboardInterrupt

    status, output, _ = run(Interrupted(b"\n".join(as_lines(*samples([("walk", 0.1)]))) + b"\n"), "--view")
    assert status == 130 and len(joints(output)) == 10


def test_the_lines_in_the_docs_are_taken(run):
    page = (Path(__file__).parents[2] / "docs/streaming.md").read_text("utf-8")
    given = "".join(re.findall(r"```json\n(.*?)```", page, re.S)).encode().splitlines()
    _, output, errors = run(given)
    assert not errors and (output[-1]["samples"], output[-1]["frames"]["done"]) == (2, 2)
