"""The live report of a run in progress: an HTML page that reloads, and a notebook's output."""

import sys
import time
from typing import Any

from mrl.runs import folder as folder_lib
from mrl.runs import results

REFRESH_SECONDS = 10
_MAX_TIME_SHARE = 0.02  # The largest fraction of a run's time that is spent on drawing.


def _notebook_output() -> Any:
    """Returns an updatable IPython display in the running cell, or `None` outside a notebook."""
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    return ipython.display.display({"text/plain": "training"}, raw=True, display_id=True)


class Report:
    """Redraws a run's `report.html`, and its charts in a notebook, as training goes on."""

    def __init__(self, folder: folder_lib.RunFolder):
        self._folder = folder
        self._output = _notebook_output()
        self._due_at = time.monotonic() + REFRESH_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() > self._due_at

    def draw(self, is_final: bool) -> None:
        """Draws the report from the logs. The page reloads itself unless `is_final` is set."""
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
        self._due_at = now + max(REFRESH_SECONDS, (now - started) / _MAX_TIME_SHARE)
