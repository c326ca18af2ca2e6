"""Migrations of JSON files: the settings of runs, sweeps, studies, contests and bsuite results."""

import pathlib
import re
from collections.abc import Callable
from typing import Any

from mrl.base import errors
from mrl.runs import files

FORMAT = 3

_RENAMED_IN_PPO: dict[str, str | None] = {
    "trace": "gae_lambda",
    "rehearsals": "self_imitation_size",
    "bearings": "features",
}
#: By agent, the settings that were renamed. Those with the new name `None` were deleted.
_RENAMED: dict[str, dict[str, str | None]] = {
    "alphazero": {
        "trace": "td_lambda",
        "doubt": "fpu_reduction",
        "boldness": "hedge_rate",
        "await_leaves": None,
        **dict.fromkeys(
            ("full_search_share", "fast_simulations", "reply_weight", "outlook_weight")
        ),
        "digest": "features",
        "considered": "max_num_considered_actions",
        "replay_capacity": "max_replay_size",
    },
    "mappo": _RENAMED_IN_PPO,
    "ppo": _RENAMED_IN_PPO,
    "mcts": {"await_leaves": None, "replay_capacity": "max_replay_size"},
    "recurrent_dqn": {"trace": "td_lambda"},
}
_UNRECORDED_IN_PPO = {
    "shared_torso": False,
    "clip_rewards": False,
    "memory": "none",
    "history": 0,
    "history_actions": False,
    "observe_seat": False,
    "sample_actions": False,
    "averaging": 0.0,
    "entropy_anneal_steps": None,
    "average_kl_weight": 0.0,
    "uniform_share": 0.0,
}
#: By agent, what a run did where there was no setting yet.
_UNRECORDED: dict[str, dict[str, Any]] = {
    "dqn": {
        "network": "mlp",
        "full_rate_steps": None,
        "kl_weight": 0.0,
        "allow_kernel": True,
        "clip_rewards": False,
    },
    "boot_dqn": {"network": "mlp", "allow_kernel": True},
    "generalist": {"allow_kernel": True},
    "recurrent_dqn": {"network": "mlp"},
    "mcts": {"network": "mlp", "normalise_values": False, "scale_rewards": False, "oracle": False},
    "ppo": _UNRECORDED_IN_PPO,
    "mappo": {"features": "default", **_UNRECORDED_IN_PPO},
    "qmix": {"features": "default"},
    "alphazero": {
        "features": "default",
        "others_rate": None,
        "oracle": False,
        "determinise": True,
        "archive_share": 0.0,
    },
}
#: For settings that only one built-in agent has, that agent. They identify a user's subclass too.
_OWNERS = {"rehearsals": "mappo", "games_per_batch": "alphazero", "model_hidden_sizes": "mcts"}


def renamed(agent: Any, values: Any) -> Any:
    """Returns an agent's settings, or anything keyed by them, under the present names."""
    if not isinstance(values, dict):
        return values
    base = next((name for key, name in _OWNERS.items() if key in values), str(agent))
    names = _RENAMED.get(base, {})
    return {
        new: feature_set(key, value) if key != new == "features" else value
        for key, value in values.items()
        if (new := names.get(key, key))
    }


def feature_set(flag: str, value: Any) -> Any:
    """Returns the feature set that the flag `digest` or `bearings` chose, or a list of them."""
    if isinstance(value, list):
        return [feature_set(flag, each) for each in value]
    return (flag if value else "default") if isinstance(value, bool) else value


def _agent_config(content: dict[str, Any]) -> dict[str, Any]:
    agent, values = content.get("agent"), content.get("agent_config")
    if not isinstance(values, dict):
        return {}
    return {"agent_config": _UNRECORDED.get(str(agent), {}) | renamed(agent, values)}


def fighter(name: str, is_format_1: bool = False) -> str:
    """Returns a fighter's name. `simple_miner` was `miner`, and then `miner:classic=True`."""
    kind, _, text = str(name).partition(":")
    if kind != "miner":
        return name
    options = [each for each in text.split(",") if each and "classic" not in each]
    is_simple = is_format_1 or re.search(r"classic\s*=\s*true", text, re.IGNORECASE)
    return "simple_" * bool(is_simple) + ":".join(filter(None, ["miner", ",".join(options)]))


def _fighters(content: dict[str, Any], is_format_1: bool = False) -> dict[str, Any]:
    return {
        key: [fighter(name, is_format_1) for name in content[key]]
        for key in ("opponents", "eval_opponents", "fighters")
        if isinstance(content.get(key), list)
    }


def _run(content: dict[str, Any], folder: pathlib.Path) -> dict[str, Any]:
    config = {"checkpoints": True, "resumes_exactly": False, "tensorboard": True, **content}
    config |= _agent_config(content) | _fighters(content, "opponent_versions" not in content)
    versions = zip(config.get("opponents") or (), config.pop("opponent_versions", ()))
    config["depends_on"] = {f"fighter {name}": version for name, version in versions if version}
    if str(config.get("env")).startswith("unity:"):
        config["env_config"] = {"channels": "as_sent", **config["env_config"]}
    trained_on = config["trained_on"] if isinstance(config.get("trained_on"), dict) else {}
    is_openspiel = str(config.get("env")).startswith("openspiel:")
    if is_openspiel and trained_on.get("observation shapes", [[]])[0] == [512]:  # Hashed texts.
        config["env_config"] = {"text_features": "format_2", **config["env_config"]}
    if trained_on.get("seats") == 1:
        config["has_winner"] = False
    fixed = [name for name in config.get("opponents") or () if name != "self"]
    has_ended = (folder / "checkpoints/final.npz").exists()
    return config | {
        "tested_against": config.get("eval_opponents") or fixed,
        "finished": has_ended or not (folder / "checkpoints/latest.npz").exists(),
    }


def _arguments(arguments: dict[str, Any], agents: list[str]) -> dict[str, Any]:
    """Migrates the arguments of `train`, or those that a sweep or a study gives to all its runs."""
    arguments = arguments | _fighters(arguments)
    for key in arguments.keys() & {"agent_config", "vary", "space"}:
        each = [renamed(agent, arguments[key]) for agent in agents]
        arguments[key] = {name: value for values in each for name, value in values.items()}
    return arguments


def _batch(content: dict[str, Any], _: pathlib.Path) -> dict[str, Any]:
    fixed, plan = content["fixed"], content["plan"]
    agents = plan.get("agents") or [fixed.get("agent")]
    parts = {"fixed": _arguments(fixed, agents), "plan": _arguments(plan, agents)}
    return {**content, **parts, "depends_on": {}}


def _result(content: dict[str, Any], _: pathlib.Path) -> dict[str, Any]:
    arguments = _arguments(content["arguments"], [content["arguments"]["agent"]])
    return content | {"arguments": arguments}


def _contest(content: dict[str, Any], _: pathlib.Path) -> dict[str, Any]:
    pairs = zip(content["fighters"], content["fighter versions"])
    names = [fighter(name, not version) for name, version in pairs]
    if len(names) > 1:  # Between seats, a search that reads hidden state now has to be asked for.
        names = [
            x.replace(" (oracle)", f"{',' if '=' in x else ':'}oracle=True (oracle)") for x in names
        ]
    contest = {**content, "fighters": names}
    if content["kind"] == "tournament":
        contest = {
            "tables": "sampled",
            "founders": len(content["fighters"]),
            "ladder": [],
        } | contest
    if content["kind"] == "comparison":
        contest |= {"by": "points", "opening_moves": 0}
    return contest | {"depends_on": {}}


def _bsuite(content: dict[str, Any], _: pathlib.Path) -> dict[str, Any]:
    facts: dict[str, Any] = content | _agent_config(content) | {"depends_on": {}}
    if successor := facts.get("to_be_replaced_by"):
        facts["to_be_replaced_by"] = successor | _agent_config(successor) | {"depends_on": {}}
    return facts


_MIGRATIONS: dict[str, Callable[[dict[str, Any], pathlib.Path], dict[str, Any]]] = {
    "run": _run,
    "sweep": _batch,
    "study": _batch,
    "result": _result,
    "contest": _contest,
    "bsuite": _bsuite,
}


def read(path: pathlib.Path, kind: str) -> dict[str, Any]:
    """Returns the content of one of mrl's JSON files, in the present format.

    Args:
        path: the file.
        kind: `run`, `sweep`, `study`, `contest` or `bsuite`, or `result` for a `result.json`.
    """
    content = files.read_json(path, FORMAT)
    if content["format_version"] == FORMAT:
        return content
    try:
        return _MIGRATIONS[kind](content, path.parent) | {"format_version": FORMAT}
    except (KeyError, TypeError, AttributeError) as error:
        raise errors.UsageError(f"{path} is damaged ({errors.summary(error)})") from None
