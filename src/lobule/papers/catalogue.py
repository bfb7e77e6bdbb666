"""The papers that `reproduce` knows. Each is a module here with `reproduce` and `FIGURES`."""

import os
from importlib import import_module
from pathlib import Path

from lobule.core.errors import InputError, refusal
from lobule.core.figure_files import figure_outputs
from lobule.core.files import existing
from lobule.core.progress import Progress, silent
from lobule.papers.results import FIGURE_KIND, Options, Reproduction

TABLE_PAPERS = ("apc", "hcid", "rfcm", "forest")
IMAGE_PAPERS = ("densenet", "recurrent")
MAX_REPEATS = 10_000

PathLike = str | os.PathLike[str]


def reproduce(
    name: str,
    data: PathLike | None = None,
    *,
    out: PathLike | None = None,
    format: str = "png",
    sheet: str | None = None,
    columns: str | None = None,
    label: str | None = None,
    positive: str | None = None,
    repeats: int | None = None,
    epochs: int | None = None,
    patches: int | None = None,
    splits: PathLike | None = None,
    weights: PathLike | None = None,
    progress: Progress = silent,
) -> Reproduction:
    """Recompute a paper's tables and figures, and save the figures in the folder `out` if given.

    Their `format` is "png", "svg" or "pdf". Without `data`, a table paper uses a packaged copy.
    The options after `repeats` are for the image papers.
    """
    paper, papers = name.strip().lower().replace("-", ""), TABLE_PAPERS + IMAGE_PAPERS
    if paper not in papers:
        raise InputError(f"there is no paper '{name}'; choose from {', '.join(papers)}")
    for_images = {"epochs": epochs, "patches": patches, "splits": splits, "weights": weights}
    for option, value in for_images.items():
        if value is not None and paper in TABLE_PAPERS:
            raise _misuse(option, f"is only for {' and '.join(IMAGE_PAPERS)}")
    for option, count in (("repeats", repeats), ("epochs", epochs), ("patches", patches)):
        if count is not None and count < 1:
            raise _misuse(option, "must be 1 or more")
    if (repeats or 0) > MAX_REPEATS:
        raise _misuse("repeats", f"must be at most {MAX_REPEATS:,}")
    if out is not None and Path(out).exists() and not Path(out).is_dir():
        raise refusal("not_a_folder", "{path} is a file, but {@out} takes a folder", path=str(out))
    for_tables = {"columns": columns, "label": label, "positive": positive, "sheet": sheet}
    for option, value in for_tables.items():
        if value is not None and (data is None or paper in IMAGE_PAPERS):
            raise _misuse(option, "is only for a table given with {@data}")
    options = Options(
        _path(data), repeats, epochs, patches, _path(splits), _path(weights), progress, **for_tables
    )
    module = import_module(f"lobule.papers.{paper}")
    if out is not None:
        figure_outputs(out, module.FIGURES, format, FIGURE_KIND, [options.data])
    result: Reproduction = module.reproduce(options)
    if out is not None:
        result.save_figures(Path(out), [options.data], format)
    return result


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else existing(path)


def _misuse(setting: str, template: str) -> InputError:
    return refusal("bad_setting", "{@" + setting + "} " + template)
