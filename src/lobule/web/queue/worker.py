"""A case's analysis and the learning of a model, as tasks for the server's worker process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lobule.cases.store.jobs import Job
from lobule.cases.store.models import LearningJob
from lobule.core.errors import LobuleError, reason_of
from lobule.core.progress import Progress
from lobule.core.reasons import Reason
from lobule.core.worker import CancelledError

if TYPE_CHECKING:
    from lobule.inference.model import PatchModel


@dataclass(frozen=True)
class Request:
    store: str | None
    model: Path | None
    job: Job


@dataclass(frozen=True)
class Fault:
    """An unexpected error, without its message, which may name a patient."""

    traceback: str


def assess(request: Request, progress: Progress) -> Reason | Fault | None:
    """Do a job's analyses. Returns None, or why they failed."""
    return _failure_of(partial(_assess, request, progress))


def learn(request: tuple[str | None, LearningJob], progress: Progress) -> Reason | Fault | None:
    """Learn a model, and keep it beside the store. Returns None, or why that failed."""
    from lobule.web.queue.learning_task import learn_and_keep

    return _failure_of(partial(learn_and_keep, *request, progress))


def _assess(request: Request, progress: Progress) -> None:
    from lobule.cases.service import open_cases

    model, job = _model(request.model), request.job
    # Whoever queued it was warned of any signed specimen.
    with open_cases(request.store).warning(lambda _: None) as cases:
        case = cases.get(job.case_id)
        parts = [part for part in case.parts if part.only.number in job.specimens]
        for wanted in ([case] if None in job.specimens else []) + parts:
            cases.assess(wanted, again=job.again, model=model, progress=progress)
        case = cases.get(case)
        attached = {one.number: one for one in case.attachments}
        for number, name in job.measures:
            if number not in attached:
                continue
            if (old := attached[number].measures.get(name)) is None or old.is_outdated:
                options: dict[str, Any] = old.options if old else {}
                cases.measure(case, number, name, progress=progress, **options)


def _failure_of(work: Callable[[], None]) -> Reason | Fault | None:
    try:
        work()
    except CancelledError:
        raise
    except (LobuleError, OSError) as error:
        return reason_of(error)
    except Exception as error:
        from lobule.web.guard import without_message

        return Fault(without_message(error))
    return None


@lru_cache(maxsize=1)
def _model(path: Path | None) -> "PatchModel":
    from lobule.inference.model import load_model

    return load_model(path)
