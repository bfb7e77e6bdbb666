"""Progress for a log file, where a bar cannot be drawn: a line now and then."""

import time
from collections import deque
from collections.abc import Callable
from datetime import timedelta

from lobule.cli.output import note
from lobule.core.progress import Progress

_QUIET_S = 30


def progress_log(clock: Callable[[], float] = time.monotonic) -> Progress:
    # The pace of the last few lines, as the slides that a rerun skips say nothing of the rest.
    marks: deque[tuple[float, int]] = deque(maxlen=5)
    current = None

    def log(stage: str, done: int, total: int) -> None:
        nonlocal current
        now = clock()
        if stage != current:
            current = stage
            marks.clear()
            marks.append((now, done))
            if not total:
                note(f"{stage}…")
        elif now - marks[-1][0] >= _QUIET_S and marks[-1][1] < done < total:
            since, before = marks[0]
            left = timedelta(seconds=round((now - since) / (done - before) * (total - done)))
            note(f"{stage}: {done:,} of {total:,}, about {left} left")
            marks.append((now, done))

    return log
