import os
import shutil
from contextlib import contextmanager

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
        until(driver, "viewer.loaded && viewer.currentTime > 0")
        yield driver


def until(driver, condition):
    WebDriverWait(driver, 120).until(lambda _: driver.execute_script(f"return {condition}"))
