"""Results as a notebook shows them: `_repr_html_` returns a `view`. All text is escaped here."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import islice
from typing import TYPE_CHECKING

from lobule.core.notice import RESEARCH_USE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ROWS = 20


def view(title: str, *parts: str, notes: Iterable[str] = ()) -> str:
    """A result as HTML. `parts` come from `table`, `picture` and `figures`."""
    remarks = "".join(f"<br>{escape(note)}" for note in notes)
    # The classes keep JupyterLab from reading a user's dollar signs as TeX.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b>{remarks}</p>'
        f"{''.join(parts)}<p><small>{escape(RESEARCH_USE)}</small></p></div>"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]], of: int | None = None) -> str:
    """An HTML table. Given how many rows there are, `of`, it shows only the first few."""
    lines = [_row("td", row) for row in islice(rows, None if of is None else MAX_ROWS)]
    more = f"<p>... and {of - len(lines):,} more.</p>" if of and of > len(lines) else ""
    return (
        f"<table><thead>{_row('th', header)}</thead><tbody>{''.join(lines)}</tbody></table>{more}"
    )


def picture(png: bytes, description: str, height_px: int = 360) -> str:
    return (
        f'<img alt="{escape(description)}" style="max-width:100%;max-height:{height_px}px" '
        f'src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    )


def figures(named: Mapping[str, "Figure"]) -> str:
    from lobule.core.charts import to_png

    return "".join(picture(to_png(figure, dpi=110), name) for name, figure in named.items())


def _row(tag: str, cells: Sequence[object]) -> str:
    texts = ("" if c is None else f"{c:.6g}" if isinstance(c, float) else str(c) for c in cells)
    style = "text-align:left;padding:.2em .6em"
    inner = "".join(f'<{tag} style="{style}">{escape(text)}</{tag}>' for text in texts)
    return f"<tr>{inner}</tr>"
