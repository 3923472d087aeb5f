import io
import os
import shutil
import struct
import subprocess
import sys
import unicodedata
import zlib

from samples import PICTURE

from artic3d.inputs.ensemble import load_ensemble
from artic3d.inputs.folders import find_photos


def test_long_names_give_ids_that_can_name_files(tmp_path):
    for name in ("夏" * 40 + ".png", "夏" * 40 + ".bmp", "x" * 251 + ".png"):
        PICTURE.save(tmp_path / name)
    for photo in find_photos(tmp_path):
        (tmp_path / f"{photo.id}.safetensors").touch(exist_ok=False)
    assert len(list(tmp_path.glob("*.safetensors"))) == 3


def test_a_list_picks_photos_by_path_name_or_id(tmp_path):
    names = ["a.jpg", "a.jpg.webp", "a.png", "b/01.jpg", "c/01.jpg", "c/Shot 10.15.30.png"]
    for n, name in enumerate(names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        PICTURE.rotate(n).save(tmp_path / name)
    assert len({photo.id for photo in find_photos(tmp_path)}) == len(names)
    (tmp_path / "list.txt").write_bytes("B\\01.jpg\r\n\r\nShot 10.15.30\r\na.png\r\n".encode("utf-8-sig"))
    (tmp_path / "e.yaml").write_text("photos: .\nonly: list.txt")
    assert [photo.name for photo in load_ensemble(tmp_path / "e.yaml").photos] == [names[n] for n in (2, 3, 5)]


def test_a_copy_is_kept_only_with_a_hint_of_its_own(photos, tmp_path):
    for name in ("00 twin.jpg", "00 copy.jpg"):
        shutil.copy(photos / "00.jpg", photos / name)
    (tmp_path / "e.yaml").write_text("photos: photos\ncorrections: {00 twin: {box: [1, 2, 30, 40]}}")
    ensemble = load_ensemble(tmp_path / "e.yaml")
    assert ensemble.copies == {"00 copy.jpg": "00.jpg"} and len(ensemble.photos) == 5


def test_names_match_in_any_case_and_either_form_of_accents(photos, tmp_path):
    (photos / "00.jpg").rename(photos / unicodedata.normalize("NFD", "Zèbre.JPG"))
    (photos / "01.jpg").rename(photos / os.fsdecode(b"caf\xe9.jpg"))
    text = "Photos: photos\r\n\r\ncorrections:\r\n  zèbre.jpg: {Facing: Left}\r\n"
    (tmp_path / "e.yaml").write_bytes(text.encode("utf-8-sig"))
    found = load_ensemble(tmp_path / "e.yaml")
    assert [found.corrections[photo.id].facing for photo in found.photos] == [None, None, "left", None]
    assert found.photos[3].id == "caf\ufffd"


def test_the_limits_are_checked_before_torch_is_imported(tmp_path):
    (tmp_path / "many").mkdir()
    for n in range(2001):
        (tmp_path / "many" / f"{n}.jpg").touch()
    assert len(find_photos(tmp_path / "many")) == 2001  # `eval` may look into a whole data set
    (tmp_path / "huge").mkdir()
    PICTURE.save(buffer := io.BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">II", 15000, 15000) + buffer.getvalue()[24:29]
    forged = buffer.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + buffer.getvalue()[33:]
    (tmp_path / "huge" / "a.png").write_bytes(forged)
    code = "import sys, artic3d\ntry: artic3d.fit(sys.argv[1])\n"
    code += "except artic3d.Artic3dError as error: print(error, 'torch' in sys.modules)"
    for folder, cause in (("many", "the limit is 2,000"), ("huge", "210 megapixels")):
        done = subprocess.run([sys.executable, "-c", code, folder], text=True, cwd=tmp_path, capture_output=True)
        assert cause in done.stdout and done.stdout.split()[-1] == "False" and not done.stderr
