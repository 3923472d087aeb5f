import json
import platform
import subprocess
import sys

# The libraries come first, so that only what artic3d itself does shows.
HOST = """
import ctypes, gc, importlib, json, logging, pkgutil, signal, sys
import numpy, torch
from PIL import Image, ImageFile

loaded = []
sys.addaudithook(lambda event, what: event == "ctypes.dlsym" and what[1] == "mallopt" and loaded.append(what[1]))

def state():
    loggers = [logging.getLogger(name) for name in (None, "artic3d")]
    return {
        "mallopt": loaded[:],
        "Pillow": (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, "HEIF" in Image.OPEN),
        "logging": [(logger.level, logger.propagate, len(logger.handlers)) for logger in loggers],
        "torch": (torch.get_num_threads(), torch.is_grad_enabled(), str(torch.get_default_dtype())),
        "random": (torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist()),
        "hooks": repr((sys.excepthook, sys.unraisablehook, signal.getsignal(signal.SIGINT), gc.get_threshold())),
    }

torch.set_num_threads(3)
before = state()
import artic3d
names = [module.name for module in pkgutil.walk_packages(artic3d.__path__, "artic3d.")]
for name in names:
    importlib.import_module(name)
changed = [key for key, value in state().items() if value != before[key]]
artic3d.runtime.machine.keep_freed_memory()
print(json.dumps([len(names), changed, loaded]))
"""


def test_importing_every_module_changes_nothing_in_the_host_process():
    modules, changed, on_request = json.loads(subprocess.check_output([sys.executable, "-c", HOST]))
    assert modules > 100 and changed == []
    assert on_request == ["mallopt"] * (platform.libc_ver()[0] == "glibc")


def test_the_command_line_starts_without_torch():
    code = "import sys, artic3d.cli; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"
