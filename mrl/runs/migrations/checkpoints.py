"""Migrations of checkpoints."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mrl.runs import files
from mrl.runs.migrations import graphs, settings


def weights_by_name(saved: Any, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """Names the weights that formats 1 and 2 saved by position, and returns others as they are.

    Only the network knows its variables' names, so this migration runs as they are assigned.

    Args:
        saved: arrays by name or by position; or a list of them, or all of them end to end.
        shapes: those of the variables, in the order in which those formats saved them. A change to
            that order needs a table here; a test holds every stored weight to its name.
    """
    if isinstance(saved, np.ndarray):
        parts = np.split(saved, np.cumsum([np.prod(x, dtype=int) for x in shapes.values()])[:-1])
        saved = [np.resize(part, shape) for part, shape in zip(parts, shapes.values())]
    if isinstance(saved, list):
        saved = {str(place): value for place, value in enumerate(saved)}
    is_positional = list(saved) == list(map(str, range(len(shapes))))
    return dict(zip(shapes, saved.values())) if is_positional else saved


def _dicts(value: Any) -> Iterator[dict[str, Any]]:
    """Yields the dicts of a nest, from the outside in."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in list(value.values()) if isinstance(value, dict) else value:
            yield from _dicts(item)


def _take_out_reward_scale(part: dict[str, Any], training: dict[str, Any]) -> None:
    """DQN's sums of rewards used to be the only float64 among its optimiser's variables."""
    if "optimizer" in training:
        values = list(training["optimizer"].values())
        count, squares = next((x for x in values if x.dtype == np.float64), (0.0, 0.0))
        training["optimizer"] = {
            str(n): x for n, x in enumerate(x for x in values if x.dtype != np.float64)
        }
        training["reward_scale"] = [float(count), float(squares)]
        part |= {"value_unit": math.sqrt(squares / count)} if squares else {}


def _describe_policy(agent: dict[str, Any], config: dict[str, Any]) -> None:
    """Adds what says how a built-in agent plays, which used to be known only to its settings."""
    values, has_replay = config.get("agent_config", {}), "training" in agent
    for part in list(_dicts(agent)):
        if {"steps", "constants", "outputs"} <= part.keys():
            graphs.name_outputs(part, agent, values)
    kind = "search" if "design" in agent else "history" if "gauges" in agent else None
    if not (kind or {"network", "form"} & agent.keys()):
        return
    is_recurrent = "hidden_size" in values or ("program" in agent and "form" not in agent)
    agent["expands"] = "network" not in agent or "priors" in agent or is_recurrent
    agent["identities"] = bool(values.get("identities"))
    agent["policy_kind"] = kind or agent.pop("form", "bodies")
    if kind == "history" and has_replay:
        count, squares, largest = agent["training"]["counts"][0]
        agent["value_unit"] = max(math.sqrt(squares / count), largest / 4) if count else 1.0
    elif not has_replay and (
        kind == "history" or ("dueling" in values and values.get("scale_rewards"))
    ):
        agent["value_unit"] = None
    for part in list(_dicts(agent)):
        if "program" in part:
            part["graph"] = part.pop("program")


def _fill_in(part: dict[str, Any], version: int) -> None:
    """Adds what a part of a built-in agent's state lacked. Each is known by its keys."""
    keys = part.keys()
    training: Any = part.get("training") if isinstance(part.get("training"), dict) else {}
    if version == 1 and (isinstance(part.get("network"), dict) or {"program", "form"} <= keys):
        part.setdefault("encoding", "raw")
    if isinstance(part.get("network"), dict):  # MCTS and Q-learning need it; no other agent minds.
        part.setdefault("value_unit", 1.0)
        _take_out_reward_scale(part, training)
    if {"low", "high", "whole"} <= keys:  # An `MLPModel`.
        part.setdefault("reward_unit", 1.0)
    if {"replay", "updates", "optimizer"} <= keys:
        part.setdefault("notes", {})
        part.setdefault("compiled", None)
        part["replay"].setdefault("strays", False)
    if {"policy", "rest", "moments"} <= keys:  # PPO's learner.
        part.setdefault("standards", [])
    if {"program", "form"} <= keys and "network" not in keys:  # PPO, MAPPO or QMIX.
        part.setdefault("critics", None)
        for lane, task in enumerate(training.get("tasks", ())):
            task.pop("episode_length", None)
            task["lane"] = lane
        part["features"] = settings.feature_set("bearings", part.pop("bearings", False))
    if {"examples", "average", "owed"} <= keys:  # AlphaZero's learner.
        part.setdefault("scaling", {})
        part.setdefault("notes", {})
    is_alphazero = "program" in keys and keys <= {"program", "training", "design", "imitation"}
    if is_alphazero and isinstance(part["program"], dict) and "steps" in part["program"]:
        design = part.setdefault("design", {"network": "mlp"})
        design["features"] = settings.feature_set("digest", design.pop("digest", False))
        if training:
            training.setdefault("restarts", 0)


def _drop_auxiliary_heads(learner: dict[str, Any], stored_config: dict[str, Any]) -> None:
    """Removes what AlphaZero's auxiliary losses added to its optimiser's variables and its metrics.

    Those variables are Adam's first moments, its step, its second moments, a KL reference, and the
    heads' own. Each group of moments ends with those of the heads, which have two variables each.
    """
    weights = stored_config.get("agent_config", {})
    if count := 2 * sum(bool(weights.get(name)) for name in ("reply_weight", "outlook_weight")):
        saved = list(learner["optimizer"].values())
        step = next(place for place, value in enumerate(saved) if value.ndim == 0)
        groups = saved[:step], saved[step : 2 * step + 1], saved[2 * step + 1 :]
        kept = [value for group in groups for value in group[:-count]]
        learner["optimizer"], learner["notes"] = {str(n): x for n, x in enumerate(kept)}, {}


def _drop_win_rates(progress: dict[str, Any]) -> None:
    """Where nobody wins, a positive return used to count as a win."""
    for episode in progress["recent"]:
        episode[1] = None
    for test in filter(None, (progress["test"], progress["best_test"])):
        test[3] = None


def checkpoint(state: dict[str, Any], version: int, path: files.PathLike) -> dict[str, Any]:
    """Returns the content of a checkpoint of that version in the present format.

    One that was written without the trainer is completed in the same way.
    """
    if "agent" not in state or "statistics" in state:  # It is no agent's, or needs nothing.
        return state
    parts = list(_dicts(state["agent"]))
    if version < 3:
        for part in parts:
            _fill_in(part, version)
        config_path = files.path_of(path).parent.parent / "config.json"
        config = settings.read(config_path, "run") if config_path.is_file() else {}
        if parts and "actor" not in parts[0]:  # A user's own state is left as it is.
            _describe_policy(parts[0], config)
        for part in parts:
            if config and {"examples", "average", "owed"} <= part.keys():
                _drop_auxiliary_heads(part, files.read_json(config_path, settings.FORMAT))
        if "progress" in state and config and not config.get("has_winner"):
            _drop_win_rates(state["progress"])
    found = (part["encoding"] for part in parts if isinstance(part.get("encoding"), str))
    return state | {"encoding": next(found, "raw" if version == 1 else "by spec"), "statistics": {}}
