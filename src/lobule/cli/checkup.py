"""What is installed, what works, and how to add what is missing."""

import os
import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.metadata import version

from lobule import __version__
from lobule.core import extras
from lobule.core.errors import describe

_USES = {
    "train": "lobule train",
    "encoders": "the first use of an encoder for timm or Transformers",
    "mongodb": "a MongoDB store",
    "cluster": "lobule map --scheduler",
    "datasets": "the packaged WBC and WPBC tables",
}


@dataclass(frozen=True)
class Check:
    part: str
    required: bool
    works: bool
    detail: str


def examine() -> list[Check]:
    """Load and run each part. No store is opened, and nothing is written."""
    reinstall = "run pip install --force-reinstall . in your copy of Lobule"
    machine = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    return [
        Check("Lobule", True, True, f"{__version__}, {machine}, {os.cpu_count()} cores"),
        _attempt("Network runtime", _runtime, reinstall),
        _attempt("Slide readers", _slide_readers, reinstall),
        _attempt("Tables", _tables, reinstall),
        _attempt("Reports", partial(_versions, "typst", "matplotlib"), reinstall),
        _attempt("Workbench", partial(_versions, "fastapi", "uvicorn"), reinstall),
        _attempt(
            "Desktop window", _tk, "install Tk for this Python (on Debian, python3-tk)", False
        ),
        *map(_extra, extras.EXTRAS),
    ]


def _attempt(part: str, probe: Callable[[], str], fix: str, required: bool = True) -> Check:
    try:
        return Check(part, required, True, probe())
    except Exception as error:  # whatever a broken install raises is the finding
        return Check(part, required, False, f"{describe(error)}: {fix}")


def _extra(name: str) -> Check:
    present = extras.is_installed(name)
    detail = f"for {_USES[name]}" + ("" if present else f": {extras.how_to_install(name)}")
    return Check(f"Extra '{name}'", False, present, detail)


def _versions(*modules: str) -> str:
    return ", ".join(f"{import_module(name).__name__} {version(name)}" for name in modules)


def _runtime() -> str:
    from lobule.inference.model import load_model
    from lobule.inference.session import has_gpu_runtime, runtime_version

    model = load_model()
    for look in filter(None, (model, model.close_look)):
        look.at_precision("auto").warm_up()
    where = "the processor" + ", and for encoders on any GPU" * has_gpu_runtime()
    return (
        f"ONNX Runtime {runtime_version()} on {where}, telemetry off; "
        f"runs the model '{model.card.name}' ({model.sha256[:12]})"
    )


def _slide_readers() -> str:
    import openslide

    return f"OpenSlide {openslide.__library_version__}, {_versions('tifffile', 'imagecodecs')}"


def _tables() -> str:
    from lobule.cytology.model import load_model

    models = " and ".join(f"'{load_model(name).name}'" for name in ("wbc", "wdbc"))
    return f"{_versions('polars', 'numba')}; the models {models}"


def _tk() -> str:
    import tkinter

    return f"Tk {tkinter.TkVersion}"
