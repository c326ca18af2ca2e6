"""Computes bsuite's score for one experiment."""

import importlib
import math

import matplotlib
import numpy as np
import pandas as pd


def _deep_sea(results: pd.DataFrame, threshold: float, first_episode: int) -> float:
    """Returns the fraction of sizes N that are solved before episode 2**N + 100.

    A size is solved once its rate of bad episodes is below `threshold`. This replaces bsuite's own
    function, which calls `Series.append`, a method that pandas 2 lacks.
    """
    results = results[results.episode.between(first_episode, 10_000)]
    solved = results.total_bad_episodes / results.episode < threshold
    in_time = results.episode < 2.0 ** results["size"] + 100
    return (solved & in_time).groupby(results["size"]).any().mean()


def score(experiment: str, results: pd.DataFrame) -> float | None:
    """Returns an experiment's score in [0, 1], or `None` if the results are too few to score."""
    if experiment == "deep_sea":
        value = _deep_sea(results, threshold=0.9, first_episode=0)
    elif experiment == "deep_sea_stochastic":
        value = _deep_sea(results, threshold=0.8, first_episode=100)
    else:
        with matplotlib.rc_context():  # The import would restyle all of the user's plots.
            analysis = importlib.import_module(f"bsuite.experiments.{experiment}.analysis")
        with np.errstate(all="ignore"):
            value = analysis.score(results)
    return float(value) if math.isfinite(value) else None
