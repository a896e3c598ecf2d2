import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tracking_logs import assert_same, table, walk

from kinelm.errors import KineLMError
from kinelm.io.tracking import read_tracking, write_tracking

pytestmark = pytest.mark.filterwarnings("error")
WALK = walk()
POSITIONS = [f"{point}_{axis}" for point in ("head", "left", "right") for axis in "xyz"]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / "log.csv").write_bytes(text.encode())
        return read_tracking(tmp_path / "log.csv", **options)

    return read


def scaled(factor):
    log = table(WALK)
    log[POSITIONS] *= factor
    return log


def test_written_tracking_reads_back_with_its_losses(tmp_path):
    lossy = walk()
    lossy.positions[5:9, 1] = lossy.rotations[20:50, 0] = lossy.rotations[:, 2] = np.nan
    write_tracking(lossy, tmp_path / "a.csv")
    found = read_tracking(tmp_path / "a.csv")
    assert_same(found, lossy)
    assert (found.frame.floor, found.frame.floor_from) == (0, "assumed")


def spelled(*pairs):
    def change(log):
        for old, new in pairs:
            log.columns = log.columns.str.replace(old, new, regex=True)
        return log

    return change


SAVED = {
    "decimal commas": lambda log: log.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda log: log.to_csv(index=False, decimal=","),
    "tabs": lambda log: log.to_csv(index=False, sep="\t"),
    "spaces": lambda log: "# " + log.to_csv(index=False, sep=" ").replace(" ", "  "),
    "bom and crlf": lambda log: "\ufeff" + log.to_csv(index=False, lineterminator="\r\n"),
    "title": lambda log: "Head tracking, take 2\n\n" + log.to_csv(index=False) + ",,,\n\n",
    "upper case": lambda log: log.rename(columns=str.upper),
    "reversed": lambda log: log.iloc[:, ::-1],
    "index and notes": lambda log: log.assign(note="fine, thanks").to_csv(),
    "repeated rows": lambda log: pd.concat([log, log[::3]]).sort_index(),
    "milliseconds": lambda log: log.assign(time=log.time * 1e3),
    "microseconds": lambda log: log.assign(time=log.time * 1e6),
    "named nanoseconds": lambda log: log.assign(time=log.time * 1e9).rename(columns={"time": "Time (ns)"}),
    "timestamps in ms": lambda log: log.assign(time=log.time * 1e3).rename(columns={"time": "timestamps"}),
    "centimetres": lambda log: scaled(100),
    "millimetres": lambda log: scaled(1000),
    "named centimetres": lambda log: spelled(("_([xyz])$", r" \1 [cm]"))(scaled(100)),
    "camel case": spelled(("_q", "Rot"), ("_", "Pos"), ("head", "HMD"), ("(left|right)", r"\1Hand")),
    "dots": spelled(("_q", ".orientation."), ("_", ".position."), ("(left|right)", r"controller.\1")),
    "part first": spelled(("(head|left|right)_(.*)", r"\2_\1")),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_saved_form_gives_the_same_tracking(read, form):
    assert_same(read(SAVED[form](table(WALK))), WALK)


@pytest.mark.parametrize("per_second", [1, 1e3, 1e6, 1e9, "iso"])
def test_unix_time_far_from_the_origin_loses_nothing(read, per_second):
    far = replace(WALK, time=WALK.time + 1.7e9, positions=WALK.positions + np.array([5000, -5000, 0]))
    time = pd.to_datetime(far.time, unit="s") if per_second == "iso" else far.time * per_second
    assert_same(read(table(far).assign(time=time)), far)


@pytest.mark.parametrize("factor", [1, 100, 1000])
def test_a_head_position_is_enough(read, factor):
    found = read(scaled(factor)[["time", *POSITIONS[:3]]])
    np.testing.assert_allclose(found.positions[:, 0], WALK.positions[:, 0])
    assert np.isnan(found.positions[:, 1:]).all() and np.isnan(found.rotations).all()


def test_zeros_and_flags_mean_not_tracked(read):
    log = table(WALK).assign(right_is_tracked=True)
    log.loc[3, log.columns.str.startswith("left")] = 0
    log.loc[4, "right_is_tracked"] = False
    found = read(log)
    for values in (found.positions, found.rotations):
        assert np.argwhere(np.isnan(values).any(-1)).tolist() == [[3, 1], [4, 2]]


def test_short_losses_are_bridged_and_long_ones_masked():
    lossy = walk()
    lossy.positions[10:20, 1] = lossy.positions[30:60, 2] = np.nan
    positions, _ = lossy.sample(WALK.time)
    np.testing.assert_allclose(positions[:, 1], WALK.positions[:, 1], atol=0.02)
    assert np.flatnonzero(np.isnan(positions[:, 2, 0])).tolist() == list(range(30, 60))
    for row in (0, 15, 29, 45, 89):
        np.testing.assert_array_equal(lossy.sample(WALK.time[[row]])[0][0], positions[row])


def with_cell(column, value, row=8):
    log = table(WALK).astype(object)
    log.loc[row, column] = value
    return log


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (table(WALK)[:0], "no rows of data"),
        (table(WALK)[:1], "line 2: is the only row"),
        (table(WALK).to_csv(index=False)[:-150], "line 91: .*cut short"),
        ("a,b,c\n1,2,3\n", "Tracking is read from"),
        (table(WALK).drop(columns=POSITIONS[:3]), "line 1: has no head position"),
        (table(WALK).assign(head_x=np.nan), "no row has a head position"),
        (table(WALK).drop(columns="left_z"), "line 1: the left position .* no column for z"),
        (table(WALK).drop(columns="head_qw"), "do not settle the head rotation.*--columns"),
        (table(WALK).drop(columns="time"), "no time column.*--rate"),
        (table(WALK).assign(left_hand_x=1), "both left_x and left_hand_x"),
        (table(WALK).assign(time=range(90)), "--time-unit"),
        (table(WALK).assign(time=WALK.time.round()), "time stands still"),
        (with_cell("time", 0.1), "line 10: time runs backwards"),
        (with_cell("time", ""), "line 10: has no time"),
        (with_cell("time", 1e6, 89), "limit is 24.*line 91"),
        (with_cell("left_qw", 3), "line 10: the left quaternion has length"),
        (with_cell("head_y", "oops"), "line 10, column head_y: 'oops'"),
        (with_cell("time", "#REF!"), "line 10, column time"),
        (with_cell("head_y", "inf"), "line 10, column head_y: 'inf'"),
        (with_cell("head_y", 1e30), "line 10: a position"),
        (scaled(7), "--length-unit"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_names_the_file_and_the_place(read, content, message):
    with pytest.raises(KineLMError, match=f"log.csv.*{message}"):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    assert_same(read(table(WALK).assign(time=range(90)), rate=30), WALK)
    assert_same(read(scaled(1 / 0.0254), length_unit="in"), WALK)
    assert read(table(WALK).assign(time=range(90)), time_unit="ms").time[-1] == pytest.approx(0.089)


def test_wrists_under_unknown_names_are_not_dropped_in_silence(read):
    with pytest.warns(UserWarning, match="found no left position.*did not read a_x"):
        read(spelled(("left", "a"))(table(WALK)))


def test_a_map_names_some_columns_and_the_rest_are_found(read, tmp_path):
    left = {"position": ["A x", "A y", "A z"], "quaternion": [12, 13, 14, 15]}
    text = json.dumps({"time": "Clock", "left": left}, indent="\t")
    (tmp_path / "map.json").write_text(text)
    assert_same(
        read(spelled(("left", "a"), ("time", "clock"))(table(WALK)), columns=tmp_path / "map.json"), WALK
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"haed": {}}, "key 'haed'"),
        ({"head": [1, 2, 3]}, "head must hold keys"),
        ({"head": {"position": [2, 3]}}, "must list 3"),
        ({"head": {"position": [0, 1, 2]}}, "counted from 1"),
        ({"head": {"position": [2, 2, 3]}}, "used twice"),
        ({"head": {"position": [2, 3, 99]}}, "no column 99"),
        ({"head": {"position": [2, 3, 4], "euler": [5, 6, 7]}}, "euler_order"),
        ({"length_unit": "yards"}, "--length-unit"),
    ],
)
def test_bad_maps_are_explained(read, columns, message):
    with pytest.raises(KineLMError, match=message):
        read(table(WALK), columns=columns)
