"""Opening the window, or saying in one line why it cannot open."""

from pathlib import Path

from lobule.core.errors import LobuleError, describe

_INSTEAD = "or use lobule serve"


def open_window(
    store: str | None = None, author: str | None = None, model: Path | None = None
) -> None:
    """Open the desktop window, and return when it is closed."""
    if model:
        from lobule.inference.model import load_model

        load_model(model)  # a wrong path is told at once, and not at the first picture
    try:
        import tkinter
    except ImportError as error:
        raise LobuleError(
            f"this Python has no Tk: install it (python3-tk on Debian, python-tk in Homebrew), "
            f"{_INSTEAD}"
        ) from error
    try:
        root = tkinter.Tk(className="Lobule")
    except tkinter.TclError as error:
        raise LobuleError(
            f"the window cannot open ({describe(error)[:200]}): run it on a desktop, {_INSTEAD}"
        ) from error
    from lobule.cases.service import open_cases
    from lobule.cases.store.locks import scratch_folder
    from lobule.desktop.window import Window

    with (
        open_cases(store, author) as cases,
        scratch_folder() as reports,
    ):
        window = Window(root, cases, reports, model)
        try:
            root.mainloop()
        finally:
            window.background.close()
