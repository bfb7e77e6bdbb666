import os
import shutil
import subprocess
import time
from importlib.util import find_spec

import pytest

from lobule import open_cases

# Tk aborts the process if its interpreter is collected on another thread, so none is let go.
_ROOTS = []


@pytest.fixture(scope="session")
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool") and find_spec("_tkinter")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the window's tests need Xvfb, xdotool and Tk")
    words = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


class User:
    """Works the window with a real pointer and keyboard."""

    def __init__(self, window, display):
        self.window, self.root, self.display = window, window.root, display

    def until(self, condition):
        deadline = time.monotonic() + 120
        while self.root.update() or not condition():
            assert time.monotonic() < deadline, self.window.status["text"]
            time.sleep(0.01)

    def send(self, *words):
        subprocess.run(["xdotool", *map(str, words)], env=self._environment, check=True)
        self.root.winfo_pointerxy()  # a round trip, after which the events have arrived
        self.root.update()

    def click(self, widget, wait=True):
        self.root.update()
        self.send("mousemove", widget.winfo_rootx() + 12, widget.winfo_rooty() + 12, "click", 1)
        self.until(lambda: not (wait and self.window.background.is_busy))

    def type(self, widget, text):
        self.click(widget)
        self.send("type", "--delay", 1, text)

    def press(self, name):
        self.click(self.window.buttons[name])

    def choose(self, path):
        def fill_in():
            if self.root.tk.eval("focus").startswith(".__tk_filedialog"):
                self.send("type", "--delay", 1, f"{path}\r")
            else:
                self.root.after(20, fill_in)

        self.root.after(20, fill_in)
        self.click(self.window.form.choose)

    @property
    def _environment(self):
        return os.environ | {"DISPLAY": self.display}


@pytest.fixture
def user(display, tmp_path):
    import tkinter

    from lobule.desktop.window import Window

    _ROOTS.append(root := tkinter.Tk(screenName=display))
    with open_cases() as cases:
        window = Window(root, cases, tmp_path)
        root.wait_visibility()
        root.focus_force()  # no window manager is there to do it
        yield User(window, display)
        window.background.close()
        root.destroy()
