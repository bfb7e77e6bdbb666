"""What the pages of all evaluations share. They load nothing from elsewhere."""

import base64
import io
from importlib.resources import files

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from lobule import __version__
from lobule.core.charts import to_svg
from lobule.core.notice import RESEARCH_USE


def render(package: str, template: str, **values: object) -> str:
    """A package's template, which may extend "base" and import from "parts"."""
    shared = {
        name: files(__package__).joinpath(f"{name}.html.jinja").read_text("utf-8")
        for name in ("base", "parts")
    }
    pages = jinja2.Environment(
        loader=jinja2.DictLoader(shared), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.globals.update(address=_address, notice=RESEARCH_USE, version=__version__)
    return pages.from_string(files(package).joinpath(template).read_text("utf-8")).render(values)


def picture_address(picture: Image.Image) -> str:
    """A picture as the `src` of an image, so that the page stays one file."""
    data = io.BytesIO()
    picture.save(data, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"


def _address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(to_svg(figure).encode()).decode()}"
