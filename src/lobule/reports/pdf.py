"""A report as PDF/A, set by Typst in Matplotlib's DejaVu Sans and this machine's own fonts."""

import os
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import msgspec
import typst

from lobule.reports.document import Document, Picture

FONTS_VARIABLE = "LOBULE_FONTS"


@cache
def _fonts(with_system: bool, extra_folder: str | None) -> typst.Fonts:
    package = find_spec("matplotlib")
    assert package and package.origin
    folders = [Path(package.origin).parent / "mpl-data" / "fonts" / "ttf"]
    return typst.Fonts(with_system, False, [*map(str, folders), *filter(None, [extra_folder])])


def to_pdf(document: Document, pictures: Mapping[str, Picture]) -> bytes:
    names = {key: f"picture-{n}.{one.kind}" for n, (key, one) in enumerate(pictures.items())}
    data = msgspec.to_builtins(document) | {"pictures": names, "fonts": ["DejaVu Sans"]}
    sources = {
        "main.typ": files(__package__).joinpath("report.typ").read_bytes(),
        "report.json": msgspec.json.encode(data),
        **{names[key]: one.content for key, one in pictures.items()},
    }
    fonts = _fonts(True, os.environ.get(FONTS_VARIABLE))
    return typst.compile(sources, font_paths=fonts, pdf_standards=["a-2b"])
