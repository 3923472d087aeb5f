"""Sets up `.venv` beside this file, then runs artic3d there: `python start.py demo`, `python start.py test`."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYTHON = HERE / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH = "torch==2.13.0"  # the tested release; it goes in first, so that no other package picks one


def set_up(extras: str) -> None:
    wanted = hashlib.sha256((HERE / "pyproject.toml").read_bytes()).hexdigest()
    stamp = HERE / ".venv" / f"installed{extras}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if not PYTHON.exists():
        venv.create(HERE / ".venv", with_pip=True)
    for requirement in ([TORCH], ["--editable", f"{HERE}{extras}"]):
        if subprocess.call([PYTHON, "-m", "pip", "install", *requirement]):
            sys.exit("error: pip could not install the packages; its messages are above")
    stamp.write_text(wanted)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("error: artic3d needs Python 3.11 or newer")
    if sys.argv[1:2] == ["test"]:
        set_up("[test]")
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", *sys.argv[2:]], cwd=HERE))
    set_up("")
    sys.exit(subprocess.call([PYTHON, "-m", "artic3d", *sys.argv[1:]]))
