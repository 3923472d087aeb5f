import json
import shutil
from dataclasses import replace

import numpy as np
import torch
from browser import opened, until, until_drawn
from conftest import ODD_NAME, judge
from PIL import Image
from selenium.webdriver import ActionChains

from artic3d.fitting import bake
from artic3d.report.page import STAGES
from artic3d.store.draft import Draft
from artic3d.store.run import Run
from artic3d.workflows.publishing import publish


def test_the_report_works_from_disk_after_a_move(run, tmp_path):
    judge(shutil.which("chromedriver"), "chromedriver")
    moved = shutil.copytree(run.folder, tmp_path / "moved #here")
    with opened(moved / "report.html") as driver:
        assert driver.find_element("tag name", "h1").text == "<b>giraffe</b>"
        assert "broken.jpg cannot be read" in driver.find_element("id", "skipped").text
        driver.find_elements("class name", "card")[-1].click()
        until(
            driver, f"viewer.dataset.shown === '7' && viewer.originalGltfJson.nodes[0].name === {json.dumps(ODD_NAME)}"
        )
        assert (
            driver.find_element("id", "shown").text
            == driver.find_element("id", "download").get_attribute("download").replace(".glb", ".jpg")
            == f"{ODD_NAME}.jpg"
        )
        size = driver.execute_async_script("fetch(download.href).then(r => r.blob()).then(b => arguments[0](b.size))")
        assert size == (moved / "glb" / f"{ODD_NAME}.glb").stat().st_size

        driver.find_element("css selector", "#clips [value=photo]").click()
        until(driver, "viewer.animationName === 'photo'")
        before = until_drawn(driver, lambda view: (view[..., 0] > view[..., 2] + 30).mean() > 0.015)
        azimuth = driver.execute_script("viewer.jumpCameraToGoal(); return viewer.getCameraOrbit().theta")
        ActionChains(driver).drag_and_drop_by_offset(driver.find_element("tag name", "model-viewer"), 200, 0).perform()
        until(driver, f"Math.abs(viewer.getCameraOrbit().theta - {azimuth}) > 0.8")
        until_drawn(driver, lambda view: (np.abs(view - before).max(2) > 40).mean() > 0.01)

        assert not driver.find_elements("css selector", "img[src=x], h1 b")
        assert not [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]
        events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
        urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
        assert urls and not [url for url in urls if url.startswith("http")]


def test_every_stage_leaves_a_picture(run):
    assert all(np.array(Image.open(run.folder / name)).std() > 10 for name in STAGES)


def test_poor_fits_are_marked_with_the_reason(run, tmp_path):
    seen, costs = run.observations, torch.tensor([1.0, 3, 1, 1, 1, 1, 1, 1])
    masks = seen.masks.clone()
    masks[0] = masks[0].flip(1)
    with Draft.of(shutil.copytree(run.folder, tmp_path / "run")) as draft:
        draft.inherit()
        animals = bake.animals(run.fit(), replace(seen, masks=masks), costs, costs)
        for record, animal in zip(draft.manifest.photos, animals, strict=True):
            record.faults = animal.faults
        publish(draft, Run(draft.snapshot()), [])
        page = draft.finish().report.read_text("utf-8")
    assert (
        animals[0].faults and animals[1].faults and page.count("Poor fit:") == sum(bool(a.faults) for a in animals) < 5
    )
    assert "outline agrees with the mask by only" in page and "far worse" in page
