import json

import pytest

from tests.slide_kit import save, scene, write_svs


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("map x --mpp abc", "--mpp must be a number"),
        ("map x --workers 1.5", "--workers must be a whole number"),
        ("map x --look slow", "--look is wrong: 'slow' is not one of 'full', 'quick'"),
        ("map", "Missing argument 'inputs'."),
        ("case list --sure", "No such option: --sure"),
    ],
)
def test_a_misused_command_gets_one_plain_line(lobule, words, line):
    run = lobule(*words.split())
    assert (run.code, run.err.count("\n")) == (2, 1)
    assert run.err.startswith(f"lobule: {line}")


def test_a_bare_group_shows_its_help(lobule):
    assert "\nCommands:\n" in lobule("case").err


def test_each_command_that_asks_for_a_scale_takes_the_ways_that_it_names(lobule, tmp_path):
    picture = save(tmp_path / "a.png", scene())
    width = ("--field-width", f"{scene().shape[1] * 8}um")
    assert json.loads(lobule("inspect", picture, *width, "--json").out)["mpp"] == 8
    assert "--field-width" in lobule("demo", picture, "--out", tmp_path / "demo").err
    assert lobule("demo", picture, *width, "--out", tmp_path / "demo").code == 0
    for at_attach, at_assess in ((width, ()), ((), width)):
        case = lobule("case", "add", "--name", "A").out.strip()
        assert lobule("case", "attach", case, picture, *at_attach).code == 0
        [one] = json.loads(lobule("case", "assess", case, *at_assess, "--json").out)["attachments"]
        assert one["mpp"] == one["finding"]["settings"]["mpp"] == 8


def test_a_photographs_scale_spares_the_slide_that_is_attached_with_it(lobule, tmp_path):
    files = write_svs(tmp_path / "a.svs", [scene()], 4), save(tmp_path / "b.png", scene())
    case = lobule("case", "add", "--name", "A").out.strip()
    attached = json.loads(lobule("case", "attach", case, *files, "--mpp", 8, "--json").out)
    assert [one["mpp"] for one in attached["attachments"]] == [None, 8]
    assert lobule("case", "assess", case, "--field-width", "banana").code == 2
