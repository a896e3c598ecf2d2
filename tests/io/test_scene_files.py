import codecs

import numpy as np
import pytest
import trimesh
from PIL import Image
from room_fixtures import grid
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.io import scene as scene_io
from kinelm.io.scene import read_scene, write_scene
from kinelm.records import Scene

FLOOR = grid((0, 2), (0, 2), 0)
SQUARE = "v 0 0 0\nv 2 0 0\nv 2 2 0\nv 0 2 0\nf 1 2 3 4\n"


@pytest.mark.parametrize("suffix", ["ply", "obj", "GLB"])
def test_meshes_are_sampled_by_area_with_their_colours(tmp_path, suffix):
    mesh, path = trimesh.creation.box((4, 2, 1)), tmp_path / f"box.{suffix}"
    mesh.visual.vertex_colors = (200, 30, 10, 255)
    mesh.export(path, file_type=suffix.lower())
    scene = read_scene(path)
    on_face = np.isclose(np.abs(scene.points), (2, 1, 0.5))
    assert on_face.any(1).all() and on_face.mean(0) == pytest.approx(np.array([2, 4, 8]) / 14, abs=0.015)
    assert (scene.colors == (200, 30, 10)).all()
    assert np.array_equal(scene.points, read_scene(path).points)


def test_glb_nodes_are_placed_and_textures_are_read(tmp_path):
    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[:, :32, 0] = pixels[:, 32:, 2] = 255
    corners = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
    visual = trimesh.visual.TextureVisuals(corners[:, :2], image=Image.fromarray(pixels))
    world = trimesh.Scene()
    mesh = trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]], visual=visual)
    world.add_geometry(mesh, transform=trimesh.transformations.translation_matrix((10, 0, 0)))
    world.export(tmp_path / "a.glb")
    scene = read_scene(tmp_path / "a.glb")
    for middle, color in ((10.25, (255, 0, 0)), (10.75, (0, 0, 255))):
        assert np.unique(scene.colors[np.abs(scene.points[:, 0] - middle) < 0.2], axis=0).tolist() == [
            [*color]
        ]


def test_text_files_read_the_same_however_they_were_saved(tmp_path):
    ply = trimesh.PointCloud(FLOOR).export(file_type="ply", encoding="ascii")
    for name, clean in (("a.obj", SQUARE.encode()), ("a.ply", ply)):
        results = []
        for content in (clean, codecs.BOM_UTF8 + clean, clean.replace(b"\n", b"\r\n"), clean + b"\n\n"):
            (tmp_path / name).write_bytes(content)
            results.append(read_scene(tmp_path / name).points)
        assert all(np.array_equal(results[0], points) for points in results)


@pytest.mark.parametrize("angle", [0, 0.7, 2])
def test_strays_go_wherever_the_scene_sits(tmp_path, angle):
    points = np.concatenate([FLOOR, [[1, 1, 1.5], [1, 1.02, 1.5], [900, 0, 0], [np.nan, 0, 0]]])
    points = points @ Rotation.from_euler("z", angle).as_matrix() + 30 * angle
    write_scene(tmp_path / "a.ply", Scene(points))
    assert np.allclose(read_scene(tmp_path / "a.ply").points, points[:-4], atol=1e-4)
    assert len(read_scene(tmp_path / "a.ply", keep_strays=True).points) == len(points) - 1


def test_npz_keeps_everything_and_options_apply(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "a.npz"
    colors, features = rng.integers(256, size=FLOOR.shape, dtype=np.uint8), rng.random((len(FLOOR), 4))
    scene = Scene(FLOOR, colors, features.astype(np.float16), np.arange(len(FLOOR)) + 1.7e9, up=np.eye(3)[1])
    write_scene(path, scene)
    for key in ("points", "colors", "features", "seen_at", "up"):
        assert np.array_equal(getattr(read_scene(path), key), getattr(scene, key))
    few = read_scene(path, units="CM", up="-Z", max_points=10)
    assert np.allclose(few.points, FLOOR[(few.seen_at - 1.7e9).astype(int)] / 100)
    assert len(few.points) == 10 and few.up.tolist() == [0, 0, -1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b"{}", "PLY, OBJ and GLB"),
        ("a.ply", b"", "cannot be read as PLY"),
        ("a.ply", trimesh.PointCloud(FLOOR).export(file_type="ply")[:-100], "cannot be read as PLY"),
        ("a.ply", trimesh.PointCloud(FLOOR).export(file_type="ply", encoding="ascii")[:9000], "PLY"),
        ("a.glb", b"not a scene at all, really", "cannot be read as GLB"),
        ("a.obj", b"# nothing\n", "no mesh and no points"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "cannot be read as OBJ"),
        ("a.npz", b"text", "cannot be read as an NPZ"),
        ("a.npz", {"xyz": FLOOR}, "no array named points"),
        ("a.npz", {"points": FLOOR, "features": np.ones((3, 2))}, "features must be"),
        ("a.npz", {"points": np.array([{}])}, "cannot be read as an NPZ"),
        ("a.npz", {"points": FLOOR * np.nan}, "no points with finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named(tmp_path, name, content, message):
    path = tmp_path / name
    np.savez(path, **content) if isinstance(content, dict) else path.write_bytes(content)
    with pytest.raises(KineLMError, match=f"{name}.*{message}"):
        read_scene(path)


def test_a_folder_is_called_a_folder(tmp_path):
    with pytest.raises(KineLMError, match=r"is a folder.*PLY"):
        read_scene(tmp_path)


def test_bad_options_and_limits(tmp_path, monkeypatch):
    (path := tmp_path / "a.obj").write_text(SQUARE)
    for options, message in (({"units": "yards"}, "--scene-units"), ({"up": "top"}, "--scene-up")):
        with pytest.raises(KineLMError, match=message):
            read_scene(path, **options)
    for limit, message in (("MAX_VERTICES", "over 3 vertices"), ("MAX_BYTES", "decimate")):
        monkeypatch.setattr(scene_io, limit, 3)
        with pytest.raises(KineLMError, match=message):
            read_scene(path)


def test_scans_from_the_wild_load(real_data):
    paths = [path for path in (real_data / "formats").glob("*/room-*") if path.suffix != ".json"]
    assert len(paths) == 4
    for path in paths:
        scene = read_scene(path, max_points=50_000)
        assert len(scene.points) > 15_000 and 2 < np.ptp(scene.points, axis=0).max() < 12
