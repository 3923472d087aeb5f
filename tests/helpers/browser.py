import io
import os
import shutil
from contextlib import contextmanager

import numpy as np
from PIL import Image
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = """headless=new window-size=1500,950 use-angle=swiftshader enable-unsafe-swiftshader disable-quic no-first-run
disable-background-networking disable-component-update disable-sync disable-dev-shm-usage""".split()  # noqa: SIM905


@contextmanager
def opened(page):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    for flag in FLAGS + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.get(page.resolve().as_uri())
        until(driver, "viewer.dataset.shown")
        yield driver


def until(driver, condition):
    WebDriverWait(driver, 120).until(lambda _: driver.execute_script(f"return {condition}"))


def until_drawn(driver, condition):
    """The viewer's pixels, once they meet the condition. It draws some frames later than its state changes."""

    def drawn(_):
        shot = driver.find_element("tag name", "model-viewer").screenshot_as_png
        pixels = np.array(Image.open(io.BytesIO(shot)).convert("RGB"), int)
        return condition(pixels) and [pixels]

    return WebDriverWait(driver, 120).until(drawn)[0]
