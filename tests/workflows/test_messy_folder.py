import os
import shutil

import torch
from conftest import BRIEF
from PIL import Image
from samples import tagged

import artic3d


def test_a_messy_folder_gives_the_clean_folders_animals_and_leaks_nothing(brief_run, photos, tmp_path):
    messy = tmp_path / "my photos"
    (messy / "été 夏").mkdir(parents=True)
    names = ["z é.PNG", "été 夏/a.bmp", "a.tiff", "m.jpg"]
    first, second, third, _ = (Image.open(photos / f"0{n}.jpg") for n in range(4))
    first.rotate(90, expand=True).save(messy / names[0], exif=tagged(6))
    second.save(messy / names[1])
    third.save(messy / names[2], exif=tagged(0))
    for copy in (names[3], "m copy.jpg", "été 夏/m.jpg"):
        shutil.copy(photos / "03.jpg", messy / copy)
    for litter in (".DS_Store", "._m.jpg", "Thumbs.db", "notes.txt", "empty.jpg"):
        (messy / litter).write_text("")
    (messy / "cut.jpg").write_bytes((photos / "00.jpg").read_bytes()[:3000])
    first.resize((20, 20)).save(messy / "tiny.png")
    shutil.copytree(brief_run.folder, messy / "old run")
    before = {path: path.read_bytes() for path in messy.rglob("*") if path.is_file()}

    run = artic3d.fit(messy, messy / "run", settings=BRIEF)
    assert run.ids == ["a.tiff", "m", "z é", "%C3%A9t%C3%A9%20%E5%A4%8F%2Fa.bmp"]
    for name, clean in zip(names, brief_run.animals):
        assert torch.equal(run.animals[run.index(name)].in_photo(), clean.in_photo())
    page = run.report.read_text("utf-8")
    assert all(
        text in page for text in ("cut.jpg", "tiny.png is only 20 x 20", "empty.jpg", "m copy.jpg is a copy of m.jpg")
    )
    assert all(path.read_bytes() == content for path, content in before.items())
    for path in (path for path in run.folder.rglob("*") if path.is_file()):
        assert not any(secret in path.read_bytes() for secret in (b"SecretCamera", b"Exif\0", os.fsencode(tmp_path)))
