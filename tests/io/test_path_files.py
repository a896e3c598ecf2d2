import numpy as np
import pytest
from path_models import write_tum

from kinelm import KineLMError
from kinelm.io.paths import read_paths
from kinelm.records.paths import Paths

ETH = "780\t1.0\t8.46\t3.59\n780\t2\t-1\t0.5\n790.0\t1.0\t9.57\t3.79\n"


def read(tmp_path, text, **options):
    (tmp_path / "path.txt").write_text(text, encoding="utf-8", newline="")
    return read_paths(tmp_path / "path.txt", **options)


@pytest.mark.parametrize(
    "text",
    [
        ETH,
        ETH.replace("\t", "   "),
        ETH.replace("\t", ",").replace("\n", ",\r\n"),
        ETH.replace("\t", ";").replace(".", ","),
        "\ufeffPeople at the door\n\n" + ETH.replace("\n", "\n\n"),
        "Time (s);Person;X;Y\n31,2;1;8,46;3,59\n31,2;2;-1;0,5\n31,6;1;9,57;3,79\n",
        "y_cm,x_cm,track_id,time_ms\n359,846,1,31200\n379,957,1,31600\n50,-100,2,31200\n",
    ],
)
def test_the_same_people_however_the_file_is_saved(tmp_path, text):
    paths = read(tmp_path, text)
    assert paths.walkers == ("1", "2") and paths.walker.tolist() == [0, 0, 1]
    np.testing.assert_allclose(paths.time, [31.2, 31.6, 31.2])
    np.testing.assert_allclose(paths.points, [[8.46, 3.59], [9.57, 3.79], [-1, 0.5]])


def test_tum_and_ros_odometry(tmp_path):
    expected = np.loadtxt(write_tum(tmp_path / "robot.tum"))
    paths = read_paths(tmp_path / "robot.tum")
    np.testing.assert_allclose(np.column_stack([paths.time, paths.points]), expected[:, :3], rtol=1e-14)
    header = "%time,field.pose.pose.orientation.x,field.pose.pose.position.x,field.pose.pose.position.y\n"
    paths = read(tmp_path, header + "1000000000,0,1,2\n1100000000,0,3,4\n", time_unit="ns")
    assert paths.time.tolist() == [1, 1.1] and paths.points.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(("up", "ahead", "left"), [("y", "0,0,-2", "-2,0,-2"), ("-y", "0,0,2", "-2,0,2")])
def test_a_left_turn_stays_one_whatever_is_up(tmp_path, up, ahead, left):
    text = f"time,x,y,z\n0,0,0,0\n1,{ahead}\n2,{left}\n"
    (ax, ay), (bx, by) = np.diff(read(tmp_path, text, up=up).points, axis=0)
    assert ax * by - ay * bx > 0
    with pytest.raises(KineLMError, match="Say which axis points up"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ETH + "800 1 nan 4\n".replace(" ", "\t"), "line 4: x is not a finite number"),
        (ETH + "800 1 4 inf\n".replace(" ", "\t"), "line 4, column y: 'inf' is not a finite"),
        (ETH + "700\t1\t0\t0\n", "line 4: time does not advance"),
        ("time,x,y\n0,1,1\n0,2,2\n1,1,1\n1,2,2\n", "column `id`"),
        ("0.1 0.2 0.3 0.4\n0.2 0.2 0.3 0.4\n", "Add a header"),
        ("0.1 0.2 0.3\n0.2 0.2 0.3\n", "neither ETH/UCY"),
        ("1 2 3 4 5 6 7 8\n", "quaternion has length"),
        ("x,y\n1,2\n", "needs a column `time`"),
        ("frame,x,y\n1,1,2\n2,1,2\n", "--rate"),
        ("t,x,y\n100,1,2\n200,1,2\n", "--time-unit"),
        ("", "is empty"),
        (ETH.replace("780", "n/a", 1), "line 1: frame is not a finite number"),
        ("frame,id,lat,lon\n10,1,47.3,8.5\n", "needs the columns x and y"),
    ],
)
def test_bad_files_name_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(KineLMError, match=message) as error:
        read(tmp_path, text)
    assert "path.txt" in str(error.value)


def test_arrays_are_checked_too():
    with pytest.raises(KineLMError, match="sample 1 is not finite"):
        Paths.of([0, 1], [[0, 0], [np.inf, 0]])
    with pytest.raises(KineLMError, match="does not advance at sample 1"):
        Paths.of([1, 1], [[0, 0], [0, 0]])


def test_recorded_odometry(real_data):
    for path in (real_data / "formats" / "open").glob("tum-*.txt"):
        np.testing.assert_allclose(read_paths(path, up="z").points, np.loadtxt(path)[:, 1:3])
