import platform
import re
from pathlib import Path


def cpu_name():
    info = Path("/proc/cpuinfo")
    return re.search(r"model name\s*: (.*)", info.read_text())[1] if info.exists() else platform.processor()


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
