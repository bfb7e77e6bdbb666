"""A request that is sent again, because its reply was lost, adds nothing a second time."""

import threading
from collections.abc import Callable, Hashable
from typing import Annotated

from fastapi import Query

from lobule.cases.case import Case

_REMEMBERED = 1000

Once = Annotated[
    str | None,
    Query(max_length=100, description="A random key. A repeat with the same key adds nothing."),
]


class Repeats:
    """What each recent key has added, while the server runs. It holds no patient's details."""

    def __init__(self) -> None:
        self._added: dict[Hashable, str] = {}
        self._lock = threading.Lock()

    def once(self, key: str | None, kind: Hashable, add: Callable[[], Case]) -> tuple[str, bool]:
        """The reference of what `add` gave, now or for this key before; and whether before."""
        if key is None:
            return add().reference, False
        with self._lock:  # the first request may still be under way
            is_repeat = (key, kind) in self._added
            if not is_repeat:
                self._added[key, kind] = add().reference
                if len(self._added) > _REMEMBERED:
                    del self._added[next(iter(self._added))]
            return self._added[key, kind], is_repeat
