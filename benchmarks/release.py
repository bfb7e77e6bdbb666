"""The last release, installed from git beside this one's libraries, so only Lobule differs."""

import subprocess
import sys
import venv
from pathlib import Path

from benchmarks.peers.environments import folder, pip, program
from benchmarks.timing import WORK

RELEASE, COMMIT = "0.2.0", "3c6521c"


def released_lobule() -> Path:
    environment, root = WORK / f"lobule-{COMMIT}", Path(__file__).resolve().parents[1]
    if not program(environment, "lobule").exists():
        commit = subprocess.check_output(["git", "rev-parse", COMMIT], cwd=root, text=True).strip()
        venv.create(environment, clear=True, with_pip=True, symlinks=sys.platform != "win32")
        pip(environment, "--no-deps", f"git+{root.as_uri()}@{commit}")
    libraries = (entry for entry in sys.path if entry.endswith("site-packages"))
    (folder(environment, "purelib") / "libraries.pth").write_text("\n".join(libraries))
    return program(environment, "lobule")
