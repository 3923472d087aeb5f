import pytest
from conftest import BRIEF
from PIL import Image

import artic3d


def test_photos_in_a_transparent_margin_are_seen_as_they_are_without_it(brief_run, photos, tmp_path):
    for path in sorted(photos.iterdir()):
        screenshot = Image.new("RGBA", (1400, 800))
        screenshot.paste(Image.open(path), (700, 100))
        screenshot.save(path.with_suffix(".png"))
        path.unlink()
    framed, plain = artic3d.fit(photos, tmp_path / "run", settings=BRIEF).observations, brief_run.observations
    for ours, theirs in zip(framed.crops, plain.crops, strict=True):
        assert (ours.left - 700, ours.top - 100, ours.side) == pytest.approx((theirs.left, theirs.top, theirs.side))
    assert (framed.masks & plain.masks).sum() > 0.99 * (framed.masks | plain.masks).sum()
    assert (framed.known == plain.known).float().mean() > 0.99 and framed.votes().equal(plain.votes())
