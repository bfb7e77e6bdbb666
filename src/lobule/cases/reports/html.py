"""A report as one HTML file that loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Mapping
from importlib.resources import files

import jinja2

from lobule.cases.reports.blocks import Document, Picture

_MEDIA_TYPES = {"jpeg": "image/jpeg", "svg": "image/svg+xml"}


def to_html(document: Document, pictures: Mapping[str, Picture]) -> bytes:
    source = files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    addresses = {
        key: f"data:{_MEDIA_TYPES[picture.kind]};base64,{b64encode(picture.content).decode()}"
        for key, picture in pictures.items()
    }
    return template.render(report=document, addresses=addresses, pictures=pictures).encode()
