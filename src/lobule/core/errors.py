"""Expected failures. Each message is one line that names the cause and, if it can, the fix."""

from lobule.core.reasons import Naming, Reason, as_flag, because, plain


class LobuleError(Exception):
    """The root of every failure that an interface shows as a message and not as a traceback."""

    code = "failed"
    """Stands for a message that is given as plain text."""

    def __init__(self, reason: Reason | str = "") -> None:
        super().__init__(reason)
        self.reason = reason if isinstance(reason, Reason) else plain(self.code, reason)


class InputError(LobuleError, ValueError):
    """A file, value or option that Lobule cannot use."""

    code = "bad_input"


class MissingFileError(InputError, FileNotFoundError):
    """A file or folder that was named does not exist."""

    code = "missing_file"


class MissingExtraError(LobuleError, ImportError):
    """An optional dependency is not installed."""

    code = "missing_extra"


def refusal(code: str, template: str, /, **values: Reason | str | float) -> InputError:
    """An `InputError` whose reason has this code, template and values."""
    return InputError(because(code, template, **values))


def reason_of(error: BaseException) -> Reason:
    """The reason behind any error, expected or not."""
    if isinstance(error, LobuleError):
        return error.reason
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        return plain("system", text)
    return plain("fault", str(error) or type(error).__name__)


def describe(error: BaseException, naming: Naming = as_flag) -> str:
    """The one line that a user sees for an expected failure."""
    return " ".join(reason_of(error).words(naming).split())
