"""An agent that learns from demonstrations, and is saved as the agent that it teaches."""

import collections
import dataclasses
from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.agents.imitation import converters, teachers
from mrl.agents.rollouts import pipeline
from mrl.base import errors, seeding
from mrl.fighters import players, searching
from mrl.inference import frozen
from mrl.learning import cloning
from mrl.process import workers
from mrl.replay import examples
from mrl.runs import scores

_BATCHES = 2  # In play at once.
_BATCH_SIZE, _UPDATES_A_CALL = 256, 16
_LEARNING_RATE, _ANNEAL_UPDATES = 2e-3, 2000  # It falls as 1 / sqrt(1 + updates / that).
_VALUE_WEIGHT = 0.25
_MAX_MOVES, _MAX_BYTES = 500_000, 600 << 20  # The limits of each role's buffer.
_NEAR = 0.1  # Real actions agree within that much of half their range.


class Imitator(players.PassiveActor, pipeline.PipelinedAgent):
    """Trains an agent by behaviour cloning. Workers fill a bounded buffer with demonstrations.

    Attributes:
        agreement: the best test's share of held-out moves that match the teacher's, or `None`.
    """

    resumes_exactly = False  # The buffer is not saved.
    learner = "tensorflow"

    def __init__(self, agent: interfaces.Agent, source: Any, reuse: float, seed: int):
        """Takes a `Folder` or a `Teacher` as `source`, whose moves are drawn `reuse` times each."""
        self._agent, self._source, self._reuse, self._seed = agent, source, reuse, seed
        self._targets = agent.cloning_targets()
        self._cloners = [cloning.Cloner(each, _VALUE_WEIGHT, seed) for each in self._targets]
        self._buffers: dict[int, examples.Examples] = {}
        self._rng = np.random.default_rng(seeding.derive(seed, "lessons"))
        self._owed = [0.0] * len(self._targets)
        self._counts = {"issued": 0, "updates": 0}
        self._metrics: dict[str, float] = {}
        self._requests = collections.deque()
        self.agreement: float | None = None

    def select_action(self, observation: Any) -> Any:
        raise errors.UsageError("imitation learns in runs.train, and not in Acme's loop")

    def fighter(self) -> interfaces.Fighter:
        """Returns the policy alone, without any search."""
        fighter = self._agent.fighter()
        if isinstance(fighter, searching.SearchFighter):
            return dataclasses.replace(fighter, search={**fighter.search, "num_simulations": 0})
        return fighter

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        return teachers.actor_of(self.fighter(), environment, seed)

    def examine(self, environment: Any, episodes: int, seed: int) -> scores.Evaluation:
        played = scores.evaluate(environment, self.evaluator(environment, seed), episodes)
        if (agreement := self._agreement()) is None:
            return scores.Evaluation(played, {}, True)
        if is_best := agreement >= (self.agreement or 0):
            self.agreement = agreement
        self._metrics["agreement"] = agreement
        return scores.Evaluation(played, {}, is_best, {"agreement": round(agreement, 5)})

    def diagnostics(self) -> dict[str, float]:
        return self._metrics

    def save(self) -> dict[str, Any]:
        return self._agent.save() | {"imitation": {**self._counts, "agreement": self.agreement}}

    def restore(self, state: dict[str, Any]) -> None:
        if "imitation" not in state:
            raise errors.UsageError("this run has been trained since; go on with `mrl train`")
        self._agent.restore(state)
        self._counts = dict(state["imitation"])
        self.agreement = self._counts.pop("agreement")

    def _worker(self, make_environment: Any) -> workers.MakeWorker:
        while len(self._requests) < _BATCHES:
            self._requests.append(self._request())
        worker = self._source.worker
        return lambda: worker

    def _request(self) -> Any:
        self._counts["issued"] += 1
        seed = seeding.derive(self._seed, "task", self._counts["issued"])
        return self._source.request(seed, self.fighter())

    def _take(self, played: converters.WorkerResult, submit: Any) -> pipeline.Batch:
        self._source.take(played)
        submit(self._request())
        if demonstrations := played.demonstrations:
            is_known = (
                demonstrations["actions"] >= 0 if demonstrations["actions"].ndim == 1 else True
            )
            for role in reversed(range(len(self._targets))):
                if (chosen := is_known & (demonstrations["roles"] == role)).any():
                    self._learn(
                        role, {x: demonstrations[x][chosen] for x in cloning.Demonstrations._fields}
                    )
        length = played.steps / max(len(played.episodes), 1)
        return pipeline.Batch(played.steps, played.episodes, length)

    def _learn(self, role: int, demonstrations: converters.Demonstrations) -> None:
        if role not in self._buffers:
            columns = {name: (x.shape[1:], x.dtype) for name, x in demonstrations.items()}
            room = _MAX_BYTES // sum(x[:1].nbytes for x in demonstrations.values())
            self._buffers[role] = examples.Examples(min(room, _MAX_MOVES), columns)
        buffer, target, count = (
            self._buffers[role],
            self._targets[role],
            _BATCH_SIZE * _UPDATES_A_CALL,
        )
        buffer.add(demonstrations)
        target.observe(cloning.Demonstrations(**demonstrations))
        self._owed[role] += self._reuse * len(demonstrations["observations"])
        while self._owed[role] > 0:
            self._owed[role] -= count
            rate = _LEARNING_RATE * (1 + self._counts["updates"] / _ANNEAL_UPDATES) ** -0.5
            drawn = cloning.Demonstrations(**buffer.sample(self._rng, count, buffer.added))
            self._metrics |= self._cloners[role].learn(drawn, _UPDATES_A_CALL, rate)
            self._counts["updates"] += _UPDATES_A_CALL * (role == 0)
        target.after_update()

    def _agreement(self) -> float | None:
        """Returns the share of held-out moves on which the agent agrees with the teacher.

        Forced moves do not count, and a move that the agent could not make counts as missed. Each
        part of an action counts as a move.
        """
        demonstrations, hits = self._source.held_out, list[np.ndarray]()
        graphs = frozen.by_role(vars(self.fighter())["graph"]) if demonstrations else ()
        for role, graph in enumerate(graphs):
            chosen = demonstrations["roles"] == role
            flat, masks, actions = (
                demonstrations[x][chosen] for x in ("observations", "masks", "actions")
            )
            if len(flat):
                flat = np.ascontiguousarray(flat[:, : self._targets[role].policy.encoding.size])
                outputs = next(iter(frozen.FrozenGraph.load(graph)(flat).values()))
                if actions.dtype.kind == "f":
                    hits.append((np.abs(outputs.clip(-1, 1) - actions) < _NEAR).all(1))
                else:
                    best = np.where(masks, outputs.reshape(masks.shape), -np.inf).argmax(-1)
                    hits.append((best == actions)[masks.sum(-1) > 1])
        return float(np.concatenate(hits).mean()) if any(map(len, hits)) else None
