import json
import shutil
from dataclasses import replace

import pytest
import torch
from conftest import BRIEF, SHARP, real_set
from PIL import Image

import artic3d
from artic3d.config import load_settings
from artic3d.fitting.loop import optimise
from artic3d.fitting.review import reviewed
from artic3d.fitting.targets import Evidence, Targets
from artic3d.inputs.folders import find_photos
from artic3d.perception.observe import observe

CPU = torch.device("cpu")


@pytest.mark.parametrize("words", [[], SHARP], ids=["fast", "sharp"])
def test_a_cover_is_unknown_and_what_it_cuts_off_is_kept(words, run, dozen, ensemble, tmp_path):
    blue, heights = (30, 60, 220), {}
    for n, note in enumerate(json.loads((ensemble / "truth.json").read_text())["annotations"]):
        left, top, width, heights[str(n)] = note["bbox"]
        image, height = Image.open(ensemble / "photos" / f"0{n}.jpg"), heights[str(n)]
        corners = left + 0.15 * width, top + 0.42 * height, left + 0.65 * width, top + 0.72 * height
        image.paste(blue, tuple(map(int, corners)))
        image.save(tmp_path / f"{n}.png")
    learned = (run.observations if words else dozen[1]).learned
    seen, _ = observe(find_photos(tmp_path), load_settings("fast", words).perception, learned)
    covers = (seen.images.int() - torch.tensor(blue)).abs().sum(3) < 10
    unknown = [known[cover].float().mean() < 0.2 for known, cover in zip(seen.known, covers)]
    assert sum(unknown) >= 7 and sum(crop.side > heights[id] for id, crop in zip(seen.ids, seen.crops)) >= 7


def test_the_fit_gives_back_a_cover_that_hides_nothing(run):
    seen, known = run.observations, run.observations.known.clone()
    row, column = seen.masks[0].nonzero().median(0).values
    known[0, row - 15 : row + 15, column - 15 : column + 15] = known[0, 12:30, 12:30] = False
    seen = replace(seen, known=known, masks=seen.masks & known)
    after = reviewed(Evidence(seen, CPU), run.fit()).seen.known
    assert seen.hiding(0)[20, 20] and after[0, 20, 20] and not after[0, row, column]


def test_a_strange_photo_is_fitted_but_leaves_the_shared_model_alone(run):
    settings, seen = load_settings("fast").fit, run.observations
    upside_down = {name: getattr(seen, name).clone() for name in ("masks", "features")}
    for values in upside_down.values():
        values[:2] = values[:2].flip(1)

    def bones(observations, strange):
        targets = Targets.of(replace(observations, strange=torch.arange(8) < 2 * strange), CPU)
        fit, _ = optimise(run.fit(), targets, replace(settings.phases.shared, steps=12))
        return fit.model.shape().ends, fit.poses.joints[0]

    odd = replace(seen, **upside_down)
    (clean, pose), (flagged, odd_pose) = bones(seen, True), bones(odd, True)
    assert (flagged - clean).norm() < 0.5 * (bones(odd, False)[0] - bones(seen, False)[0]).norm()
    assert (odd_pose - pose).norm() > 0.5


# The photos of horse-occluded, counted in the order of their names, with a rider and with none (model-labelled).
RIDDEN, RIDERLESS = (1, 2, 3, 5, 8, 10, 13, 14, 15, 16, 17, 18, 20, 21, 22), (4, 6, 7, 12)


@pytest.mark.slow
def test_riders_are_unknown():
    """With the `fast` preset's own features, the seed decides whether they are found at all."""
    settings = load_settings("fast", [*SHARP, "masks.size=160"]).perception
    seen, _ = observe(find_photos(real_set("horse-occluded") / "photos"), settings)
    seen = seen.only(sorted(seen.ids))
    above = [seen.hiding(n)[:80].sum() / seen.masks[n].sum() for n in range(len(seen))]
    assert sum(above[n] > 0.05 for n in RIDDEN) >= 13 and sum(above[n] > 0.05 for n in RIDERLESS) <= 1
    assert sum(share > 0.1 for share in above) >= 12


@pytest.mark.slow
def test_a_crow_among_horses_is_flagged(tmp_path):
    photos = shutil.copytree(real_set("horse-occluded") / "photos", tmp_path / "photos")
    shutil.copy(sorted((real_set("crow") / "photos").iterdir())[0], photos / "crow.jpg")
    Image.new("RGB", (300, 200), "skyblue").save(photos / "sky.png")
    seeing = ["features.search_patches=240", "features.grid=28", "masks.size=160"]
    run = artic3d.fit(photos, tmp_path / "run", settings=[*BRIEF, *seeing])
    assert "no animal was found in sky.png" in run.skipped["sky"]
    assert [animal.id for animal in run.animals if "another species" in "".join(animal.faults)] == ["crow"]
