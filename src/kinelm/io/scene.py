"""Room scans: PLY, OBJ and GLB through trimesh, and our own NPZ, which also holds features."""

import codecs
import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from kinelm.errors import KineLMError
from kinelm.files import staged
from kinelm.io.placement import UNITS, UP_AXES
from kinelm.records import Scene

#: Limits on a PLY, OBJ or GLB file, on an NPZ once unpacked, and on the vertices of all meshes and clouds.
MAX_BYTES, MAX_NPZ_BYTES, MAX_VERTICES = 1 << 30, 8 << 30, 30_000_000
#: Points per square metre of mesh, and the fewest per file.
DENSITY, FEWEST_SAMPLES = 400, 20_000
_READABLE = "Scenes are read from PLY, OBJ and GLB (meshes or point clouds), and from KineLM's NPZ."
_ARRAYS = ("points", "colors", "features", "seen_at", "up")
_GREY = (160, 160, 160)
# A point is stray if its fifth neighbour is further than both 0.3 m and four times the usual distance.
_NEIGHBOURS, _STRAY_METRES, _STRAY_FACTOR = 5, 0.3, 4.0


def read_scene(
    path: str | Path,
    *,
    units: str | float = "m",
    up: str | None = None,
    max_points: int = 1_000_000,
    keep_strays: bool = False,
) -> Scene:
    """A scan as points in metres, in the file's own axes.

    Args:
        units: "m", "cm", "mm", "in", "ft", or metres per unit.
        up: The file's up axis, such as "y" or "-z", if it may differ from the recording's.
        max_points: Larger clouds are thinned at random, with a fixed seed.
        keep_strays: Keep isolated points. Those of an NPZ are always kept.
    """
    path, scale, direction = Path(path), _scale(units), _direction(up)
    kind = path.suffix.lower()[1:]
    if max_points < 1:
        raise KineLMError(f"max_points must be at least 1, not {max_points}.")
    if not path.is_file():
        raise KineLMError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}. {_READABLE}")
    if kind not in ("ply", "obj", "glb", "npz"):
        raise KineLMError(f"{path}: cannot read this kind of file. {_READABLE}")
    arrays = _read_npz(path) if kind == "npz" else _read_surfaces(path, kind, scale, max_points)
    arrays["points"] = arrays["points"].astype(np.float64) * scale
    scene = Scene(**arrays | ({} if direction is None else {"up": direction}), name=str(path))

    rows = np.flatnonzero((np.abs(scene.points) < 1e12).all(1))
    if not len(rows):
        raise KineLMError(f"{path}: holds no points with finite coordinates.")
    if len(rows) > max_points:
        rows = np.sort(np.random.default_rng(0).choice(rows, max_points, replace=False))
    if not keep_strays and kind != "npz":
        rows = rows[~_strays(scene.points[rows])]
    return scene if len(rows) == len(scene.points) else scene.select(rows)


def write_scene(path: str | Path, scene: Scene) -> None:
    """Write everything to an NPZ, or points and colours to a PLY."""
    path = Path(path)
    if path.suffix.lower() not in (".npz", ".ply"):
        raise KineLMError(f"{path}: scenes are written as .npz or, without features, as .ply.")
    with staged(path) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() == ".npz":
            np.savez(file, **{key: value for key in _ARRAYS if (value := getattr(scene, key)) is not None})
        else:
            import trimesh

            file.write(trimesh.PointCloud(scene.points, scene.colors).export(file_type="ply"))


def _scale(units: str | float) -> float:
    try:
        scale = UNITS.get(str(units).lower()) or float(units)
    except ValueError:
        scale = np.nan
    if not 0 < scale < np.inf:
        raise KineLMError(f"--scene-units is m, cm, mm, in, ft or metres per unit, not {units!r}.")
    return scale


def _direction(up: str | None) -> np.ndarray | None:
    if up is None:
        return None
    if (name := up.lower().removeprefix("+")) not in UP_AXES:
        raise KineLMError(f"--scene-up is one of {', '.join(UP_AXES)}, not {up!r}.")
    return UP_AXES[name][2]


def _read_npz(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_NPZ_BYTES:
                raise ValueError(f"it unpacks to over {MAX_NPZ_BYTES >> 30} GiB")
        with np.load(path) as file:
            arrays = {key: np.asarray(file[key]) for key in _ARRAYS if key in file}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise KineLMError(f"{path}: cannot be read as an NPZ ({error}).") from error
    if "points" not in arrays:
        raise KineLMError(f"{path}: has no array named points. Write scenes with write_scene.")
    rows, channels = arrays["points"].shape[:1], np.shape(arrays.get("features", 0))[-1:] or (1,)
    shapes = dict(zip(_ARRAYS, [(*rows, 3), (*rows, 3), (*rows, *channels), rows, (3,)], strict=True))
    for key, array in arrays.items():
        if array.shape != shapes[key] or array.dtype.kind not in "fiu":
            raise KineLMError(f"{path}: {key} must be numbers of shape {shapes[key]}, not {array.shape}.")
    if "colors" in arrays and arrays["colors"].dtype != np.uint8:
        raise KineLMError(f"{path}: colors must be uint8, from 0 to 255.")
    if "features" in arrays and not np.isfinite(arrays["features"]).all():
        raise KineLMError(f"{path}: features hold values that are not finite. Use zeros for unseen points.")
    if "up" in arrays and sorted(np.abs(arrays["up"])) != [0, 0, 1]:
        raise KineLMError(f"{path}: up must be an axis, such as (0, 1, 0).")
    return arrays


def _read_surfaces(path: Path, kind: str, scale: float, max_points: int) -> dict[str, Any]:
    import trimesh

    if path.stat().st_size > MAX_BYTES:
        raise KineLMError(f"{path}: is over {MAX_BYTES >> 30} GiB. Crop or decimate the scan.")
    content = io.BytesIO(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    try:
        resolver = trimesh.resolvers.FilePathResolver(path)
        loaded = trimesh.load_scene(content, file_type=kind, resolver=resolver, process=False)
        placed = [
            (loaded.geometry[name], pose) for pose, name in map(loaded.graph.get, loaded.graph.nodes_geometry)
        ]
        if sum(len(geometry.vertices) for geometry, _ in placed) > MAX_VERTICES:
            raise ValueError(f"it has over {MAX_VERTICES:,} vertices")
        parts = _points_and_colors(placed, scale, max_points)
    except Exception as error:  # trimesh's parsers raise whatever a damaged file runs them into.
        raise KineLMError(f"{path}: cannot be read as {kind.upper()} ({error}). Export it again.") from error
    if not parts:
        raise KineLMError(f"{path}: holds no mesh and no points.")
    arrays = {"points": np.concatenate([points for points, _ in parts])}
    if any(colors is not None for _, colors in parts):
        filled = [np.broadcast_to(_GREY if c is None else c[..., :3], p.shape) for p, c in parts]
        arrays["colors"] = np.concatenate(filled).astype(np.uint8)
    return arrays


def _points_and_colors(
    placed: list[tuple[Any, np.ndarray]], scale: float, max_points: int
) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Clouds as they are, and meshes sampled by area, from pairs of geometry and (4, 4) pose."""
    import trimesh

    parts, meshes = [], []
    for geometry, pose in placed:
        vertices = trimesh.transform_points(geometry.vertices, pose)
        if isinstance(geometry, trimesh.Trimesh) and len(geometry.faces):
            areas = np.nan_to_num(trimesh.triangles.area(vertices[geometry.faces]), posinf=0)
            meshes.append((geometry, vertices, areas))
        elif isinstance(geometry, trimesh.PointCloud) and len(vertices):
            parts.append((vertices, np.asarray(geometry.colors) if len(geometry.colors) else None))
    total, rng = sum(areas.sum() for _, _, areas in meshes), np.random.default_rng(0)
    count = min(max(total * scale**2 * DENSITY, FEWEST_SAMPLES), max_points)
    for mesh, vertices, areas in meshes:
        if areas.sum() > 0:
            faces = rng.choice(len(areas), int(np.ceil(count * areas.sum() / total)), p=areas / areas.sum())
            weights = rng.dirichlet(np.ones(3), len(faces))[..., None]
            parts.append(((vertices[mesh.faces[faces]] * weights).sum(1), _colors(mesh, faces, weights)))
    return parts


def _colors(mesh: Any, faces: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """Colours at barycentric `weights` (n, 3, 1) of `faces`, or one colour for all."""
    visual, corners = mesh.visual, mesh.faces[faces]
    if visual.kind == "vertex":
        return (visual.vertex_colors[corners] * weights).sum(1).round()
    if visual.kind == "face":
        return visual.face_colors[faces]
    if visual.kind == "texture":
        mapped = (
            None if visual.uv is None else visual.material.to_color((visual.uv[corners] * weights).sum(1))
        )
        return np.asarray(visual.material.main_color if mapped is None else mapped)
    return None


def _strays(points: np.ndarray) -> np.ndarray:
    """Which points are isolated. Only distances count, so the scene's place and heading do not matter."""
    from scipy.spatial import KDTree

    if len(points) <= _NEIGHBOURS:
        return np.zeros(len(points), bool)
    tree = KDTree(points, balanced_tree=False)
    distance = np.empty(len(points))
    # Asking in the tree's own order keeps its nodes in the cache.
    distance[tree.indices] = tree.query(points[tree.indices], [_NEIGHBOURS + 1])[0][:, 0]
    return distance > max(_STRAY_METRES, _STRAY_FACTOR * np.median(distance)) + 1e-4
