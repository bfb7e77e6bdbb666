"""A report as PDF/A, set by Typst in Matplotlib's DejaVu Sans and this machine's own fonts."""

import re
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import msgspec
import typst

from lobule.cases.reports.blocks import Document, Picture
from lobule.core.errors import LobuleError
from lobule.core.fonts import font_folder
from lobule.core.reasons import because

USE_SYSTEM_FONTS = True


class MissingFontError(LobuleError):
    def __init__(self, letter: str = "") -> None:
        which = f"U+{ord(letter):04X} ({letter})" if letter else "a letter"
        template = (
            "no font on this machine has {which} of this report: install one"
            " (on Debian, fonts-noto-core and fonts-noto-cjk), "
            "take the letter out, or choose html as the {@format}"
        )
        super().__init__(because("missing_font", template, which=which))


def to_pdf(document: Document, pictures: Mapping[str, Picture]) -> bytes:
    # From memory, Typst takes text alone; no patient data then passes through a temporary file.
    encoded = {key: {"kind": one.kind, "bytes": list(one.content)} for key, one in pictures.items()}
    sources: Any = {  # its stubs omit this form of input
        "main.typ": files(__package__).joinpath("report.typ").read_bytes(),
        "report.json": msgspec.json.encode({**vars(document), "pictures": encoded}),
    }
    with font_folder() as folder:
        fonts = typst.Fonts(USE_SYSTEM_FONTS, False, [folder])
        try:
            # PDF/A forbids the empty box that stands for a letter which no font has.
            pdf = typst.compile(sources, font_paths=fonts, pdf_standards=["a-2b"])
        except typst.TypstError as error:
            if "could not be displayed" not in error.message:
                raise LobuleError(f"the PDF cannot be set: {error.message}") from None
            quoted = re.search(r'the text `"(?:\\u\{(\w+)\}|(.))', error.message)
            letter = (quoted[2] or chr(int(quoted[1], 16))) if quoted else ""
            raise MissingFontError(letter) from None
    if re.search(rb"/BaseFont\s*/\w+\+\.?LastResort", pdf):  # macOS has such a font of boxes too
        raise MissingFontError
    return pdf
