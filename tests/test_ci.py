import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not shutil.which("sh"), reason="the script is written for a POSIX shell")
def test_ci_fails_where_a_plain_run_skips_for_want_of_the_reference_data(tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / ".ci", clone / ".ci")
    (clone / "tests").mkdir()
    shutil.copy(ROOT / "tests/conftest.py", clone / "tests")
    (clone / "tests/test_it.py").write_text("def test_it(shared):\n    assert shared.is_dir()\n")
    (clone / "Makefile").write_text(f"test:\n\t'{sys.executable}' -m pytest -q tests\n")
    environment = os.environ | {"LOBULE_REQUIRE_SHARED": ""}
    environment["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "src")])
    plain, ci = (
        subprocess.run(words, cwd=clone, env=environment, capture_output=True, text=True)
        for words in (["make", "test"], ["sh", ".ci/run"])
    )
    assert plain.returncode == 0 and "1 skipped" in plain.stdout
    assert ci.returncode != 0 and "the reference data is not beside" in ci.stdout
