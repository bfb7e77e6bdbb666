import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.served import serving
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
    run_blocks(page, tmp_path)
    assert [name for name in made if not (tmp_path / name).exists()] == []


def run_blocks(page, folder):
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S
    )
    script = "".join(
        code if kind == "sh" else f"python <<'END'\n{code}END\n" for kind, code in blocks
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, check=True)


def test_the_api_example_runs(tmp_path, monkeypatch, capsys):
    [code] = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/workbench.md").read_text("utf-8"), re.S
    )
    monkeypatch.setenv("LOBULE_TOKEN", "a" * 20)
    with serving("--store", tmp_path) as served:
        exec(code.replace("http://127.0.0.1:8000", served.origin), {})
    assert capsys.readouterr().out.startswith("malignant 0.9")


@pytest.mark.parametrize("page", PAGES)
def test_the_reference_is_current(page):
    assert (ROOT / "docs" / page).read_text("utf-8") == PAGES[page](), "run make docs"


def test_the_cells_tutorial_runs(tmp_path, shared):
    """On 24 of the UCSB fields, each as a patient of its own."""
    fields = shared / "images/fields/ucsb"
    rows = [
        f"{path},{label},{path.stem}\n"
        for label in ("benign", "malignant")
        for path in sorted(fields.glob(f"*/{label}/*.jpg"))[::2][:12]
    ]
    (tmp_path / "pictures.csv").write_text("path,label,patient\n" + "".join(rows))
    run_blocks("tutorial-cells.md", tmp_path)
    assert (tmp_path / "evaluation.html").exists() and (tmp_path / "nuclei.json").exists()


def build_site(root, out):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", out]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def test_the_site_has_sound_links_and_a_search_and_loads_nothing_from_elsewhere(tmp_path):
    built = build_site(ROOT, tmp_path)
    assert built.returncode == 0, built.stderr
    index = (tmp_path / "search/search_index.json").read_text("utf-8").lower()
    for words in ("whole-slide image", "foundation model", "multiple-instance", "fine-tuning"):
        assert words in index
    pages = "".join(page.read_text("utf-8") for page in tmp_path.glob("*.html"))
    assert re.findall(r'<(?!a )[^>]*(?:src|href)="(?:https?:)?//[^"]*', pages) == []


def test_a_broken_link_or_anchor_fails_the_site(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/README.md").write_text("[a](lost.md) [b](README.md#nowhere)")
    (tmp_path / "mkdocs.yml").write_text(f"INHERIT: {ROOT / 'mkdocs.yml'}\nhooks: []\nnav: []")
    built = build_site(tmp_path, tmp_path / "site")
    warnings = [line for line in built.stderr.splitlines() if line.startswith("WARNING")]
    assert built.returncode != 0
    assert len(warnings) == 2 and "lost.md" in warnings[0] and "#nowhere" in warnings[1]
