"""The left side: the patient's details, the picture and its scale."""

import tkinter as tk
from collections.abc import Callable
from tkinter import ttk
from typing import Any

from lobule.desktop import style
from lobule.desktop.style import em
from lobule.desktop.visit import USUAL_SCALES, ChosenPicture

Action = Callable[[], None]
_WIDTH_EM = 16


class EntryForm(ttk.Frame):
    def __init__(
        self, parent: tk.Misc, choose: Action, assess: Action, measure: Action, keep: Action
    ):
        super().__init__(parent, padding=em(parent, 1.2))
        self.columnconfigure(0, minsize=em(self, _WIDTH_EM))
        self._mistakes: dict[str, ttk.Label] = {}
        self._groups: dict[str, ttk.Frame] = {}
        ttk.Label(self, text="Lobule", style="Title.TLabel").grid(sticky="w")

        self.lines = {
            "name": ttk.Entry(self._group("name", "Name")),
            "age": ttk.Entry(self._group("age", "Age, in years"), width=7),
        }
        self.texts = {name: self._text(name) for name in ("symptoms", "history")}
        self.lines["name"].grid(row=1, sticky="ew")
        self.lines["age"].grid(row=1, sticky="w")

        group = self._group("picture", "H&E slide or picture")
        self.choose = ttk.Button(group, text="Choose a picture…", command=choose)
        self.choose.grid(row=1, sticky="ew")
        self._file = self._wrapped(group, "Muted.TLabel")
        self._file.grid(row=2, sticky="w", pady=(em(self, 0.2), 0))
        group = self._group("mpp", "Scale")
        self.scale = ttk.Combobox(group, values=list(USUAL_SCALES))
        self.scale.grid(row=1, sticky="ew")
        # Beside the label, as a laptop's screen has no room for another row.
        (ways := ttk.Frame(group)).grid(row=0, sticky="e")
        small: dict[str, Any] = {"padding": (em(self, 0.4), 0), "width": 0}
        self.measure = ttk.Button(ways, text="Draw a length", command=measure, **small)
        self.keep = ttk.Button(ways, text="Keep…", command=keep, **small)
        for button in (self.measure, self.keep):
            button.pack(side="left", padx=(em(self, 0.3), 0), pady=(0, em(self, 0.15)))
        self.assess = ttk.Button(self, text="Assess", style="Main.TButton", command=assess)
        self.assess.grid(sticky="ew", pady=(em(self), 0))
        self.scale.bind("<Return>", lambda _: self.assess.invoke())
        self.show_picture(None)

    def details(self) -> dict[str, str]:
        lines = {name: entry.get().strip() for name, entry in self.lines.items()}
        return lines | {name: text.get("1.0", "end").strip() for name, text in self.texts.items()}

    def clear(self) -> None:
        for entry in self.lines.values():
            entry.state(["!disabled"])
            entry.delete(0, "end")
        for text in self.texts.values():
            text.delete("1.0", "end")
            text.edit_reset()  # or Undo would bring back the last patient's words
        self.show_picture(None)
        self.clear_mistakes()
        self.lines["name"].focus_set()

    def show_picture(self, picture: ChosenPicture | None) -> None:
        text = "None chosen yet."
        if picture:
            scale = f"{picture.scale.mpp:.3g} µm per pixel" if picture.scale else "states no scale"
            text = f"{picture.path.name[-80:]}, {scale}"
        self._file.configure(text=text)
        self.scale.set("")
        self._groups["mpp"].grid_remove()
        if picture and not picture.scale:
            self._groups["mpp"].grid()
            self.scale.focus_set()

    def offer_scales(self, microscopes: list[str]) -> None:
        self.scale.configure(values=[*microscopes, *USUAL_SCALES])

    def show_mistake(self, field: str, message: str) -> bool:
        """Whether the form has such a field."""
        if field not in self._mistakes:
            return False
        self._mistakes[field].configure(text=message)
        self._mistakes[field].grid(row=3, sticky="w")
        {**self.lines, **self.texts, "mpp": self.scale, "picture": self.choose}[field].focus_set()
        return True

    def clear_mistakes(self) -> None:
        for label in self._mistakes.values():
            label.grid_remove()

    def _wrapped(self, parent: tk.Misc, look: str) -> ttk.Label:
        return ttk.Label(parent, style=look, wraplength=em(self, _WIDTH_EM - 0.5))

    def _group(self, name: str, label: str) -> ttk.Frame:
        group = self._groups[name] = ttk.Frame(self)
        group.grid(sticky="nsew", pady=(em(self, 0.7), 0))
        group.columnconfigure(0, weight=1)
        ttk.Label(group, text=label).grid(sticky="w", pady=(0, em(self, 0.15)))
        self._mistakes[name] = self._wrapped(group, "Mistake.TLabel")
        return group

    def _text(self, name: str) -> tk.Text:
        group = self._group(name, name.capitalize())
        self.rowconfigure(group.grid_info()["row"], weight=1)
        group.rowconfigure(1, weight=1)
        text = tk.Text(group, width=1, height=2, wrap="word", undo=True, font="TkTextFont")
        text.configure(background=style.PAPER, foreground=style.INK, insertbackground=style.INK)
        text.configure(borderwidth=0, padx=em(self, 0.35), pady=em(self, 0.3))
        text.configure(
            highlightthickness=1, highlightbackground=style.RULE, highlightcolor=style.ACCENT
        )
        text.grid(row=1, sticky="nsew")
        # Without Text's own bindings for these, Tab moves on as it does from any other field.
        text.bind("<Tab>", lambda _: _move_focus(text.tk_focusNext()))
        text.bind("<<PrevWindow>>", lambda _: _move_focus(text.tk_focusPrev()))
        return text


def _move_focus(widget: tk.Misc | None) -> str:
    if widget:
        widget.focus_set()
    return "break"
