"""Runs one agent on one bsuite setting."""

import dataclasses
import functools
import hashlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from acme.utils import counting

from mrl import interfaces
from mrl.agents import config as agent_config
from mrl.base import errors, seeding
from mrl.environments.adapters.bsuite import environment as adapter
from mrl.environments.adapters.bsuite import mnist, plan, results
from mrl.process import interrupts, workers
from mrl.runs import files, running, scores
from mrl.runs import results as folders


class Result(NamedTuple):
    """The result of one setting: the rows of its CSV file, and the metadata stored beside them."""

    rows: list[dict[str, Any]]
    facts: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Runner:
    """Runs bsuite settings. It reads and writes no files, so it can run on another machine.

    Attributes:
        config: The agent's settings.
        seed: The seed from which each setting's seed is derived.
        num_episodes: The number of episodes in each setting, or `None` for bsuite's number.
        stop_when_solved: Whether to end a setting once it is solved.
        digits: MNIST's images and labels, if a setting needs them.
        depends_on: The versions of the user's code that the results depend on.
        after_episode: Called after each episode, to report progress.
    """

    config: agent_config.AgentConfig
    seed: int
    num_episodes: int | None
    stop_when_solved: bool
    digits: mnist.Digits | None
    depends_on: dict[str, str]
    after_episode: Callable[[], Any] = lambda: None

    def __call__(self, bsuite_id: str) -> Result | str:
        """Runs one setting. Returns its result, or a line with the cause if it fails."""
        try:
            return self._run(bsuite_id)
        except Exception as error:
            if interrupts.was_received():
                raise
            return str(error) if isinstance(error, errors.Error) else errors.summary(error)

    def identity(self, bsuite_id: str) -> dict[str, Any]:
        """Returns the values that a stored result must match to count as this runner's."""
        versions = dict(self.depends_on)
        if self.digits and bsuite_id.startswith("mnist"):  # The labels identify the data set.
            versions["MNIST digits"] = hashlib.sha256(self.digits[1].tobytes()).hexdigest()[:16]
        agent = {"agent": self.config.name, "agent_config": self.config.as_dict()}
        return files.recordable(agent | {"seed": self.seed, "depends_on": versions})

    def length(self, bsuite_id: str) -> int:
        """Returns the number of episodes to run in a setting."""
        return self.num_episodes or adapter.num_episodes(bsuite_id)

    def _run(self, bsuite_id: str) -> Result:
        started, seed = time.process_time(), seeding.derive(self.seed, bsuite_id)
        make = functools.partial(adapter.BsuiteEnvironment, bsuite_id, digits=self.digits)
        environment, length = make(seed=seed, first_episode=0), self.length(bsuite_id)
        seating = interfaces.Seating.of(environment)
        agent = self.config.build(seating, environment, seeding.derive(seed, "agent"))
        recorded, window = results.LogCollector(environment, length), scores.Window(running.WINDOW)
        # bsuite scores the episodes of this one environment, so the agent must play them itself.
        loop = interfaces.Agent.loop(agent, recorded, counting.Counter(), workers.Workers(), make)
        is_solved = False
        while not (is_solved or (recorded.rows and recorded.rows[-1]["episode"] == length)):
            result = loop.run_episode()
            if length - result["episodes"] < running.WINDOW or self.stop_when_solved:
                window.episodes.append(scores.score_episode(result, environment))
            is_solved = self.stop_when_solved and plan.is_solved(bsuite_id, recorded.rows[-1])
            self.after_episode()
        facts = {
            "oracle": agent.oracle,
            "solved": bool(is_solved),
            "mean_return": window.scores().mean_return,
            "cpu_seconds": round(time.process_time() - started, 1),
            "versions": folders.library_versions(),
        }
        return Result(recorded.rows, self.identity(bsuite_id) | facts)
