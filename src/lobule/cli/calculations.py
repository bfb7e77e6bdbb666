"""A calculator's inputs as options, and its result as text."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any

import typer

from lobule.cli.output import print_table
from lobule.clinical.fields import Field

if TYPE_CHECKING:
    from lobule.clinical.calculation import Calculation


def option(name: str, kind: Any, *flags: str, default: object = None, **settings: Any) -> Parameter:
    """An option for a command whose signature is put together from data."""
    described = typer.Option(default, *flags, show_default=False, **settings)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=described, annotation=kind)


def set_options(command: Callable[..., None], options: list[Parameter]) -> Callable[..., None]:
    command.__signature__ = Signature(options)  # type: ignore[attr-defined]
    command.__annotations__ = {one.name: one.annotation for one in options}
    return command


def field_option(field: Field) -> Parameter:
    flags = [f"--{name.replace('_', '-')}" for name in (field.name, *field.aliases[:1])]
    remark = "[required]" if field.required else field.default and f"[default: {field.default}]"
    text = f"{field.label}: {field.expected}. {field.help} {remark or ''}"
    return option(field.name, str | None, *flags, metavar="VALUE", help=" ".join(text.split()))


def print_calculation(result: "Calculation") -> None:
    typer.secho(result.headline, bold=True)
    if result.table:
        typer.echo()
        print_table(result.table[0], result.table[1:])
    sections = {
        "Given": [f"{label}: {value}" for label, value in result.inputs.items()],
        "Assumed": [f"{label}: {value}" for label, value in result.assumed.items()],
        "How": result.steps,
        "Notes": result.notes,
        "Source": [result.source],
    }
    for heading, lines in sections.items():
        if lines:
            typer.echo("\n  ".join([f"\n{heading}", *lines]))
