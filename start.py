"""Sets up `.venv` beside this file, then runs artic3d there: `python start.py demo`, `python start.py test`.

With `--cpu` as the first word, a new `.venv` gets the build of torch that has no CUDA.
Old Pythons must be able to parse this file, so that they can say what is needed.
"""

import hashlib
import os
import shlex
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
HOME = HERE / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PIP = (PYTHON, "-m", "pip", "install")
COMPILERS = {
    "win32": "Visual Studio's Build Tools with 'Desktop development with C++'",
    "darwin": "Apple's command line tools (xcode-select --install)",
}
LINUX_COMPILER = "g++ and Python's headers (on Debian or Ubuntu: apt install g++ python{}.{}-dev)"


def succeeds(*command: object, text: str = "") -> bool:
    try:
        return not subprocess.run(list(map(str, command)), input=text.encode(), capture_output=True).returncode
    except OSError:
        return False


def is_usable() -> bool:
    """Whether `.venv` is whole, and was made by this Python."""
    same = f"sys.prefix != sys.base_prefix and sys.version == {sys.version!r}"
    return succeeds(PYTHON, "-I", "-c", f"import sys, pip._internal.cli.main; sys.exit(not ({same}))")


def has_compiler() -> bool:
    if os.name == "nt":
        finder = Path(os.environ["PROGRAMFILES(X86)"], "Microsoft Visual Studio", "Installer", "vswhere.exe")
        return finder.exists()
    compiler, headers = shlex.split(os.environ.get("CXX") or "c++"), sysconfig.get_path("include")
    return succeeds(*compiler, "-fsyntax-only", "-xc++", f"-I{headers}", "-", text="#include <Python.h>")


def install(*command: object) -> None:
    if subprocess.call(list(map(str, command))):
        sys.exit("error: the packages could not be installed; the installer's messages are above")


def set_up(extras: str, cpu: bool) -> None:
    if not is_usable():
        if HOME.exists():
            print(f"{HOME} is half made, or is another Python's: making it anew", file=sys.stderr)
        venv.create(HOME, clear=True, symlinks=os.name != "nt", with_pip=True)
    wanted = hashlib.sha256((HERE / "pyproject.toml").read_bytes() + bytes(HERE)).hexdigest()
    stamps = [HOME / f"installed{name}" for name in (extras, "[test]")]
    if any(stamp.exists() and stamp.read_text() == wanted for stamp in stamps):
        return
    if not has_compiler() and not succeeds(*PIP, "--no-deps", "--only-binary=:all:", "xatlas"):
        needed = COMPILERS.get(sys.platform, LINUX_COMPILER.format(*sys.version_info))
        sys.exit(f"error: xatlas must be compiled for this Python, so install {needed} and run this again")
    if cpu:
        install(*PIP, "uv")
        install(PYTHON, "-m", "uv", "pip", "install", "--torch-backend=cpu", "torch")
    install(*PIP, "--only-binary=scikit-image", "--editable", f"{HERE}{extras}")
    stamps[0].write_text(wanted)


def main(words: "list[str]") -> int:
    if sys.version_info < (3, 14):
        sys.exit(f"error: artic3d needs Python 3.14 or newer, and this is {sys.version.split()[0]}")
    cpu = words[:1] == ["--cpu"]
    words = words[cpu:]
    if words[:1] == ["test"]:
        set_up("[test]", cpu)
        return subprocess.call([PYTHON, "-m", "pytest", *words[1:]], cwd=HERE)
    set_up("", cpu)
    return subprocess.call([PYTHON, "-m", "artic3d", *words])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
