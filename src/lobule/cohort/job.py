"""The work on one slide, wherever it runs."""

import errno
import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from lobule import __version__
from lobule.cohort.analysis import Analysis, Result
from lobule.cohort.folders import belongs_to_another, claimed, folders_for
from lobule.cohort.outcome import Outcome, failure
from lobule.core.errors import InputError, LobuleError, describe, reason_of
from lobule.core.files import file_sha256
from lobule.core.progress import Progress
from lobule.core.reasons import Reason, because
from lobule.slides.fingerprint import fingerprint, is_complete
from lobule.slides.opening import open_slide, usable_scale
from lobule.slides.slide import SAME_SCALE
from lobule.tumour.options import SlideOptions

_MOST_FOLDERS = 100


class RunStoppedError(LobuleError):
    """Every other slide would fail in the same way."""


@dataclass(frozen=True)
class SharedWork:
    """What all the slides of a run share."""

    analysis: Analysis[Any]
    identity: Hashable
    threads: int
    again: bool
    version: str


@dataclass(frozen=True)
class Job:
    slide: Path
    folder: Path
    options: SlideOptions
    recipe: SharedWork
    yields_scale: bool = False
    """Whether a scale that the file states comes before that of `options`."""


def analyse_one(job: Job, progress: Progress, models: Any = None) -> Outcome:
    analysis, models = job.recipe.analysis, models or _workers_models(job.recipe)
    if not job.folder.parent.is_dir():
        raise RunStoppedError(f"a worker cannot see {job.folder.parent}: use a shared folder")
    try:
        job, remarks = _at_own_scale(job)
        earlier = None if job.recipe.again else _earlier(job)
        if earlier:
            folder, (record, doubt) = earlier
        else:
            result = analysis.run(job.slide, job.options, models, progress)
            folder, in_the_way = _saved(result, job)
            remarks += in_the_way
            record, doubt = analysis.describe(result)
        return Outcome(job.slide, dict(record), folder, bool(earlier), doubt, remarks)
    except (LobuleError, OSError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            kept = "Finished results are kept: make room and run the same command again"
            raise RunStoppedError(f"{describe(error)}. {kept}") from None
        return failure(job.slide, reason_of(error))
    except Exception as error:
        cause = f"{type(error).__name__}: {describe(error)}"
        template = "{name} met an unexpected error ({cause})"
        return failure(job.slide, because("fault", template, name=job.slide.name, cause=cause))


def stated_mpp(slide: Path, progress: Progress) -> float | None:
    """0 if it states no scale, and None if it does not open."""
    try:
        return scale.mpp if (scale := usable_scale(slide)) else 0.0
    except Exception:  # analysing it will give the reason
        return None


def content_checksum(slide: Path, progress: Progress) -> str | None:
    try:
        with open_slide(slide) as opened:
            return fingerprint(opened.files).sha256
    except Exception:  # analysing it will give the reason
        return None


@lru_cache(maxsize=1)
def _workers_models(recipe: SharedWork) -> Any:
    if recipe.version != __version__:
        raise RunStoppedError(f"a worker has Lobule {__version__}: install {recipe.version} there")
    try:
        models = recipe.analysis.load(recipe.threads)
        if recipe.analysis.identity(models) != recipe.identity:
            raise InputError("its files differ from those with which the run began")
    except (LobuleError, OSError) as error:
        raise RunStoppedError(f"a worker cannot use the model: {describe(error)}") from None
    return models


def _at_own_scale(job: Job) -> tuple[Job, tuple[Reason, ...]]:
    if not (job.yields_scale and (stated := usable_scale(job.slide))):
        return job, ()
    is_same = math.isclose(job.options.mpp or 0, stated.mpp, rel_tol=SAME_SCALE)
    template = (
        "Read at its own {mpp:.3g} µm per pixel: the scale given is for files that state none"
    )
    remarks = () if is_same else (because("scale_kept", template, mpp=stated.mpp),)
    return replace(job, options=job.options.with_scale(None)), remarks


def _saved(result: Result, job: Job) -> tuple[Path, tuple[Reason, ...]]:
    """A folder with a file that was changed since it was written is left as it is."""
    remarks: tuple[Reason, ...] = ()
    for folder in islice(folders_for(job.slide, job.folder), _MOST_FOLDERS):
        try:
            with claimed(folder):
                if belongs_to_another(job.recipe.analysis, folder, result.provenance.slide):
                    continue
                return result.save(folder), remarks
        except InputError as error:
            if error.reason.code == "output_unwritable":
                raise
        template = "The folder {folder} was changed after it was written, so it is kept as it is"
        remarks = remarks or (because("folder_kept", template, folder=folder.name),)
    raise InputError(f"{job.slide.name} has {_MOST_FOLDERS} changed results: move some away")


def _earlier(job: Job) -> tuple[Path, Any] | None:
    folders = takewhile(Path.is_dir, folders_for(job.slide, job.folder))
    return next(((one, result) for one in folders if (result := _finished(job, one))), None)


def _finished(job: Job, folder: Path) -> Any:
    """The description of the folder's result, if that is whole and is what this job would make."""
    recipe, analysis = job.recipe, job.recipe.analysis
    try:
        stored = analysis.read(folder)
        made = stored.provenance
        is_current = analysis.is_current(stored, job.options, recipe.identity)
        if made.lobule_version != recipe.version or not is_current:
            return None
        changed = {name for name, sha in stored.files.items() if file_sha256(folder / name) != sha}
        if changed.difference(analysis.editable):
            return None
        with open_slide(job.slide, job.options.mpp) as slide:
            content = fingerprint(slide.files)
        if (slide.name, content.sha256) != (made.slide.file, made.slide.sha256):
            return None
        is_same = is_complete(content.covers) or slide.stamp == made.slide.stamp
        return analysis.reopen(folder) if is_same else None
    except (InputError, OSError):
        return None
