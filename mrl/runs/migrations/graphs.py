"""Migrations of frozen graphs, which formats 1 and 2 called programs and stored without names."""

from typing import Any


def constant_names(graph: dict[str, Any], present: list[str | None]) -> list[str | None]:
    """Returns the names of a graph's weights. Formats 1 and 2 went by the order of use."""
    return graph.get("names", present if len(present) == len(graph["constants"]) else [])


def _output_names(agent: dict[str, Any], settings: dict[str, Any], count: int) -> list[str]:
    """Returns the names of a graph's outputs, from the keys of its agent's state and settings."""
    if "network" in agent and "form" not in agent:
        return ["q_values", "state"]
    if "network" not in agent and "form" in agent:  # PPO, MAPPO or QMIX.
        discrete = "q_values" if "mixer" in settings else "logits"
        return ["means", "log_deviations"] if count == 2 else [discrete]
    return (
        ["logits", "values"]
        if count == 2
        else ["pre_tanh_means" if "tau" in settings else "q_values"]
    )


def name_outputs(graph: dict[str, Any], agent: dict[str, Any], settings: dict[str, Any]) -> None:
    """Names a graph's inputs and outputs, in place.

    Args:
        graph: a graph of format 1 or 2.
        agent: the saved state of the agent that it belongs to.
        settings: that agent's settings, as far as they are known.
    """
    names, steps = _output_names(agent, settings, len(graph["outputs"])), graph["steps"]
    graph |= {
        "inputs": ["observations"],
        "state_size": 0,
        "outputs": dict(zip(names, graph["outputs"])),
    }
    if "state" in names:  # The state used to be the last columns of the one input.
        spans = [options for name, inputs, options in steps if name == "columns" and inputs == [0]]
        last, joined = max(spans, key=lambda span: span["stop"]), len(graph["constants"]) + 2
        moved = [joined, *range(2, joined), *range(joined + 1, joined + 1 + len(steps))]
        steps = [
            [name, [moved[each] for each in inputs], options] for name, inputs, options in steps
        ]
        graph["outputs"] = {name: moved[index] for name, index in graph["outputs"].items()}
        graph |= {"inputs": ["observations", "state"], "state_size": last["stop"] - last["start"]}
        steps.insert(0, ["concatenate", [0, 1], {"axis": 1}])
    graph["steps"] = [
        ["index", inputs, {"key": [[None, None], [rest["start"], rest["stop"]]]}]
        if name == "columns"
        else [name, inputs, rest]
        for name, inputs, rest in steps
    ]
