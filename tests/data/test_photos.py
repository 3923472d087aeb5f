import io
import json
import os
import shutil
import struct
import subprocess
import sys
import unicodedata
import zlib

import numpy as np
import pytest
import torch
from conftest import BRIEF
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

import artic3d
from artic3d import Artic3dError
from artic3d.config import load_settings
from artic3d.data import images
from artic3d.data.images import read_rgb, upright_size
from artic3d.data.masks import given_mask
from artic3d.data.photos import Photo
from artic3d.inputs.annotations import read_annotations
from artic3d.inputs.ensemble import load_ensemble
from artic3d.inputs.folders import find_photos
from artic3d.model.skeleton import read_skeleton
from artic3d.synthetic.creature import Breed, skeleton_of

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
y, x = np.mgrid[:60, :90]
PICTURE = Image.fromarray(np.stack([2.5 * x, 4 * y, 255 - x - 2 * y], 2).astype(np.uint8))


def tagged(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    exif.get_ifd(0x8825)[2] = (48.0, 51.0, 30.0)
    exif[271] = "SecretCamera"
    return exif.tobytes()


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize("suffix", [".jpg", ".PNG", ".webp", ".heic", ".avif", ".TIF"])
@pytest.mark.parametrize("orientation", range(9))
def test_every_format_comes_upright(suffix, orientation, tmp_path):
    pixels = np.asarray(PICTURE)
    pixels = pixels[:: -1 if orientation in (3, 4, 7, 8) else 1]
    if orientation >= 5:  # the first stored row is a column of the picture
        pixels = np.asarray(PICTURE)[:: -1 if orientation in (7, 8) else 1, :: -1 if orientation in (6, 7) else 1]
        pixels = pixels.swapaxes(0, 1)
    elif orientation in (2, 3):
        pixels = pixels[:, ::-1]
    Image.fromarray(pixels).save(path := tmp_path / f"a{suffix}", exif=tagged(orientation))
    assert upright_size(path) == PICTURE.size and difference(read_rgb(path), PICTURE) < 3


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", ".jpg"), ("CMYK", ".jpg"), ("CMYK", ".tif"), ("P", ".png"), ("RGBA", ".png"), ("RGB", ".bmp")],
)
def test_colour_modes(mode, suffix, tmp_path):
    (image := PICTURE.convert(mode)).save(path := tmp_path / f"a{suffix}")
    assert difference(read_rgb(path), image.convert("RGB")) < 2 and given_mask(Photo("a", path, "a")) is None


@pytest.mark.parametrize(("kind", "white", "suffix"), [("u2", 65535, ".png"), ("u2", 65535, ".tif"), ("f4", 1, ".tif")])
def test_deep_greys(kind, white, suffix, tmp_path):
    grey = PICTURE.convert("L")
    Image.fromarray((np.asarray(grey) / 255 * white).astype(kind)).save(path := tmp_path / f"a{suffix}")
    assert difference(read_rgb(path), grey.convert("RGB")) < 0.1


@pytest.mark.parametrize("suffix", [".png", ".webp", ".avif", ".tif", ".heic"])
def test_a_cut_outs_alpha_is_its_mask(suffix, tmp_path):
    inside = ((x - 40) ** 2 + (y - 30) ** 2 < 400) & ((abs(x - 40) > 6) | (y < 34))  # on two legs
    Image.merge("RGBA", [*PICTURE.split(), Image.fromarray(inside).convert("L")]).save(path := tmp_path / f"a{suffix}")
    assert difference(given_mask(Photo("a", path, "a")), 255 * inside) < 1
    assert difference(np.asarray(read_rgb(path))[~inside], 128) < 2


def test_a_large_photo_is_decoded_once_and_again_when_it_changes(tmp_path, monkeypatch):
    decoded = []
    monkeypatch.setattr(images, "read_image", lambda path, read=images.read_image: decoded.append(path) or read(path))
    for count, picture in enumerate((PICTURE, PICTURE.rotate(180)), 1):
        picture.resize((4500, 3000)).save(path := tmp_path / "a.bmp")
        for shrink in (12, 4, 2):
            small = read_rgb(path, shrink)
            assert small.width >= 4500 / shrink and difference(small.resize(picture.size), picture) < 1.5
        assert len(decoded) == count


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


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    Image.merge("RGB", PICTURE.split()[::-1]).save(tmp_path / "a.png", icc_profile=swapped)
    PICTURE.save(tmp_path / "b.png", icc_profile=b"nonsense")
    assert (
        difference(read_rgb(tmp_path / "a.png"), PICTURE) < 1 and difference(read_rgb(tmp_path / "b.png"), PICTURE) == 0
    )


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


def test_names_match_in_any_case_and_either_form_of_accents(photos, tmp_path):
    (photos / "00.jpg").rename(photos / unicodedata.normalize("NFD", "Zèbre.JPG"))
    (photos / "01.jpg").rename(photos / os.fsdecode(b"caf\xe9.jpg"))
    text = "Photos: photos\r\n\r\ncorrections:\r\n  zèbre.jpg: {Facing: Left}\r\n"
    (tmp_path / "e.yaml").write_bytes(text.encode("utf-8-sig"))
    found = load_ensemble(tmp_path / "e.yaml").photos
    assert [photo.facing for photo in found] == [None, None, "left", None] and found[3].id == "caf\ufffd"


def test_settings_as_editors_save_them(tmp_path):
    (tmp_path / "s.yaml").write_bytes("Seed: 3\r\n\r\nFIT:\r\n  Rounds: 2\r\n".encode("utf-8-sig"))
    assert load_settings(tmp_path / "s.yaml") == load_settings(overrides=["seed=3", "fit.rounds=2"])
    for text, cause in [("seed: 1\nfit: {}\nseed: 2", "seed is given twice.*line 3"), ("fit: {round: 1}", "fit.round")]:
        (tmp_path / "s.yaml").write_text(text)
        with pytest.raises(Artic3dError, match=rf"s\.yaml.*{cause}"):
            load_settings(tmp_path / "s.yaml")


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


def damaged(content):
    edits = st.lists(st.tuples(st.integers(0, len(content) - 1), st.binary(max_size=3), st.integers(0, 9)), max_size=3)

    def edited(changes):
        result = content
        for place, new, length in changes:
            result = result[:place] + new + result[place + length :]
        return result

    return edits.map(edited)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "BMP"])
@SEEDED
@given(data=st.data())
def test_a_damaged_image_is_read_or_named(format, data, tmp_path_factory):
    PICTURE.resize((36, 34)).save(buffer := io.BytesIO(), format, exif=tagged(6))
    folder = tmp_path_factory.getbasetemp() / f"damaged-{format}"
    folder.mkdir(exist_ok=True)
    (folder / "a.jpg").write_bytes(data.draw(damaged(buffer.getvalue()[:2000])) + buffer.getvalue()[2000:])
    try:
        (photo,) = find_photos(folder)
        assert upright_size(photo.path) == read_rgb(photo.path).size
    except Artic3dError as error:
        assert "a.jpg" in str(error) and "\n" not in str(error)


def mutated(value):
    """The same document, with one value somewhere in it replaced."""
    junk = st.sampled_from([None, True, "", "x", -1, 0, 1e308, [], [[]], {}, {"a": 1}, [1, 2, 3]])
    if not isinstance(value, dict | list) or not value:
        return junk
    if isinstance(value, dict):
        inner = st.sampled_from(list(value)).flatmap(lambda k: mutated(value[k]).map(lambda v: value | {k: v}))
    else:
        places = st.integers(0, len(value) - 1)
        inner = places.flatmap(lambda n: mutated(value[n]).map(lambda v: [*value[:n], v, *value[n + 1 :]]))
    return st.integers(0, 5).flatmap(lambda n: junk if n == 5 else inner)


COCO = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 50, "height": 40}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 20], "keypoints": [5, 6, 2]}],
    "categories": [{"id": 1, "name": "dog", "keypoints": ["nose"]}],
}


def test_annotations_as_people_save_them(tmp_path):
    def written(name, text):
        (tmp_path / name).write_bytes(text.encode("utf-8-sig"))
        return read_annotations([tmp_path / name])

    point = '"[{{""x"": 1, ""y"": 2, ""keypointlabels"": [""{}""]}}]"'.format
    notes = written("a.csv", f"ID;kps\r\n1;{point('nose')}\r\n;\r\n2;{point('Nose ')}\r\n")
    assert [note.keypoints for note in notes.values()] == [{"nose": (1, 2)}] * 2
    (note,) = written("a.json", json.dumps(COCO).replace("50", '"50"').replace("40", "40.0")).values()
    assert repr(note.size) == "(50, 40)"
    with pytest.raises(Artic3dError, match=r"a\.json.*annotation 1: no image has the id 7"):
        written("a.json", json.dumps(COCO).replace('"image_id": 1', '"image_id": 7'))


READERS = {
    "annotations": (COCO, lambda path: read_annotations([path])),
    "skeleton": (json.loads(skeleton_of(Breed()).to_json()), read_skeleton),
    "settings": ({"seed": 1, "fit": {"schedule": {"own": {"rate": [1, 1], "weights": {"zoom": 1}}}}}, load_settings),
}


@pytest.mark.parametrize("kind", READERS)
@settings(SEEDED, max_examples=40)
@given(data=st.data())
def test_a_wrong_value_anywhere_is_read_or_refused_with_the_files_name(kind, data, tmp_path_factory):
    document, read = READERS[kind]
    (path := tmp_path_factory.getbasetemp() / "given.json").write_text(json.dumps(data.draw(mutated(document))))
    try:
        assert read(path)
    except Artic3dError as error:
        assert "given.json" in str(error) and "\n" not in str(error)


def test_offline_with_an_empty_cache_says_what_to_fetch(photos, tmp_path):
    cold = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = subprocess.run([sys.executable, "-m", "artic3d", "fit", photos], env=cold, cwd=tmp_path, capture_output=True)
    assert b"hf download facebook/dinov2-small --local-dir FOLDER` and pass features.model=FOLDER" in done.stderr
