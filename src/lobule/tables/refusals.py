"""Refusals that keep their code and values when the table's name is put before them."""

from collections.abc import Iterator
from contextlib import contextmanager

from lobule.core.errors import InputError
from lobule.core.reasons import Reason


@contextmanager
def about(table: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        why = error.reason
        named = Reason(why.code, "{table}: " + why.template, why.values | {"table": table})
        raise type(error)(named) from error


def with_advice(error: InputError, advice: str) -> InputError:
    """`advice` continues the template, for a caller that has a setting which would help."""
    why = error.reason
    return type(error)(Reason(why.code, why.template + advice, why.values))
