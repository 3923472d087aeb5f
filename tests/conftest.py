import csv
import os
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock

import artic3d
from artic3d.config import load_settings
from artic3d.runtime.files import file_digest
from artic3d.synthetic.creature import Breed, build
from artic3d.synthetic.ensemble import write_demo

os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # with a GPU, a named fit would fetch Stable Diffusion

SHARED = Path(__file__).parents[2] / "shared" / "data"
ODD_NAME = '<img src=x onerror=alert(1)> "it\'s" #1 é'
BRIEF = [
    *(f"fit.schedule.{phase}.steps=3" for phase in ("glance", "search", "audition", "trial", "shared", "skin", "own")),
    "fit.schedule.newcomer.steps=8",
    "fit.rounds=1",
    "detail.rounds=0",
    "skeleton.candidates=1",
    "features.search_patches=100",
    "features.grid=16",
    "masks.size=128",
    "surface.triangles=3000",
    "texture.size=128",
]
# With the `fast` preset's own features, rounding decides whether the masks of 8 photos take in some sky.
SHARP = ["features.search_patches=480", "features.grid=38"]


# These tests are slow, and so is any that is marked by hand. `pytest -m "not slow"` runs the rest.
SLOW_FIXTURES = {"ensemble", "run", "brief_run", "dozen", "known_fit"}
SLOW_NAMES = {"test_team.py", "test_install.py", "test_import.py", "test_the_demo_command", "test_manual.py"}


def pytest_xdist_setupnodes():
    """Each worker has a core. More threads only get in the way, and idle ones would take the other's."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    for library in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: it renders the demo, runs DINO or a whole fit, or starts processes")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames) or SLOW_NAMES & {item.path.name, item.name}:
            item.add_marker(pytest.mark.slow)


def judge(present, name):
    """Outside tools are optional on a laptop, and required in CI."""
    if not present:
        (pytest.fail if os.environ.get("ARTIC3D_ALL_JUDGES") else pytest.skip)(f"{name} is not installed")


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def digests(folder):
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in folder.rglob("*") if path.is_file()}


def real_set(name):
    if not (SHARED / name).is_dir():
        pytest.skip("the real ensembles are not here")
    return SHARED / name


def made_once(name, make, tmp_path_factory):
    """A worker's own copy of a folder, which the first worker that needs it fills for all."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"shared-{name}"
    with FileLock(f"{shared}.lock"):
        if not shared.exists():
            make(unfinished := tmp_path_factory.mktemp(name) / name)
            unfinished.rename(shared)
    return shutil.copytree(shared, tmp_path_factory.mktemp(name), dirs_exist_ok=True)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def giraffe():
    return build(Breed(), 5000)


@pytest.fixture(scope="session")
def ensemble(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("giraffe"), 8, seed=0).parent


@pytest.fixture(scope="session")
def run(ensemble, tmp_path_factory):
    """A whole fit with the real DINO, from a folder that also holds a broken photo and an awkward name."""

    def fit(folder):
        photos = shutil.copytree(ensemble / "photos", tmp_path_factory.mktemp("input") / "photos")
        (photos / "07.jpg").rename(photos / f"{ODD_NAME}.jpg")
        (photos / "broken.jpg").write_bytes((photos / "00.jpg").read_bytes()[:3000])
        artic3d.fit(photos, folder, name="<b>giraffe</b>", config="fast", settings=[*SHARP, "skeleton.candidates=2"])

    return artic3d.open_run(made_once("run", fit, tmp_path_factory))


@pytest.fixture(scope="session")
def trained_prior(tmp_path_factory):
    from pipelines import save, trained_parts

    torch.manual_seed(0)
    return made_once("prior", lambda folder: save(trained_parts(), folder), tmp_path_factory)


@pytest.fixture(scope="session")
def dozen(tmp_path_factory):
    """A demo of enough photos for the `fast` preset's own features, and its observations."""
    from artic3d.inputs.folders import find_photos
    from artic3d.perception.observe import observe

    folder = write_demo(tmp_path_factory.mktemp("dozen"), 12, seed=0).parent
    return folder, observe(find_photos(folder / "photos"), load_settings("fast").perception)[0]


@pytest.fixture(scope="session")
def known_fit(giraffe):
    """True animals, and those fitted to them from true masks, features and bones. Unlike `run`, it is not chaotic."""
    from known_animals import reconstructed, walking

    animals, seen = walking(giraffe)
    return animals, reconstructed(seen, giraffe.skeleton)


def four_photos(ensemble, folder):
    folder.mkdir()
    for name in ("00", "01", "02", "03"):
        shutil.copy(ensemble / "photos" / f"{name}.jpg", folder)
    return folder


@pytest.fixture
def photos(ensemble, tmp_path):
    return four_photos(ensemble, tmp_path / "photos")


@pytest.fixture(scope="session")
def brief_run(ensemble, tmp_path_factory):
    folder = tmp_path_factory.mktemp("brief")
    return artic3d.fit(four_photos(ensemble, folder / "photos"), folder / "run", name="giraffe", settings=BRIEF)
