import io
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
import safetensors.torch
import torch
from conftest import BRIEF

import artic3d
from artic3d import Artic3dError
from artic3d.store.species import parse_species, read_species
from artic3d.synthetic.ensemble import write_demo

RUNS = Path(__file__).parents[1] / "runs"
QUICK = [*(word for word in BRIEF if not word.startswith(("features.", "masks."))), "fit.schedule.newcomer.steps=3"]


@pytest.fixture(scope="module")
def stored():
    return (RUNS / "format-5" / "stored.species").read_bytes()


def repacked(content, name, change):
    with ZipFile(io.BytesIO(content)) as old, ZipFile(buffer := io.BytesIO(), "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return buffer.getvalue()


def test_one_photo_and_a_species_give_an_ordinary_run(run, tmp_path):
    (file,) = artic3d.export(run, tmp_path, "species")
    assert file.stat().st_size < 10**7 and artic3d.export(run, tmp_path, "species") == [file]
    with ZipFile(file) as archive:
        assert archive.namelist() == ["species.json", "species.safetensors", "coat.jpg"]
    photo = write_demo(tmp_path / "new", 1, seed=5).parent / "photos" / "00.jpg"
    one = artic3d.fit(photo, tmp_path / "one", species=file, config="fast")
    assert one.ids == ["00"] and one.animals[0].iou > 0.8 and one.animals[0].camera.rotation[0, 2] > 0.5
    assert sorted(path.name for path in one.folder.rglob("*.glb")) == ["00.glb", next(run.folder.glob("*.glb")).name]
    assert torch.equal(one.species.vertices, run.species.vertices) and not one.verdict.doubtful
    assert one.texture(0).colours.float().std() > 10 and len(artic3d.export(one, tmp_path / "models")) == 2
    assert len(read_species(artic3d.export(one, tmp_path / "again", "species")[0]).fit.poses) > 1

    fish = write_demo(tmp_path / "fish", 1, seed=0, animal="fish").parent / "photos"
    with pytest.raises(Artic3dError, match=r"another body plan \(quadruped\) than the photos show \(fish\)"):
        artic3d.fit(fish, tmp_path / "other", species=file)


def test_a_run_of_the_first_format_exports_a_species_that_an_individual_reshapes(photos, tmp_path):
    (file,) = artic3d.export(RUNS / "format-1", tmp_path, "species")
    run = artic3d.fit(photos, tmp_path / "run", species=file, individual=True, settings=QUICK)
    first, *others = run.animals
    assert len(others) == 3 and all(torch.equal(other.rig.vertices, first.rig.vertices) for other in others)
    assert not torch.equal(first.rig.vertices, artic3d.open_run(RUNS / "format-1").species.vertices)
    assert len({run.jpeg(n) for n in range(4)}) == 1 and not torch.equal(first.rotations, others[0].rotations)


def test_one_photo_alone_is_fitted_and_doubted(ensemble, tmp_path):
    photo = shutil.copy(ensemble / "photos" / "00.jpg", tmp_path)
    run = artic3d.fit(photo, tmp_path / "run", settings=[*BRIEF, "features.search_patches=480", "features.grid=28"])
    assert len(run.skeleton.legs) == 4 and "one or two photos" in str(run.verdict)


def test_a_stored_species_opens_and_a_damaged_one_is_refused(stored):
    assert len(parse_species(stored, Path("a.species")).fit.model.skeleton.legs) == 4

    def out_of_range(content):
        tensors = safetensors.torch.load(content)
        return safetensors.torch.save(tensors | {"fit.surface.faces": tensors["fit.surface.faces"] + 1})

    flipped = stored[:9000] + bytes([stored[9000] ^ 1]) + stored[9001:]
    for content in (b"", stored[:-900], flipped, repacked(stored, "species.safetensors", out_of_range)):
        with pytest.raises(Artic3dError, match=r"a\.species is damaged"):
            parse_species(content, Path("a.species"))
    newer = repacked(stored, "species.json", lambda text: text.replace(b'"format":1', b'"format":9'))
    with pytest.raises(Artic3dError, match="species format 9"):
        parse_species(newer, Path("a.species"))
