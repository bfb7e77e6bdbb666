import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.write_reference import PAGES

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not shutil.which("sh"), reason="the tutorials are written for a POSIX shell")
@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("tutorial-slides.md", ["results/summary.csv", "results/strict/overlay.png", "report.pdf"]),
        ("tutorial-tables.md", ["calls.xlsx", "evaluation.html", "my-calls.csv", "clusters.png"]),
    ],
)
def test_the_tutorial_runs(tmp_path, page, made):
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S
    )
    script = "".join(
        code if kind == "sh" else f"python <<'END'\n{code}END\n" for kind, code in blocks
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert [name for name in made if not (tmp_path / name).exists()] == []


@pytest.mark.parametrize("page", PAGES)
def test_the_reference_is_current(page):
    assert (ROOT / "docs" / page).read_text("utf-8") == PAGES[page](), "run make docs"


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target}"
        for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert broken == []
