"""The report of a run that is still going: a page that reloads, and a notebook's cell."""

import sys
import time
from typing import Any

from mrl.runs import folder as folder_lib
from mrl.runs import results

REFRESH_SECONDS = 10
_SHARE = 0.02  # Of the time, at most, goes into drawing.


def _notebook_output() -> Any:
    """Returns a place in the running cell's output, if there is one."""
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    return ipython.display.display({"text/plain": "training"}, raw=True, display_id=True)


class Report:
    def __init__(self, folder: folder_lib.RunFolder):
        self._folder = folder
        self._output = _notebook_output()
        self._due_at = time.monotonic() + REFRESH_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() > self._due_at

    def draw(self, is_final: bool) -> None:
        from mrl.reports import pages, training

        started = time.monotonic()
        rows, sections = training.content([self._folder.path])
        reload = None if is_final else REFRESH_SECONDS
        self._folder.write_page(
            results.REPORT, pages.report(training.TITLE, rows, sections, reload)
        )
        if self._output is not None:
            charts = "".join(chart for section in sections for chart in section.charts)
            self._output.update({"text/html": charts}, raw=True)
        now = time.monotonic()
        self._due_at = now + max(REFRESH_SECONDS, (now - started) / _SHARE)
