"""Runs as a failing disk or a broken copy leaves them."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import BRIEF

import artic3d
from artic3d import Artic3dError
from artic3d.runtime.files import file_digest
from artic3d.store.damage import Changes
from artic3d.store.draft import Draft
from artic3d.store.manifest import Damaged, read_manifest

FORMAT_1 = Path(__file__).parents[1] / "runs" / "format-1"
READS = {
    "animals.safetensors": lambda run: run.animals,
    "model.safetensors": lambda run: run.fit(),
    "observations.safetensors": lambda run: run.observations,
    "observations/01.safetensors": lambda run: run.observations,
    "observations.json": lambda run: run.observations,
    "textures/01.jpg": lambda run: run.texture(1),
    "confidence/01.png": lambda run: run.texture(1),
    "crops/01.jpg": lambda run: run.photo(1),
}


def zeroed(path):
    content = bytearray(path.read_bytes())
    start = len(content) // 3
    content[start : start + 4096] = bytes(len(content[start : start + 4096]))
    path.write_bytes(content)


def flipped(path, place=None, bit=1):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if place is None else place] ^= bit
    path.write_bytes(content)


def truncated(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


HARMS = [zeroed, flipped, truncated, Path.unlink]


@pytest.fixture
def copy(brief_run, tmp_path):
    folder = shutil.copytree(brief_run.folder, tmp_path / "run")
    (folder / "notes.txt").write_text("mine")
    return folder


def assert_rebuilt(folder, photos, original):
    run = artic3d.fit(photos, folder, name="giraffe", settings=BRIEF)
    assert run.manifest.files == original.manifest.files and not Changes.of(folder, run.manifest)
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize(
    ("old", "name"), [(False, name) for name in READS] + [(True, name) for name in READS if (FORMAT_1 / name).exists()]
)
def test_a_read_of_a_damaged_file_names_it(old, name, harm, brief_run, tmp_path):
    folder = shutil.copytree(FORMAT_1 if old else brief_run.folder, tmp_path / "run")
    harm(folder / name)
    with pytest.raises(Artic3dError, match=rf"{re.escape(str(folder / name))} is (damaged|missing).*artic3d fit"):
        READS[name](artic3d.open_run(folder))


@pytest.mark.parametrize(
    ("name", "format"),
    [("animals.safetensors", format) for format in ("glb", "obj", "npz")] + [("textures/01.jpg", "obj")],
)
def test_damage_stops_an_export(name, format, copy, tmp_path):
    zeroed(copy / name)
    with pytest.raises(Artic3dError, match=name):
        artic3d.export(copy, tmp_path / "out", format, photos=["01"])
    assert not list(tmp_path.glob("out/**/*.*"))


def test_a_damaged_glb_is_exported_from_the_animal_unless_its_texture_is_damaged_too(brief_run, copy, tmp_path):
    zeroed(copy / "glb/01.glb")
    whole, mended = (artic3d.export(run, tmp_path / n, photos=["01"])[0] for n, run in zip("ab", (brief_run, copy)))
    assert whole.read_bytes() == mended.read_bytes()
    zeroed(copy / "textures/01.jpg")
    with pytest.raises(Artic3dError, match=r"01\.jpg is damaged"):
        artic3d.export(copy, tmp_path / "c", photos=["01"])


@pytest.mark.parametrize("harm", [zeroed, flipped, truncated])
def test_damage_to_any_file_is_told_from_an_edit(harm, brief_run, copy):
    texts = {"skeleton.json", "report.html"} if harm is flipped else set()  # one letter may be changed by hand
    names = [name for name in brief_run.manifest.files if (copy / name).stat().st_size and name not in texts]
    for name in names:
        harm(copy / name)
    assert Changes.of(copy, brief_run.manifest) == Changes([], names, [])


@pytest.mark.parametrize("harm", [zeroed, truncated])
def test_so_is_that_of_a_run_of_format_1(harm, tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "run")
    manifest = artic3d.open_run(folder).manifest
    names = [name for name in manifest.files if (folder / name).exists()]
    for name in names:
        harm(folder / name)
    assert len(names) == 14 and Changes.of(folder, manifest).damaged == names


@pytest.mark.parametrize(
    "names", [["animals.safetensors", "glb/01.glb"], ["observations.safetensors"], ["textures/01.jpg"]], ids=" ".join
)
def test_the_same_fit_rebuilds_what_is_damaged_and_keeps_the_old_file(names, brief_run, copy, photos, caplog):
    for name in names:
        zeroed(copy / name)
    damaged, untouched = [file_digest(copy / name) for name in names], (copy / "stages/4-skin.jpg").stat()
    assert_rebuilt(copy, photos, brief_run)
    assert [file_digest(copy / "damaged" / "1" / name) for name in names] == damaged
    assert all(name in caplog.text for name in names)
    assert (copy / "stages/4-skin.jpg").stat().st_ino == untouched.st_ino


def test_a_change_to_one_animal_reads_its_files_and_only_those_others_whose_size_has_changed(copy):
    flipped(copy / "glb/01.glb"), flipped(copy / "glb/02.glb"), truncated(copy / "glb/03.glb")
    with Draft.of(copy) as draft:
        draft.inherit(["01"])
    assert sorted(path.name for path in copy.glob("damaged/1/glb/*")) == ["01.glb", "03.glb"]
    assert Changes.of(copy, draft.manifest) == Changes([], ["glb/02.glb"], [])


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_manifest_is_restored_from_its_spare(harm, brief_run, copy, photos):
    harm(copy / "run.json")
    with pytest.raises(Artic3dError, match=r"run\.json is (damaged|missing).*artic3d fit"):
        artic3d.open_run(copy)
    untouched = (copy / "glb/01.glb").stat()
    assert_rebuilt(copy, photos, brief_run)
    assert (copy / "glb/01.glb").stat().st_ino == untouched.st_ino


@pytest.mark.parametrize(("harm", "to_spare"), [(truncated, Path.unlink), (Path.unlink, flipped)])
def test_without_a_whole_spare_the_run_is_fitted_anew_and_its_files_are_kept(harm, to_spare, brief_run, copy, photos):
    harm(copy / "run.json")
    to_spare(copy / "stages/manifest.json")
    (copy / "skeleton.json").write_text("edited")
    assert_rebuilt(copy, photos, brief_run)
    assert (copy / "damaged/1/skeleton.json").read_text() == "edited"


def test_no_flipped_bit_of_a_manifest_changes_what_it_says(brief_run, copy):
    """Each bit of the fields that its own checksum depends on, and some of all the others."""
    path = copy / "run.json"
    content, said = path.read_bytes(), brief_run.manifest.fields() | {"seconds": None}
    spans = re.finditer(rb'"format": 6|\n "files": \{\s*"\w|"stages/manifest.json"', content)
    places = [place for span in spans for place in range(*span.span())]
    assert len(places) > 40
    for place in [*places, *np.random.default_rng(0).integers(len(content), size=60)]:
        for bit in range(8):
            path.write_bytes(content)
            flipped(path, place, 1 << bit)
            try:
                assert read_manifest(path).fields() | {"seconds": None} == said, content[place - 20 : place + 1]
            except Damaged as error:
                assert str(error).startswith(f"{path} is damaged") and "\n" not in str(error)


def test_a_damaged_run_of_format_1_is_rebuilt(photos, tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "run")
    manifest = json.loads((folder / "run.json").read_text())
    for photo in manifest["photos"]:  # as if these photos were its own
        photo["sha256"] = file_digest(photos / photo["file"])
    (folder / "run.json").write_text(json.dumps(manifest))
    zeroed(folder / "textures/01.jpg")
    run = artic3d.fit(photos, folder, name="giraffe", settings=BRIEF)
    assert not Changes.of(folder, run.manifest) and run.texture(1).colours.float().std() > 10
    assert (folder / "damaged/1/textures/01.jpg").exists() and (folder / "expected.npz").exists()


def test_adding_to_a_damaged_run_is_refused_by_the_files_name(copy, ensemble):
    zeroed(copy / "textures/01.jpg")
    with pytest.raises(Artic3dError, match=r"01\.jpg is damaged"):
        artic3d.add(copy, ensemble / "photos" / "04.jpg")
    assert artic3d.open_run(copy).ids == ["00", "01", "02", "03"]
