import shutil

import torch

import artic3d
from artic3d.synthetic.ensemble import write_demo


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
