"""The work on one slide, wherever it runs."""

import errno
import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import msgspec

from lobule import __version__
from lobule.cohort.folders import belongs_to_another, folders_for
from lobule.cohort.outcome import Outcome, failure
from lobule.core.errors import InputError, LobuleError, describe, reason_of
from lobule.core.files import file_sha256
from lobule.core.progress import Progress
from lobule.core.reasons import Reason, because
from lobule.results.analysis import Analysis
from lobule.results.folder import locked
from lobule.results.options import Options
from lobule.results.registry import analysis_named
from lobule.results.result import Result
from lobule.slides.fingerprint import fingerprint, is_complete
from lobule.slides.opening import open_slide, usable_scale
from lobule.slides.slide import SAME_SCALE

_MAX_FOLDERS = 100


class RunStoppedError(LobuleError):
    """Every other slide would fail in the same way."""


@dataclass(frozen=True)
class SharedWork:
    """What all the slides of a run share. A worker loads the analysis from it, once."""

    analysis: str
    options: Options
    identity: bytes
    threads: int
    again: bool
    lobule_version: str


@dataclass(frozen=True)
class Job:
    slide: Path
    folder: Path
    shared: SharedWork
    mpp: float | None = None
    """The slide's own, from a manifest."""
    yields_scale: bool = False
    """Whether a scale that the file states comes before that of the options."""


def analyse_one(job: Job, progress: Progress, loaded: Analysis | None = None) -> Outcome:
    """Analyse a slide, unless its folder has that result already. A failure is an outcome too."""
    analysis = loaded or _workers_analysis(job.shared)
    if not job.folder.parent.is_dir():
        raise RunStoppedError(f"a worker cannot see {job.folder.parent}: use a shared folder")
    try:
        analysis, remarks = _at_own_scale(analysis, job)
        if earlier := None if job.shared.again else _earlier(analysis, job):
            folder, (record, doubt) = earlier
            return Outcome(job.slide, record, folder, True, doubt, remarks)
        result, folder, in_the_way = _saved(analysis.run(job.slide, progress), job, progress)
        return Outcome(
            job.slide, result.record(), folder, False, result.doubt, remarks + in_the_way
        )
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
def _workers_analysis(shared: SharedWork) -> Analysis:
    if shared.lobule_version != __version__:
        wanted = shared.lobule_version
        raise RunStoppedError(f"a worker has Lobule {__version__}: install {wanted} there")
    try:
        analysis = analysis_named(shared.analysis)(shared.options, shared.threads)
        if msgspec.json.encode(analysis.identity()) != shared.identity:
            raise InputError("its files differ from those of the run, or its precision does")
    except (LobuleError, OSError) as error:
        raise RunStoppedError(f"a worker cannot use the model: {describe(error)}") from None
    return analysis


def _at_own_scale(analysis: Analysis, job: Job) -> tuple[Analysis, tuple[Reason, ...]]:
    if job.mpp is not None:
        return analysis.at_scale(job.mpp), ()
    if not (job.yields_scale and (stated := usable_scale(job.slide))):
        return analysis, ()
    is_same = math.isclose(analysis.options.mpp or 0, stated.mpp, rel_tol=SAME_SCALE)
    template = (
        "Read at its own {mpp:.3g} µm per pixel: the scale given is for files that state none"
    )
    remarks = () if is_same else (because("scale_kept", template, mpp=stated.mpp),)
    return analysis.at_scale(None), remarks


def _saved(result: Result, job: Job, progress: Progress) -> tuple[Result, Path, tuple[Reason, ...]]:
    """A folder with a file that was changed since it was written is left as it is."""
    remarks: tuple[Reason, ...] = ()
    for folder in islice(folders_for(job.slide, job.folder), _MAX_FOLDERS):
        try:
            with locked(folder):
                if belongs_to_another(result.layout, folder, result.provenance.slide):
                    continue
                return result.written_to(folder, progress), folder, remarks
        except InputError as error:
            if error.reason.code == "output_unwritable" or not folder.exists():
                raise
        template = "The folder {folder} was changed after it was written, so it is kept as it is"
        remarks = remarks or (because("folder_kept", template, folder=folder.name),)
    raise InputError(f"{job.slide.name} has {_MAX_FOLDERS} changed results: move some away")


def _earlier(analysis: Analysis, job: Job) -> tuple[Path, Any] | None:
    for folder in takewhile(Path.is_dir, folders_for(job.slide, job.folder)):
        if found := _finished(analysis, job.slide, folder):
            return folder, found
    return None


def _finished(analysis: Analysis, path: Path, folder: Path) -> Any:
    """The record and doubt of the folder's result, if that is whole and is what would be made."""
    layout = analysis.result_type.layout
    try:
        stored = layout.read(folder)
        made = stored.provenance
        if not analysis.is_current(stored):
            return None
        changed = {name for name, sha in stored.files.items() if file_sha256(folder / name) != sha}
        if changed.difference(layout.editable):
            return None
        with open_slide(path, analysis.options.mpp) as slide:
            content = fingerprint(slide.files)
        if (slide.name, content.sha256) != (made.slide.file, made.slide.sha256):
            return None
        is_same = is_complete(content.covers) or slide.stamp == made.slide.stamp
        return analysis.reopen(folder) if is_same else None
    except (InputError, OSError):
        return None
