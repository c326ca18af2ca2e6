"""Charts of what a learned model knows: its errors by depth, and what its search gains."""

import numpy as np

from mrl.reports import charts, pages, statistics, stored
from mrl.runs import scores

_ERRORS = {
    "reward": "error of the reward",
    "value": "error of the value",
    "policy": "KL of the policy",
}
_STAGES = {"first tenth": (0.0, 0.1), "middle": (0.45, 0.55), "last tenth": (0.9, 1.0)}
_SEARCH_NOTE = (
    "The same network plays the same test episodes with its search, and with its policy alone. "
    "Bands are 95% intervals over the episodes."
)
_ERRORS_NOTE = (
    "The model is unrolled along stored moves, from an observation at depth 0. Rewards and values "
    "have their mean absolute error, in the environment's units, and the policy its KL divergence "
    "from the search's. The errors are measured on the replay, at three stages of training. Values "
    "grow as play improves, and so may their errors."
)


def _search_chart(run: stored.Run) -> list[charts.Chart]:
    curves = []
    for colour, (label, suffix) in enumerate(
        [("with search", ""), ("without", scores.WITHOUT_SEARCH)]
    ):
        (steps, means), (_, deviations) = (
            stored.series(run.test, f"{name}_return{suffix}") for name in ("mean", "std")
        )
        if not len(steps) or len(steps) != len(deviations):
            return []
        band = statistics.mean_band(means, deviations, np.array(run.test_episodes))
        curves.append(charts.Curve(label, steps, means, colour, band, dots=True))
    return [charts.svg(curves, "steps", "return with and without search")]


def _error_charts(run: stored.Run) -> list[charts.Chart]:
    matches = [x for name in run.train if (x := stored.ERROR_BY_DEPTH.fullmatch(name))]
    drawn = []
    for kind, title in _ERRORS.items():
        lines = {int(x[2]): stored.series(run.train, x[0])[1] for x in matches if x[1] == kind}
        lines = {depth: errors for depth, errors in sorted(lines.items()) if len(errors)}
        curves = []
        for colour, (label, (start, end)) in enumerate(_STAGES.items() if lines else ()):
            means = [
                x[int(start * len(x)) : int(np.ceil(end * len(x)))].mean() for x in lines.values()
            ]
            curves.append(
                charts.Curve(label, np.array([*lines]), np.array(means), colour, dots=True)
            )
        drawn += [charts.svg(curves, "depth of unrolling", title)] if curves else []
    return drawn


def sections(run: stored.Run) -> list[pages.Section]:
    """Returns the sections on a run's search and on its model, where its logs have them."""
    found = (
        pages.Section(f"{run.name}: what the search gains", _search_chart(run), [_SEARCH_NOTE]),
        pages.Section(f"{run.name}: the model's errors", _error_charts(run), [_ERRORS_NOTE]),
    )
    return [section for section in found if section[1]]
