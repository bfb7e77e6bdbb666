"""An evaluation as one page that loads nothing from elsewhere."""

import base64
from collections.abc import Mapping
from importlib.resources import files

import jinja2
from matplotlib.figure import Figure

from lobule import __version__
from lobule.core.charts import to_svg
from lobule.core.notice import RESEARCH_USE
from lobule.cytology.comparison_figures import figure_sections
from lobule.cytology.examples import Examples
from lobule.cytology.methods import METHODS
from lobule.cytology.validation import Validation


def render(results: Mapping[str, Validation], examples: Examples, **text: object) -> str:
    """`text` holds the template's other values."""
    template = files("lobule.cytology").joinpath("comparison_page.html").read_text("utf-8")
    return jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        **text,
        titles={name: METHODS[name].title if name in METHODS else "" for name in results},
        sections=figure_sections(results, examples),
        address=_address,
        notice=RESEARCH_USE,
        version=__version__,
    )


def _address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(to_svg(figure).encode()).decode()}"
