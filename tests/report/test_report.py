import json
import shlex
import shutil

import numpy as np
import pytest
from browser import opened, until, until_drawn
from conftest import ODD_NAME, judge
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from artic3d.model.rig import Doubt
from artic3d.report.page import STAGES
from artic3d.store import layout
from artic3d.store.draft import Draft
from artic3d.store.run import Run
from artic3d.workflows.publishing import publish

PHONE = {"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": True}


@pytest.fixture(scope="module")
def moved(run, tmp_path_factory):
    return shutil.copytree(run.folder, tmp_path_factory.mktemp("report") / "moved #here's")


@pytest.fixture(scope="module")
def browser(moved):
    judge(shutil.which("chromedriver"), "chromedriver")
    with opened(moved / "report.html") as driver:
        yield driver


@pytest.fixture
def driver(browser, moved):
    """On the page as it first opens, at a desktop's size."""
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
    browser.get_log("browser")
    browser.get("about:blank")
    browser.get((moved / "report.html").as_uri())
    until(browser, "viewer.dataset.shown")
    return browser


def choose(driver, id):
    driver.find_element("css selector", f'[data-key="{layout.card_key(id)}"]').click()
    shows(driver, id)


def shows(driver, id):
    until(driver, f"viewer.dataset.shown === '{layout.card_key(id)}'")


def drawn(view):
    """The pixels of the viewer that show the giraffe."""
    return view[..., 0] > view[..., 2] + 12


def test_the_report_works_from_disk_after_a_move(driver, run, moved, tmp_path):
    assert driver.find_element("tag name", "h1").text == "<b>giraffe</b>"
    assert "broken.jpg cannot be read" in driver.find_element("id", "skipped").text
    choose(driver, ODD_NAME)
    until(driver, f"viewer.originalGltfJson.nodes[0].name === {json.dumps(ODD_NAME)}")
    assert (
        driver.find_element("id", "shown").text
        == driver.find_element("id", "download").get_attribute("download").replace(".glb", ".jpg")
        == f"{ODD_NAME}.jpg"
    )
    driver.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path / "saved")}
    )
    driver.find_element("id", "download").click()
    saved = WebDriverWait(driver, 20).until(lambda _: next(tmp_path.glob("saved/*.glb"), None))
    assert saved.read_bytes() == (moved / "glb" / f"{ODD_NAME}.glb").read_bytes()

    def as_in_the_photo(view):
        mask = np.array(Image.fromarray(run.observations.masks[-1].numpy()).resize(view.shape[1::-1]))
        return (drawn(view) & mask).sum() > 0.6 * (drawn(view) | mask).sum()

    before = until_drawn(driver, as_in_the_photo)
    assert driver.find_element("id", "photo").size["width"] > 400
    azimuth = driver.execute_script("return viewer.getCameraOrbit().theta")
    ActionChains(driver).drag_and_drop_by_offset(driver.find_element("tag name", "model-viewer"), 150, 0).perform()
    until(driver, f"Math.abs(viewer.getCameraOrbit().theta - {azimuth}) > 0.8")
    until_drawn(driver, lambda view: (np.abs(view - before).max(2) > 40).mean() > 0.01)

    driver.execute_script("document.querySelectorAll('details').forEach(details => details.open = true)")
    names = [caption.text for caption in driver.find_elements("css selector", ".sheet figcaption")]
    assert names.count(ODD_NAME) >= 3 and "from above" in names
    assert len(driver.find_elements("css selector", "#curves polyline")) == 12
    assert not driver.find_elements("css selector", "img[src=x], h1 b")
    assert not [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]
    events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert urls and not [url for url in urls if url.startswith("http")]


def test_choices_build_the_command_that_corrects_the_animal(driver, run, moved):
    choose(driver, ODD_NAME)
    animal, command = run.animals[-1], driver.find_element("id", "command")
    Select(driver.find_element("name", "facing")).select_by_visible_text("left")
    driver.find_element("css selector", "[name=swap_legs][value=hind]").click()
    driver.find_element("id", "show-fit").click()
    muzzle = driver.find_element("css selector", f'#joints [data-bone="{run.skeleton.muzzle}"]')
    ActionChains(driver).drag_and_drop_by_offset(muzzle, 0, 40).perform()
    *words, pin = shlex.split(command.text)
    assert words == ["artic3d", "correct", str(moved), ODD_NAME, "facing=left", "swap_legs=hind"]
    step = 40 * animal.crop.side / driver.find_element("id", "photo").size["width"]
    wanted = animal.camera.pixels(animal.joints())[run.skeleton.muzzle, :2].numpy() + np.array([0, step])
    assert np.allclose(list(map(float, pin.removeprefix("muzzle=").split(","))), wanted, atol=3)
    muzzle.send_keys(Keys.ARROW_UP)
    assert shlex.split(command.text)[-1] != pin

    driver.find_element("css selector", "[type=reset]").click()
    driver.find_element("name", "drawing").click()
    ActionChains(driver).drag_and_drop_by_offset(driver.find_element("id", "photo"), 100, 50).perform()
    scale = animal.crop.width / driver.find_element("id", "photo").size["width"]
    (box,) = shlex.split(command.text)[4:]
    assert np.allclose(list(map(float, box[4:].split(","))), [280, 280, 100 * scale, 50 * scale], atol=3)


def test_the_address_holds_what_is_shown_and_a_missing_model_is_said_to_be(driver, run, moved):
    driver.find_element("id", "worst").click()
    worst = min(run.animals, key=lambda animal: animal.quality).id
    until(driver, f"document.querySelector('.card').dataset.key === '{layout.card_key(worst)}'")
    choose(driver, ODD_NAME)
    assert driver.switch_to.active_element.get_attribute("data-key") == layout.card_key(ODD_NAME)
    driver.find_element("css selector", "#clips [value=turntable]").click()
    choose(driver, "01")
    driver.back()
    driver.refresh()
    shows(driver, ODD_NAME)
    until(driver, "viewer.animationName === 'turntable' && viewer.currentTime > 0")
    driver.find_element("id", "pause").click()
    assert driver.execute_script("return viewer.paused")
    for seconds in (1, 2, 3):
        driver.execute_script(f"viewer.currentTime = {seconds}")
        view = drawn(until_drawn(driver, lambda view: drawn(view).mean() > 0.005))
        assert view[4:-4, 4:-4].sum() == view.sum()

    (moved / layout.card_script(layout.card_key("02"))).rename(moved / "aside")
    driver.find_element("css selector", f'[data-key="{layout.card_key("02")}"]').click()
    until(driver, "$('status').textContent.includes('is missing')")
    (moved / "aside").rename(moved / layout.card_script(layout.card_key("02")))
    assert driver.find_element("id", "status").size == driver.find_element("id", "frame").size


def test_a_phone_gets_a_large_viewer_and_reduced_motion_is_heeded(driver):
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
    calm = {"features": [{"name": "prefers-reduced-motion", "value": "reduce"}]}
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia", calm)
    driver.execute_script("location.hash = 'clip=walk'")
    driver.refresh()
    choose(driver, "03")
    assert driver.execute_script("return viewer.animationName === 'walk-loop' && viewer.paused")
    assert min(driver.find_element("tag name", "model-viewer").size.values()) > 0.9 * PHONE["width"]
    assert driver.execute_script("return document.documentElement.scrollWidth") <= PHONE["width"]
    assert driver.switch_to.active_element.get_attribute("id") == "shown"
    assert 0 <= driver.execute_script("return Math.round($('shown').getBoundingClientRect().top)") < 100


def test_every_stage_leaves_a_picture(run):
    assert all(np.array(Image.open(run.folder / name)).std() > 10 for name in STAGES)


def test_poor_fits_and_a_doubtful_run_are_marked_with_the_reason(brief_run, tmp_path):
    with Draft.of(shutil.copytree(brief_run.folder, tmp_path / "run")) as draft:
        draft.inherit([photo.id for photo in draft.previous.photos])
        for record in draft.manifest.photos:
            record.faults, record.doubts = [], []
        draft.manifest.photos[1].faults, draft.manifest.photos[1].doubts = ["it <sags>"], [Doubt("it <sags>", "Prop.")]
        publish(draft, Run(draft.snapshot()), [], species=False)
        page = draft.finish().report.read_text("utf-8")
    assert page.count("Poor fit:") == 1 and "Poor fit: it &lt;sags&gt;." in page and ", 1 poor fit." in page
    assert "Doubtful run: it was fitted to under 8 photos" in page
