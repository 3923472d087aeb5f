import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from samples import PICTURE, SEEDED, tagged

from artic3d import Artic3dError
from artic3d.data import images
from artic3d.data.images import read_rgb, upright_size
from artic3d.data.masks import given_mask
from artic3d.data.photos import Photo
from artic3d.inputs.folders import find_photos

y, x = np.mgrid[:60, :90]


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


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    Image.merge("RGB", PICTURE.split()[::-1]).save(tmp_path / "a.png", icc_profile=swapped)
    PICTURE.save(tmp_path / "b.png", icc_profile=b"nonsense")
    assert (
        difference(read_rgb(tmp_path / "a.png"), PICTURE) < 1 and difference(read_rgb(tmp_path / "b.png"), PICTURE) == 0
    )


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
