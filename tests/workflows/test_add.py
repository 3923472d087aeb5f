import json
import shutil

import torch
from conftest import BRIEF

import artic3d
from artic3d.report import pictures
from artic3d.store import run as store
from artic3d.store.snapshot import Snapshot
from artic3d.synthetic.ensemble import write_demo
from artic3d.workflows import animals, painting


def test_added_photos_fit_well_and_leave_the_rest_untouched(run, tmp_path):
    new, copy = write_demo(tmp_path / "new", 2, seed=5).parent / "photos", shutil.copytree(run.folder, tmp_path / "run")
    (copy / "glb/02.glb").unlink()
    after = artic3d.add(copy, [new / "00.jpg", new / "01.jpg", new / "00.jpg"])
    assert after.ids == [*run.ids, "00-2", "01-2"] and min(animal.iou for animal in after.animals[-2:]) > 0.8
    assert [float(animal.camera.rotation[0, 2].sign()) for animal in after.animals[-2:]] == [1, -1]
    for name in ("glb/03.glb", "textures/03.jpg", "skeleton.json"):
        assert (copy / name).read_bytes() == (run.folder / name).read_bytes()
    assert torch.equal(after.animals[3].in_photo(), run.animals[3].in_photo())
    assert (copy / "glb/01-2.glb").exists() and (copy / "glb/02.glb").exists()
    fit = after.fit()
    assert torch.allclose(
        fit.finished().pixels(99)[-1, :, :2],
        after.animals[-1].in_crop(99)[:, :2],
        atol=0.01,
    )
    assert artic3d.add(copy, new).ids == after.ids


def test_an_added_photo_of_another_species_is_doubted(run, tmp_path, caplog):
    new = write_demo(tmp_path / "new", 1, seed=0, animal="bird").parent / "photos" / "00.jpg"
    animal = artic3d.add(shutil.copytree(run.folder, tmp_path / "run"), new).animals[-1]
    assert animal.quality < 0.1 and "another species" in animal.faults[0]
    assert "another species" in caplog.records[-1].getMessage()


def test_a_large_ensembles_other_photos_are_fitted_to_the_model_of_some(ensemble, tmp_path, monkeypatch):
    monkeypatch.setattr(animals, "BATCH", 2)
    monkeypatch.setattr(store, "SAMPLE", 5)
    (spec := tmp_path / "herd.yaml").write_text(f"photos: {ensemble / 'photos'}\nonly: ['0[0-6]*']\nreference: '05'")
    settings = [*BRIEF, "fit.teachers=4", "detail.rounds=1", "fit.schedule.search.steps=20"]
    run = artic3d.fit(spec, tmp_path / "run", settings=settings)
    taught = json.loads((run.folder / "stages/3-shared.json").read_text())["names"]
    assert len(taught) == 4 and "05" in taught and run.ids == [f"0{n}" for n in range(7)] and len(run.sample) == 5
    ious = {animal.id: animal.iou for animal in run.animals}
    assert min(iou for id, iou in ious.items() if id not in taught) > min(ious[id] for id in taught) - 0.05
    for pixels, animal in zip(run.fit().finished().pixels(99), run.animals, strict=True):
        assert torch.allclose(pixels[:, :2], animal.in_crop(99)[:, :2], atol=0.02)

    read, original = [], Snapshot.read
    monkeypatch.setattr(Snapshot, "read", lambda self, name: read.append(name) or original(self, name))
    monkeypatch.setattr(pictures, "MOST_TILES", 2)
    monkeypatch.setattr(painting, "DONORS", (1, 1))
    monkeypatch.setattr(store, "SAMPLE", 2)
    assert artic3d.add(run.folder, ensemble / "photos" / "07.jpg").ids[-1] == "07"
    assert len({name for name in read if name.startswith("observations/")}) <= 5  # of 8: it reads only what it needs
