import os
import shutil
import subprocess
import sys

import pytest

RUN = """
import sys
import numpy as np
from lobule.inference import precision
from lobule.inference.model import load_model
precision._MIN_WEIGHT_BYTES = 0
tiles = np.random.default_rng(0).integers(256, size=(224, 32, 32, 3), dtype=np.uint8)
model = load_model(sys.argv[1]).at_precision("auto")
model.predict(tiles)
assert "onnxruntime" in sys.modules and "torch" not in sys.modules
"""
FOLDERS = ("HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_CACHE_HOME", "TMPDIR", "TEMP")
KEPT = ("PATH", "PYTHONPATH", "SYSTEMROOT")


@pytest.fixture
def run_at_home(tmp_path_factory):
    """Run in an empty home, without the variables by which the runtime recognises a CI job."""
    home = tmp_path_factory.mktemp("home")
    environment = dict.fromkeys(FOLDERS, str(home)) | {"ORT_DISABLE_TELEMETRY": "0"}
    environment |= {name: os.environ[name] for name in KEPT if name in os.environ}

    def run(*words):
        subprocess.run(words, env=environment, cwd=home, check=True)
        return list(home.rglob("*"))

    return run


def test_a_run_stores_no_device_id_and_no_events(run_at_home, export, small_resnet):
    left = run_at_home(sys.executable, "-c", RUN, export(small_resnet()))
    assert [path for path in left if path.name != "lobule" and "arithmetic" not in path.parts] == []


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_run_opens_no_socket_and_starts_no_uploader(run_at_home, export, small_resnet, tmp_path):
    def calls(script, *arguments):
        trace = ("strace", "-f", "--seccomp-bpf", "-e", "trace=%network,openat")
        run_at_home(*trace, "-o", tmp_path / "calls", sys.executable, "-c", script, *arguments)
        return (tmp_path / "calls").read_text()

    assert " socket(" in calls("import socket; socket.socket()")
    traced = calls(RUN, export(small_resnet()))
    assert "model.onnx" in traced
    assert not [sign for sign in (" socket(", " connect(", "deviceid") if sign in traced]
