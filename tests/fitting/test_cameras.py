"""What is known of a camera before the fit: the lens that a file names, and the angles that the probe read."""

import math

import pytest
import torch
from known_animals import fitted, phase_of, photographed, seen_of, standing
from PIL import ExifTags, Image

from artic3d.data.images import focal_length
from artic3d.data.photos import Photo
from artic3d.fitting.anatomy import AnatomyTargets
from artic3d.fitting.cameras import LEVEL, LikelyCameras
from artic3d.fitting.search import framed
from artic3d.fitting.targets import Evidence


def saved(path, size, orientation=1, **tags):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    Image.new("RGB", size).save(path, exif=exif)
    return path


TAKEN = {"ExifImageWidth": 3600, "ExifImageHeight": 2400}


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("size", "orientation", "tags"), [((360, 240), 1, {}), ((360, 240), 6, TAKEN), ((240, 360), 1, TAKEN)]
)
def test_a_lens_is_read_in_pixels_though_the_photo_was_shrunk_or_turned(tmp_path, suffix, size, orientation, tags):
    path = saved(tmp_path / f"a.{suffix}", size, orientation, FocalLengthIn35mmFilm=28, **tags)
    assert focal_length(path) == pytest.approx(280)


@pytest.mark.parametrize(
    "tags", [{}, {"FocalLengthIn35mmFilm": 0}, {"FocalLengthIn35mmFilm": "wide"}, {"FocalLengthIn35mmFilm": 28} | TAKEN]
)
def test_an_unknown_lens_and_that_of_a_cropped_photo_are_not_used(tmp_path, tags):
    assert focal_length(saved(tmp_path / "a.jpg", (200, 240), **tags)) is None


def test_a_short_lens_brings_the_camera_near_and_other_photos_keep_the_usual_one(tmp_path):
    true, _ = photographed(standing((0.8, -0.8)))
    photos = [
        Photo(f"{n:02d}", saved(tmp_path / f"{n}.jpg", (128, 128), **tags), f"{n}.jpg")
        for n, tags in enumerate([{"FocalLengthIn35mmFilm": 35}, {}])
    ]
    targets = Evidence.of(photos, seen_of(true), torch.device("cpu")).targets
    started = framed(true.model, targets, true.poses.photo, true.poses.angles[:, 0])
    drawn = fitted(true, targets, phase_of(["camera"], ["camera"], 80)).poses
    for poses in (started, drawn):
        focals = 64 * poses.zoom.exp() / poses.perspective
        assert focals[0] == pytest.approx(35 * math.hypot(128, 128) / math.hypot(36, 24), rel=0.03)
        assert poses.lens[0] > 0.5 and poses.lens[1] == 0


def test_read_elevations_are_believed_only_if_they_spread_more_than_the_probe_errs():
    def believed(offset):
        angles = torch.tensor([[1.5, LEVEL[0] + sign * offset, 0] for sign in (1, -1)])
        anatomy = AnatomyTargets(None, None, angles, None, None)
        return (LikelyCameras.of(anatomy, None, torch.arange(2)).tilts[0, 0] - LEVEL[0]) / offset

    assert believed(0.1) < 0.2 and believed(0.9) > 0.9
