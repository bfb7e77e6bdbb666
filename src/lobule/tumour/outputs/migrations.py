"""Bringing an older `result.json` up to date. It keeps the decision that it was given."""

from typing import Any

from lobule.tissue.status import Status

_SHIPPED_WITH_VERSION_1 = "33cb0ee5c83832a5999e4f3e7cdbe860f5be617ab13c8d0233733ad0a97d298b"


def passes_and_rules(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one pass, kept only its tumour probability, and allowed more to go unseen."""
    made = old["provenance"]
    finds = "carcinoma" if made["model"]["sha256"] == _SHIPPED_WITH_VERSION_1 else "tumour"
    model = made["model"] | {
        "finds": finds,
        "classes": ["other", "tumour"],
        "tumour_classes": ["tumour"],
    }
    only = {
        "look": "first",
        "model": model,
        "sampling": made["sampling"],
        "runtime": made["runtime"],
    }
    return old | {
        "why": {"code": "stored", "template": "{text}", "values": {"text": old["reason"]}},
        "rule": {"least_mm2": 0.1, "focus_mm2": 0.1},
        "remainder": {"share": 1 / 3, "patch_mm2": None, "statuses": [Status.BLUR, Status.UNREAD]},
        "passes": [only] if made["sampling"]["windows"] else [],
        "close_ups": [],
        "provenance": made | {"model": model},
    }


def weak_regions_as_tumour(old: dict[str, Any]) -> dict[str, Any]:
    """Version 2 measured weak regions as tumour, and keeps those figures.

    Its map holds no outline of its tissue, and so goes on counting whole squares.
    """
    return old | {
        "accepted_regions": [],
        "tumour_includes_weak": True,
        "provenance": old["provenance"] | {"analysis": "map", "analysis_version": 1},
    }
