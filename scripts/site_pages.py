"""A hook for MkDocs, which puts the README and its neighbours beside the pages of docs/."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
_FROM_OUTSIDE = (
    "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "tests/results/toy_analysis.py",
)  # fmt: skip


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name in _FROM_OUTSIDE:
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace("](docs/", "](").replace("](../", "](")
