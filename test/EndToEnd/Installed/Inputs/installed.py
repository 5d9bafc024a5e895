"""installed.py cmake|wheel|manylinux PAGE.md|COMMAND...: uses an installed copy, elsewhere.

The folder that it runs in holds the copy and `examples`. Given a page of the docs, it runs that
page's `sh` blocks as one script, and then its `python` blocks as another.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[4]
BUILD = Path(os.environ["CK_BUILD"])


def run(*command, **options):
    if status := subprocess.run(command, **options).returncode:
        sys.exit(status)


def install_cmake(prefix):
    run("cmake", "--install", BUILD, "--prefix", prefix, stdout=subprocess.DEVNULL)


def install_wheel(prefix, folder=BUILD / "test/EndToEnd/Installed/wheel"):
    """Into a new environment, which borrows NumPy and PyTorch from this one."""
    venv.create(prefix, symlinks=True)
    (wheel,) = folder.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python", "install", "--quiet"]
    run(*pip, "--no-deps", "--no-index", "--no-compile", "--disable-pip-version-check", wheel)
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))


def install_manylinux(prefix):
    """As scripts/wheel makes it, but without compressing it."""
    tools, folder = Path(sys.executable).parent, prefix.with_name("dist")
    wheels = (BUILD / "test/EndToEnd/Installed/wheel").glob("*.whl")
    environment = {**os.environ, "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    run(tools / "auditwheel", "repair", *wheels, "--wheel-dir", folder, "-z", "0", env=environment)
    print(*os.listdir(folder), flush=True)
    install_wheel(prefix, folder)


def main(kind, *command):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        installers = {
            "cmake": install_cmake,
            "wheel": install_wheel,
            "manylinux": install_manylinux,
        }
        installers[kind](folder / "prefix")
        shutil.copytree(ROOT / "examples", folder / "examples")
        others = [each for each in os.get_exec_path() if not Path(each).is_relative_to(BUILD)]
        path = [str(folder / "prefix/bin"), *others, str(Path(sys.executable).parent)]
        os.environ.update(PATH=os.pathsep.join(path), XDG_CACHE_HOME=str(folder / "cache"))
        os.chdir(folder)
        if not command[0].endswith(".md"):
            return run(*command)
        page = Path(command[0]).read_text()
        for language, program in (("sh", ["bash", "-eo", "pipefail"]), ("python", ["python"])):
            if blocks := re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
                Path(f"page.{language}").write_text("".join(blocks))
                run(*program, f"page.{language}")
        return run(*command[1:]) if command[1:] else None


main(*sys.argv[1:])
