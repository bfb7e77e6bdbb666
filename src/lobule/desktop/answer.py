"""The right side: the answer in words, above the picture or its overlay."""

import io
import math
import tkinter as tk
from collections.abc import Callable
from tkinter import ttk

from PIL import Image, ImageOps

from lobule.desktop import style
from lobule.desktop.style import em


class AnswerPane(ttk.Frame):
    def __init__(self, parent: tk.Misc) -> None:
        super().__init__(parent, style="Paper.TFrame", padding=em(parent, 1.2))
        self.headline = ttk.Label(self, style="Answer.Paper.TLabel")
        self.words = style.wrapping(ttk.Label(self, style="Paper.TLabel"))
        self.canvas = tk.Canvas(self, background=style.PAPER, highlightthickness=0, height=1)
        self.headline.pack(anchor="w")
        self.words.pack(fill="x", pady=(em(self, 0.3), em(self, 0.6)))
        self.canvas.pack(fill="both", expand=True)
        self._image: Image.Image | None = None
        self._shown: tk.PhotoImage | None = None
        self._measured: Callable[[float], None] | None = None
        self.canvas.bind("<Configure>", lambda _: self._draw())
        self.canvas.bind("<ButtonPress-1>", self._begin_line)
        self.canvas.bind("<B1-Motion>", self._stretch_line)
        self.canvas.bind("<ButtonRelease-1>", self._end_line)

    def show(
        self, headline: str, words: str, image: Image.Image | None, tone: str = style.MUTED
    ) -> None:
        self.headline.configure(text=headline, foreground=tone)
        self.words.configure(text=words)
        self._image, self._measured = image, None
        self.canvas.configure(cursor="")
        self._draw()

    def measure(self, measured: Callable[[float], None]) -> None:
        """Report the length of each line that is dragged, as a share of the picture's width."""
        self._measured = measured
        self.canvas.configure(cursor="crosshair")

    def _begin_line(self, event: tk.Event) -> None:
        self.canvas.delete("line")
        if self._measured:
            ends = (event.x, event.y) * 2
            self.canvas.create_line(ends, fill=style.ACCENT, width=3, tags="line")

    def _stretch_line(self, event: tk.Event) -> None:
        if ends := self.canvas.coords("line"):
            self.canvas.coords("line", ends[0], ends[1], event.x, event.y)

    def _end_line(self, event: tk.Event) -> None:
        if self._measured and self._image and (ends := self.canvas.coords("line")):
            across = self.canvas.winfo_height() * self._image.width / self._image.height
            length = math.dist(ends[:2], (event.x, event.y))
            if length:
                self._measured(length / min(self.canvas.winfo_width(), across))

    def _draw(self) -> None:
        width, height = self.canvas.winfo_width(), self.canvas.winfo_height()
        self.canvas.delete("all")
        if self._image is None or min(width, height) < 20:
            return
        # As PPM, because Pillow's bridge to Tk is missing from some builds of Python.
        data = io.BytesIO()
        fitted = ImageOps.pad(
            self._image, (width, height), Image.Resampling.LANCZOS, style.PAPER, (0.5, 0)
        )
        fitted.save(data, "PPM")
        self._shown = tk.PhotoImage(master=self, data=data.getvalue())
        self.canvas.create_image(0, 0, image=self._shown, anchor="nw")
