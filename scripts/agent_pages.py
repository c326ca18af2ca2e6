"""Fills the table of settings on each agent's page from the docstrings of its settings class.

Exits with an error if a setting has no entry in a docstring.
"""

import inspect
import pathlib
import re
import sys
from collections.abc import Iterator

from mrl import agents
from mrl.agents import learners

FOLDER = pathlib.Path(__file__).resolve().parents[1] / "docs/agents"
_TABLE = re.compile(r"(?<=\n## Settings\n\n).*?(?=\n## |\Z)", re.DOTALL)
_HEAD = "| setting | default | meaning |\n|---|---|---|\n"
# Settings that mean the same for every agent.
_USUAL = {
    "hidden_sizes": "The sizes of the hidden dense layers.",
    "learning_rate": "The learning rate of the Adam optimiser.",
    "policy_learning_rate": "The learning rate of the policy's Adam optimiser.",
    "critic_learning_rate": "The learning rate of the critics' Adam optimiser.",
    "discount": "The discount factor, which multiplies the environment's own discount.",
    "n_step": "The number of rewards in a target before it bootstraps.",
    "batch_size": "The number of examples in an update.",
    "features": "The name of one of the game's `feature_sets`, which is the network's input.",
    "max_gradient_norm": "The global norm to which the gradients are clipped.",
    "min_replay_size": "The number of steps before the first update.",
    "max_replay_size": "The number of observations that the replay buffer keeps.",
    "target_update_period": "The number of updates between copies to the target network.",
}


def _entries(doc: str | None) -> Iterator[tuple[list[str], str]]:
    """Yields the names and the text of each entry under a docstring's `Args` or `Attributes`."""
    pattern = r"^    ((?:\w+, )*\w+): (.*(?:\n        .*)*)"
    for names, text in re.findall(pattern, inspect.cleandoc(doc or ""), re.MULTILINE):
        yield names.split(", "), " ".join(text.split())


def table(name: str) -> tuple[str, list[str]]:
    """Returns an agent's table, and the settings that nothing explains."""
    kind = learners.AGENTS[name]
    docs = [each.__doc__ for each in kind.__mro__]
    if name in ("dqn", "mcts"):  # They take their settings as arguments.
        docs.append(getattr(agents, name.upper()).__init__.__doc__)
    entries = [entry for doc in docs for entry in _entries(doc)]
    left, rows = kind().as_dict(), []
    for names, text in [*entries, *(([key], text) for key, text in _USUAL.items())]:
        if shown := {key: left.pop(key) for key in names if key in left}:
            keys, values = (", ".join(f"`{x}`" for x in part) for part in (shown, shown.values()))
            rows.append(
                (kind.names().index(next(iter(shown))), f"| {keys} | {values} | {text} |\n")
            )
    return _HEAD + "".join(row for _, row in sorted(rows)), [f"{name}'s {key}" for key in left]


def build() -> tuple[dict[pathlib.Path, str], list[str]]:
    """Returns each page as it should be, and the settings that nothing explains."""
    pages, missing = {}, []
    for name in learners.AGENTS.summaries:
        text, unexplained = table(name)
        page = FOLDER / f"{name}.md"
        pages[page] = _TABLE.sub(lambda _, text=text: text, page.read_text("utf-8"))
        missing += unexplained
    return pages, missing


if __name__ == "__main__":
    built, lacking = build()
    for path, content in built.items():
        path.write_text(content, "utf-8")
    sys.exit("\n".join(f"nothing explains {each}" for each in lacking) or 0)
