"""The window's look, the same on every system."""

import tkinter as tk
from tkinter import font, ttk

INK, MUTED, RULE = "#26222b", "#645e6e", "#cfc8d6"
PANEL, PAPER, ACCENT, WARNING = "#f4f2f6", "#ffffff", "#5b3a8c", "#9c1c3c"
_PALE = "#a9a2b3"
_TONES = {"suspicious": WARNING, "malignant": WARNING, "not_suspicious": "#1d5f8a"}


def tone_of(answer: str) -> str:
    """An answer's colour. None is green, as nothing suspicious is not an all-clear."""
    return _TONES.get(answer, "#8a5a00")


def em(widget: tk.Misc, count: float = 1) -> int:
    """Pixels in lines of text, so that the layout follows the screen's resolution."""
    return round(count * font.nametofont("TkDefaultFont", widget).metrics("linespace"))


def wrapping(label: ttk.Label) -> ttk.Label:
    label.configure(width=1)
    label.bind("<Configure>", lambda event: label.configure(wraplength=event.width - 4))
    return label


def apply_style(root: tk.Tk) -> None:
    usual = font.nametofont("TkDefaultFont", root)
    family, size = usual.actual("family"), usual.actual("size")
    style = ttk.Style(root)
    style.theme_use("clam")
    root.configure(background=PANEL)

    def flat(colour: str) -> dict[str, str]:
        return {"background": colour, "lightcolor": colour, "darkcolor": colour}

    style.configure(".", background=PANEL, foreground=INK, bordercolor=RULE)
    style.configure("Paper.TFrame", background=PAPER)
    style.configure("Paper.TLabel", background=PAPER)
    style.configure("Muted.TLabel", foreground=MUTED)
    style.configure("Mistake.TLabel", foreground=WARNING)
    style.configure("Title.TLabel", foreground=ACCENT, font=(family, round(size * 1.6), "bold"))
    style.configure("Answer.Paper.TLabel", font=(family, round(size * 1.6), "bold"))
    for name in ("TEntry", "TCombobox"):
        style.configure(name, padding=em(root, 0.3), fieldbackground=PAPER, **flat(PAPER))
        style.map(name, bordercolor=[("focus", ACCENT)], lightcolor=[("focus", PAPER)])
        style.map(name, fieldbackground=[("disabled", PANEL)], foreground=[("disabled", MUTED)])
    padding = (em(root, 0.8), em(root, 0.4))
    style.configure("TButton", padding=padding, width=0, **flat(PAPER))
    style.map("TButton", background=[("disabled", PANEL), ("active", "#ece6f4")])
    style.map("TButton", foreground=[("disabled", _PALE)])
    style.configure("Main.TButton", foreground=PAPER, focuscolor=PAPER, **flat(ACCENT))
    shades = [("disabled", RULE), ("active", "#482c72")]
    style.map("Main.TButton", foreground=[], background=shades, lightcolor=shades, darkcolor=shades)
    style.map("Main.TButton", foreground=[("disabled", PAPER)])
    style.configure("TProgressbar", troughcolor=PAPER, **flat(ACCENT))
