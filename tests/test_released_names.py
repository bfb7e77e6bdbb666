"""Every command, option and name that the manual of a release shows keeps working.

A release's list has three paragraphs: commands with their options, dotted names with their
parameters, and the classes of results with their members. Never take a name out of one.
"""

import inspect
import pkgutil
from pathlib import Path

import pytest
import typer

from lobule.cli.main import build_app
from scripts.write_reference import RESULTS

LISTS = sorted((Path(__file__).parent / "stored").glob("names-*.txt"))


def paragraph(number):
    texts = (path.read_text().split("\n\n")[number] for path in LISTS)
    return [line.split() for text in texts for line in text.splitlines()]


def test_commands_and_their_options():
    root, lost = typer.main.get_command(build_app()), []
    for _, *words in paragraph(0):
        path, command = [word for word in words if not word.startswith("-")], root
        for word in path:
            command = command.commands[word]
        offered = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)}
        lost += [(*path, flag) for flag in words[len(path) :] if flag not in offered]
    assert len(paragraph(0)) > 30 and lost == []


@pytest.mark.parametrize("line", paragraph(1), ids=lambda line: line[0])
def test_dotted_names_and_their_parameters(line):
    name, *parameters = line
    value = pkgutil.resolve_name(name)
    if parameters:
        inspect.signature(value).bind_partial(**dict.fromkeys(by_keyword(value, parameters)))


def by_keyword(function, names):
    known = inspect.signature(function).parameters
    return [n for n in names if n not in known or known[n].kind != known[n].POSITIONAL_ONLY]


@pytest.mark.parametrize("line", paragraph(2), ids=lambda line: line[0])
def test_results_and_their_members(line):
    name, *members = line
    [home] = [path for path in RESULTS if path.endswith(f".{name}")]
    kind = pkgutil.resolve_name(f"lobule.{home}")
    fields = {field for base in kind.__mro__ for field in inspect.get_annotations(base)}
    assert set(members) <= fields | set(dir(kind))
