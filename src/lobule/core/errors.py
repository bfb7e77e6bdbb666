"""Expected failures. Each message is one line that names the cause and, if it can, the fix."""


class LobuleError(Exception):
    """The root of every failure that an interface shows as a message and not as a traceback."""


class InputError(LobuleError, ValueError):
    """A file, value or option that Lobule cannot use."""


class MissingExtraError(LobuleError, ImportError):
    """An optional dependency is not installed."""


def describe(error: BaseException) -> str:
    """The one line that a user sees for an expected failure."""
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    else:
        text = str(error) or type(error).__name__
    return " ".join(text.split())
