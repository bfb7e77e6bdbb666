import os
import subprocess
import sys
import threading
import webbrowser
from pathlib import Path
from urllib.parse import urlparse

import pytest
from PIL import ImageGrab

from lobule import analyse_slide, open_cases
from lobule.cases.case import ConflictError
from lobule.core.progress import silent
from lobule.desktop.visit import Visit
from lobule.inference import model
from tests.slide_kit import darkness_model, save, scene, write_svs
from tests.tumour.test_classes import shades_model


@pytest.fixture(autouse=True)
def known_model(tmp_path, monkeypatch):
    monkeypatch.setattr(model, "SHIPPED_MODEL", darkness_model(tmp_path / "model"))


def texts_on_show(widget):
    is_label = widget.winfo_class() == "TLabel" and widget.winfo_viewable()
    own = [str(widget["text"])] if is_label else []
    return "\n".join([*own, *map(texts_on_show, widget.winfo_children())])


def heat_on_screen(user):
    """Pixels in the yellow of a suspicious region's outline."""
    canvas = user.window.answer.canvas
    user.root.winfo_pointerxy()
    x, y = canvas.winfo_rootx(), canvas.winfo_rooty()
    box = (x, y, x + canvas.winfo_width(), y + canvas.winfo_height())
    colours = ImageGrab.grab(box, xdisplay=user.display).getcolors(1 << 24)
    return sum(count for count, (r, g, b) in colours if r > 200 and g > 180 and b < 110)


def test_from_an_empty_form_to_a_saved_case_and_its_report(user, tmp_path, monkeypatch):
    window, form, opened = user.window, user.window.form, []
    monkeypatch.setattr(webbrowser, "open", lambda address: not opened.append(address))
    user.type(form.lines["name"], "Ada Example\t570\tA lump\tNone known")
    user.choose(picture := save(tmp_path / "field.png", scene()))
    user.click(form.assess)
    assert "Choose or type a scale" in texts_on_show(form)
    assert heat_on_screen(user) == 0

    user.type(form.scale, "8,0\r")
    user.until(lambda: window.answer.headline["text"] == "Suspicious")
    area = analyse_slide(picture, mpp=8).tumour_area_mm2
    assert f"{area:.2f} of" in window.answer.words["text"] and heat_on_screen(user) > 200

    user.press("Save case")
    assert "120" in texts_on_show(form) and not window.cases.list().cases
    user.send("key", "End", "BackSpace")
    user.press("Save case")
    user.type(form.lines["name"], "Someone Else")
    user.click(form.texts["history"])
    user.send("key", "End", "type", ", so far")
    user.press("Open report")

    [listed] = window.cases.list().cases
    case = window.cases.get(listed.id)
    typed = {"name": "Ada Example", "age": "57", "symptoms": "A lump"}
    assert case.details == typed | {"history": "None known, so far"}
    assert [one.finding.tissue.tumour_area_mm2 for one in case.attachments] == [area]
    assert Path(urlparse(*opened).path).read_bytes().startswith(b"%PDF")

    user.press("New case")
    user.click(form.texts["history"])
    user.send("key", "ctrl+z")
    assert not any(form.details().values()) and heat_on_screen(user) == 0


def test_the_model_in_use_assesses_and_its_class_is_shown(user, tmp_path, monkeypatch):
    window, subtypes = user.window, shades_model(tmp_path / "subtypes", ["ductal", "lobular"], [])
    monkeypatch.setattr(window.cases.models, "in_use", lambda: subtypes)
    user.choose(write_svs(tmp_path / "slide.svs", [scene()], mpp=8))
    user.click(window.form.assess)
    user.until(lambda: window.answer.headline["text"] == "No decision")
    assert "not a benign result" in window.answer.words["text"]
    assert "Most probable class: ductal." in window.answer.words["text"]


def test_the_window_answers_while_it_assesses_and_can_stop(user, tmp_path, monkeypatch):
    window, may_go_on = user.window, threading.Event()

    def held(*arguments, **options):
        assert may_go_on.wait(120)
        return analyse_slide(*arguments, **options)

    monkeypatch.setattr("lobule.desktop.window.analyse_slide", held)
    user.choose(write_svs(tmp_path / "slide.svs", [scene()], mpp=8))
    assert not window.form.scale.winfo_viewable()
    user.click(window.form.assess, wait=False)
    user.click(window.form.texts["symptoms"], wait=False)
    user.send("type", "typed meanwhile")
    assert window.form.details()["symptoms"] == "typed meanwhile" and window.background.is_busy
    user.click(window.buttons["Stop"], wait=False)
    may_go_on.set()
    user.until(lambda: window.status["text"] == "Stopped.")
    assert window.answer.headline["text"] == "Not assessed yet"


def test_no_answer_stays_beside_a_picture_or_scale_that_did_not_make_it(user, tmp_path):
    window, headline = user.window, user.window.answer.headline
    (tmp_path / "bad.svs").write_text("not a slide")
    user.choose(tmp_path / "bad.svs")
    assert "bad.svs" in texts_on_show(window.form) and window.form.assess.instate(["disabled"])
    user.choose(save(tmp_path / "grey.png", scene()[..., 1]))
    user.type(window.form.scale, "8\r")
    user.until(lambda: headline["text"] == "Cannot assess")
    assert "not a benign result" in window.answer.words["text"]
    user.type(window.form.scale, "1")
    assert headline["text"] == "Not assessed yet"


def test_unsaved_work_is_not_dropped_without_asking(user, monkeypatch):
    asked = []
    monkeypatch.setattr("tkinter.messagebox.askokcancel", lambda *words, **_: asked.append(words))
    user.type(user.window.form.lines["name"], "Ada")
    user.press("New case")
    user.window.close()
    assert len(asked) == 2 and user.window.form.details()["name"] == "Ada"


@pytest.mark.skipif(sys.platform != "linux", reason="only X11 can lack a display")
@pytest.mark.parametrize(
    ("before", "cause"), [("pass", "cannot open"), ("sys.modules['tkinter'] = None", "no Tk")]
)
def test_no_display_or_no_tk_is_one_line(before, cause):
    script = f"import sys; {before}; from lobule.cli.main import main; main(['desktop'])"
    without = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    ran = subprocess.run(
        [sys.executable, "-c", script], env=without, capture_output=True, text=True
    )
    assert ran.returncode == 2 and ran.stderr.count("\n") == 1 and cause in ran.stderr


def test_a_photographs_scale_is_drawn_or_typed_and_kept_and_it_is_analysed_once(
    user, tmp_path, monkeypatch
):
    window, form, canvas = user.window, user.window.form, user.window.answer.canvas
    answers = iter(["2 mm", "Bench 4x"])
    monkeypatch.setattr("tkinter.simpledialog.askstring", lambda *_, **__: next(answers))
    monkeypatch.setattr("lobule.tumour.analysis.analyse_slide", pytest.fail)  # the case's own
    user.choose(picture := save(tmp_path / "field.png", scene()))  # 500 pixels across
    user.click(form.measure)
    x, y, width = canvas.winfo_rootx(), canvas.winfo_rooty() + 40, canvas.winfo_width()
    shown = min(width, canvas.winfo_height() * 500 // len(scene()))
    user.send("mousemove", x + width // 2 - shown // 4, y, "mousedown", 1)
    user.send("mousemove", x + width // 2 + shown // 4, y, "mouseup", 1)
    assert float(form.scale.get()) == pytest.approx(8, rel=0.01)

    form.scale.set("40x/20")
    user.click(form.assess)
    assert "no eyepiece's circle" in texts_on_show(form)
    form.scale.set("4 mm")
    user.click(form.keep)
    user.choose(picture)
    assert form.scale["values"][0] == "Bench 4x"
    user.type(form.scale, "bench 4x\r")
    user.until(lambda: window.answer.headline["text"] == "Suspicious")
    user.type(form.lines["name"], "Ada")
    user.press("Save case")
    [one] = window.visit.case.attachments
    assert one.mpp == 8 and one.finding.signal == "suspicious"


def test_saving_again_never_overwrites_a_colleague_unasked():
    with open_cases() as cases:
        visit, form = Visit(cases), {"name": "Ada", "age": "50", "history": ""}
        case = visit.save(form, None, None, None, silent)
        cases.update(case.id, age=61, history="A colleague's")
        for _ in range(2):
            assert visit.save(form, None, None, None, silent).details["age"] == "61"
        with pytest.raises(ConflictError, match="61 years"):
            visit.save(form | {"age": "52"}, None, None, None, silent)
        saved = visit.save(form | {"age": "52"}, None, None, None, silent)
        assert (saved.details["age"], saved.details["history"]) == ("52", "A colleague's")
