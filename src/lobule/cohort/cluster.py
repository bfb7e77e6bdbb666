"""Running tasks on a Dask cluster. This is the one place that imports Dask."""

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from lobule.cohort.local import Run
from lobule.core.errors import InputError, LobuleError, describe
from lobule.core.extras import require
from lobule.core.progress import Progress
from lobule.core.reasons import because
from lobule.core.worker import Lost, Task, Worker

_CONNECT_S = 10
_thread = threading.local()


@contextmanager
def cluster_workers(scheduler: Any, timeout: float, progress: Progress) -> Iterator[Run]:
    """Run tasks on a Dask cluster while the block lasts.

    `scheduler` is an address, or a cluster object such as dask-jobqueue's.
    """
    require("cluster", "A Dask cluster")
    from distributed import CancelledError, Client, KilledWorker, as_completed
    from distributed.comm import CommClosedError

    if isinstance(scheduler, str) and not scheduler.strip():  # Dask would start a cluster
        raise InputError(
            because("no_address", "{@scheduler} needs an address, such as tcp://127.0.0.1:8786")
        )
    try:
        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False, name="lobule")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {describe(error)}") from error

    def run(task: Task, arguments: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        # Keys show in logs and dashboards, so they say nothing of the slide.
        keys = [f"lobule-{secrets.token_hex(16)}" for _ in arguments]
        futures = client.map(partial(_in_process, task, timeout), arguments, key=keys)
        places = {key: place for place, key in enumerate(keys)}
        for future in as_completed(futures, loop=client.loop):
            try:
                answer = future.result()
            except KilledWorker:
                answer = Lost(because("crashed", "was being analysed each time that a worker died"))
            except LobuleError:
                raise
            except (CancelledError, CommClosedError) as error:
                again = "finished results are kept, so run the same command again"
                raise LobuleError(f"the cluster was lost: {again}") from error
            except Exception as error:
                raise LobuleError(f"the cluster cannot run Lobule: {describe(error)}") from error
            future.release()
            yield places[future.key], answer

    with client:
        # It is not waited for: an adaptive cluster starts workers only once it has tasks.
        if not client.nthreads():
            progress("Waiting for the cluster's first worker", 0, 0)
        yield run


def _in_process(task: Task, timeout: float, argument: object) -> Any:
    """Dask cannot stop a task that hangs, and a crash would take its other tasks along."""
    if not hasattr(_thread, "process"):
        _thread.process = Worker()
    return _thread.process.call(task, argument, timeout)
