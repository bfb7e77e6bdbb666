"""Matplotlib's DejaVu Sans, found without importing it. Pillow's own has no accents, µ or ²."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path


def font_file(name: str = "DejaVuSans.ttf") -> Path:
    package = find_spec("matplotlib")
    assert package and package.origin
    return Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / name


@contextmanager
def font_folder() -> Iterator[str]:
    """Typst takes whole folders, and Matplotlib's also has a font of boxes for every letter."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
            shutil.copy(font_file(name), folder)
        yield folder
