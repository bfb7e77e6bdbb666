"""Writes docs/commands.md and docs/library.md from the code. `make docs` runs it."""

import dataclasses
import inspect
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Unpack, get_args, get_origin

import typer

from lobule.cells.analysis import CellKeywords
from lobule.cli.main import build_app
from lobule.ihc.analysis import IhcKeywords
from lobule.results.layers import Detections
from lobule.results.result import Result
from lobule.tiles.options import TileKeywords
from lobule.tumour.options import MapKeywords

DOCS = Path(__file__).parents[1] / "docs"
_KEYWORDS = (MapKeywords, CellKeywords, IhcKeywords, TileKeywords)
# What a result offers to the rest of Lobule, and not to its users.
_INTERNAL = {
    "files", "headline", "highlights", "region_figures", "case_files", "particulars", "written_to",
    "close_up_weights", "in_parts", "csv", "unpack",
}  # fmt: skip
_COMPUTED = (property, cached_property)
GENERATED = "Generated from the code by `make docs`."


def commands() -> str:
    root = typer.main.get_command(build_app())
    lines = [
        "# Commands\n",
        f"{GENERATED} Results go to standard output, progress and notes to standard error.",
        "Exit 0 is success, 1 a batch in which some items failed, and 2 bad input.\n",
        *_command(root, "lobule"),
    ]
    return "\n".join(lines)


def _command(command: Any, name: str) -> Iterator[str]:
    children = getattr(command, "commands", {})
    for word in sorted(children):
        yield from _command(children[word], f"{name} {word}")
    if children:
        return
    context = command.context_class(command, info_name=name)
    yield f"## {name}\n\n{inspect.cleandoc(command.help)}\n"
    yield f"    {name} {' '.join(command.collect_usage_pieces(context))}\n"
    yield "| option | meaning |\n| --- | --- |"
    for record in filter(None, (each.get_help_record(context) for each in command.params)):
        option, meaning = (" ".join(text.split()).replace("|", r"\|") for text in record)
        yield f"| `{option}` | {meaning} |"
    yield ""


def library() -> str:
    lines = [f"# Library\n\n{GENERATED} Every expected failure is a `lobule.LobuleError`.\n"]
    for package in ("lobule", "lobule.estimators", "lobule.clinical"):
        module = import_module(package)
        lines.append(f"## {package}\n")
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                lines += _entry(f"{package}.{name}", value)
    lines.append("## What they return\n")
    for path in RESULTS:
        module_name, _, name = path.rpartition(".")
        lines += _result(name, getattr(import_module(f"lobule.{module_name}"), name))
    return "\n".join(lines)


RESULTS = (
    "slides.slide.Slide",
    "cells.result.CellResult",
    "cells.summary.CellSummary",
    "cells.counts.Counts",
    "cells.cells.Cells",
    "ihc.result.IhcResult",
    "ihc.nuclei.StainedNuclei",
    "tumour.result.SlideResult",
    "tumour.regions.Region",
    "tiles.tile_set.TileSet",
    "validation.evaluate.ResultsEvaluation",
    "validation.operating_point.OperatingPoint",
    "evaluation.paired.Comparison",
    "training.train.Trained",
    "training.evaluate.PatchEvaluation",
    "tables.table.Table",
    "cytology.calls.Calls",
    "cytology.calls.Call",
    "cytology.cluster.Clusters",
    "clinical.calculation.Calculation",
    "cytology.external_validation.ModelValidation",
    "cytology.model.TableModel",
    "cytology.evaluate.TableEvaluation",
    "cases.service.Cases",
    "cases.case.Case",
    "cases.specimen.Specimen",
    "cases.specimen.Assessment",
    "cases.specimen.Offer",
    "papers.results.Reproduction",
)


def _signature(function: Any) -> str:
    """Names and plain defaults: annotations print differently in each version of Python."""
    if inspect.isclass(function) and issubclass(function, Exception):
        return ""
    shown = [
        each.replace(
            annotation=each.empty,
            default=...
            if callable(each.default) and each.default is not each.empty
            else each.default,
        )
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")


def _entry(name: str, value: Any) -> list[str]:
    return [
        f"### {name}\n",
        f"    {name}{_signature(value)}\n",
        inspect.cleandoc(value.__doc__ or "") + "\n",
        *_keywords(value),
    ]


def _keywords(function: Any) -> list[str]:
    """Those that `**options` or `**inputs` stands for, where a `TypedDict` names them."""
    annotations = getattr(function, "__annotations__", {})
    hint = annotations.get("options") or annotations.get("inputs")
    if isinstance(hint, str) and hint.startswith("Unpack["):
        hint = eval(hint, {"Unpack": Unpack} | {one.__name__: one for one in _KEYWORDS})
    if get_origin(hint) is not Unpack:
        return []
    names = ", ".join(f"`{name}`" for name in get_args(hint)[0].__annotations__)
    return [f"Options: {names}.\n"]


def _result(name: str, kind: type) -> list[str]:
    names = (
        [one.name for one in dataclasses.fields(kind)]
        if dataclasses.is_dataclass(kind)
        else inspect.get_annotations(kind)
    )
    fields = [f"`{field}`" for field in names if field[0] != "_"]
    lines = [f"### {name}\n", *([f"Fields: {', '.join(fields)}.\n"] if fields else [])]
    own = [base for base in reversed(kind.__mro__) if base.__module__.startswith("lobule")]
    for member, value in {k: v for base in own for k, v in vars(base).items()}.items():
        if member in _INTERNAL and issubclass(kind, Result | Detections):
            continue
        value = getattr(value, "__func__", value)
        if member[0] != "_" and (inspect.isfunction(value) or isinstance(value, _COMPUTED)):
            call = _signature(value).replace("cls, ", "") if inspect.isfunction(value) else ""
            summary = (inspect.getdoc(value) or "").partition("\n")[0]
            lines.append(f"- `{member}{call}` {summary}".rstrip())
    return [*lines, ""]


PAGES = {"commands.md": commands, "library.md": library}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write(), encoding="utf-8")
