"""Why something was refused or decided: a code with values, which each interface puts in words."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

Naming = Callable[[str], str]
"""What an interface calls the setting or field that the library knows by this name."""

# Stored templates come from users' files too, so they never reach `str.format`.
_PLACE = re.compile(r"\{(@?)(\w+)(?::(,?(?:\.\d)?[gf%]?))?\}")


def as_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Reason:
    """Programs read `code` and `values`, and never the words.

    In `template`, `{size:.1f}` is one of the values, and `{@mpp}` is the setting `mpp`.
    """

    code: str
    template: str
    values: dict[str, "Reason | str | int | float"] = field(default_factory=dict)

    def words(self, naming: Naming = as_flag) -> str:
        def fill(place: re.Match[str]) -> str:
            is_setting, name, style = place.groups("")
            if is_setting:
                return naming(name)
            value = self.values.get(name, place[0])
            if isinstance(value, Reason):
                return value.words(naming)
            return value if isinstance(value, str) else format(value, style)

        return _PLACE.sub(fill, self.template)

    def __str__(self) -> str:
        return self.words()


def because(code: str, template: str, /, **values: Reason | str | float) -> Reason:
    """A reason with its values. Users' text goes into those, never into the template."""
    return Reason(code, template, values)


def plain(code: str, text: str) -> Reason:
    """A reason in finished words, which name no setting."""
    return because(code, "{text}", text=text)
