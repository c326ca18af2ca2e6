"""Plays an environment by searching, and records each step with its search's results.

Shapes: T ticks, B copies of the environment, S seats that the agent plays, A actions. A record has
one step for each observation, the last of an episode included. Its rewards and discount are those
that came with the observation, and its rewards and values list the seats from seat 0 on.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dm_env
import numpy as np

from mrl.agents.muzero import config as config_lib
from mrl.agents.muzero import model, playing
from mrl.agents.rollouts import collecting, lanes, league
from mrl.base import seeding
from mrl.environments import batch as batch_lib
from mrl.environments.vectors import making
from mrl.fighters import actors
from mrl.inference import frozen

Steps = dict[str, np.ndarray]


class Record(NamedTuple):
    """A segment of play, as `Trajectories.extend` takes it."""

    source: str
    steps: Steps  # The fields of `replay.columns`, each [T, B, ...].
    is_first: np.ndarray


def analyse(
    fighter: playing.MuZeroFighter, spec: Any, steps: Steps, rng: np.random.Generator
) -> tuple[np.ndarray, Steps]:
    """Searches N steps' `observations`, and returns the moves and the searches' results.

    Those are the `policies`, the `values`, and the policies' KL `divergences` from their priors.
    """
    flat = steps["observations"].astype(np.float32, copy=False)
    seeds = rng.integers(2**64, size=len(flat), dtype=np.uint64)
    plans = fighter.plan(spec, flat, fighter.inputs(spec).masks(flat), seeds)
    values = model.from_seat(plans.values, -steps["movers"])
    policies, priors = plans.policies[:, 0], plans.priors[:, 0]
    divergences = (policies * np.log((policies + 1e-12) / (priors + 1e-12))).sum(1)
    return plans.moves[:, 0], {"policies": policies, "values": values, "divergences": divergences}


class Explorer:
    """Chooses the moves of one segment of training, with a request's networks and `epsilon`."""

    def __init__(self, config: config_lib.MuZeroConfig, spec: Any, request: collecting.Request):
        self._fighter, self._spec = config.training(request.graph), spec
        self._epsilon, self._persistence = request.epsilon or 0.0, config.persistence
        self._rng = np.random.default_rng(seeding.derive(request.seed, "policy"))
        self._previous: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, steps: Steps, is_opening: np.ndarray) -> Steps:
        """Completes B steps with the search's results, and with the actions and their chances."""
        moves, found = analyse(self._fighter, self._spec, steps, self._rng)
        legal = self._fighter.inputs(self._spec).masks(steps["observations"])
        rows, shares = np.arange(len(moves)), np.where(is_opening, 1.0, self._epsilon)
        is_random = self._rng.random(len(moves)) < shares
        drawn = (self._rng.random(legal.shape) + legal).argmax(1)
        if self._previous:  # Keeping a copy's two draws leaves the share of random moves as it is.
            was_random, held = self._previous
            holds = (self._rng.random(len(moves)) < self._persistence) & legal[rows, held]
            is_random, drawn = np.where(holds, was_random, is_random), np.where(holds, held, drawn)
        self._previous, moves = (is_random, drawn), np.where(is_random, drawn, moves)
        searched = found["policies"][rows, moves]
        chances = (1 - shares) * searched + shares / legal.sum(1)
        weights = importance_weights(searched, chances)
        return steps | found | {"actions": moves, "chances": chances, "weights": weights}


def importance_weights(target: np.ndarray, behaviour: np.ndarray) -> np.ndarray:
    """Returns min(1, π / μ) for the probabilities of some actions under two policies."""
    return np.minimum(target / np.maximum(behaviour, 1e-6), 1)


def _stacked(steps: Sequence[Steps]) -> Steps:
    return {name: np.stack([each[name] for each in steps]) for name in steps[0]}


class SearchLane(lanes.Lane):
    """Plays every copy of a batch at each tick, in all the seats of the opponent `self` too.

    The constructor's arguments are those of `PolicyLane`, without the `scheme`.
    """

    def __init__(
        self,
        make_environment: Callable[..., dm_env.Environment],
        config: config_lib.MuZeroConfig,
        graph: frozen.SavedGraph,
        seed: int,
        episodes: np.ndarray | None = None,
    ):
        episodes = np.zeros(config.environments, np.int64) if episodes is None else episodes
        batch = making.make_batch(make_environment, seed, episodes, league.is_self, True)
        super().__init__(batch, config.training(graph).inputs(batch.spec), seed, episodes)
        self._config, self._num_seats = config, graph["layout"]["num_seats"]
        self._pending: dict[str, Any] = {}

    def collect(self, request: collecting.Request) -> tuple[Record, int]:
        explore = Explorer(self._config, self.batch.spec, request)
        length = -(-self._config.steps_per_batch // self.batch.size)
        ticks = [self._tick(explore) for _ in range(length)]
        steps, is_first = _stacked([x for x, _ in ticks]), np.stack([x for _, x in ticks])
        return Record(str(request.lane), steps, is_first), int((~is_first).sum())

    def _tick(self, explore: Explorer) -> tuple[Steps, np.ndarray]:
        """Returns one step of each copy, and which of those begin an episode."""
        batch, is_first, is_opening = self.batch, self._starts == self.tick, self._in_opening()
        turns, rewards = self._play()
        flat, seats = flat_observations(batch, self.inputs, turns), turns.seats
        is_first |= (turns.timestep.step_type == batch_lib.FIRST) & (self._num_seats == 1)
        seen = {
            "observations": flat,
            "movers": seats * (self._num_seats > 1),
            "rewards": rewards * ~is_first[:, None],
            "discounts": turns.timestep.discount.reshape(-1),
        }
        steps = explore(seen, is_opening)
        goes_on = turns.timestep.step_type != batch_lib.LAST
        self._pending = {"observations": flat[goes_on]}
        self._choose(turns.copies[goes_on], seats[goes_on], steps["actions"][goes_on, None])
        return steps, is_first

    def _in_opening(self) -> np.ndarray:
        """Returns which copies have yet to make all the random moves that their episode drew."""
        seeds = seeding.derive_each(
            seeding.derive(self.seed, "opening"), np.arange(self.batch.size)
        )
        draws = seeding.derive_each(seeds, self._episodes)
        return self.tick - self._starts < draws % np.uint64(self._config.opening_moves + 1)

    def _play(self) -> tuple[batch_lib.Turns, np.ndarray]:
        """Advances the batch. Returns one turn for each copy, and its move's rewards [B, S]."""
        if self._num_seats == 1:
            turns = self._advance()
            return turns, turns.timestep.reward.reshape(-1, 1)
        # A seat is told of a reward at its next turn, but the model needs the move that earned it.
        rewards = -self.batch.unreported_rewards()
        turns = self._advance()
        rewards += self.batch.unreported_rewards()
        rewards[turns.copies, turns.seats] += turns.timestep.reward
        is_repeated = np.diff(turns.copies, prepend=-1) == 0  # Each seat sees the end.
        if (turns.timestep.step_type[is_repeated] != batch_lib.LAST).any():
            raise config_lib.simultaneous(self.batch.environments[0].name)
        if is_repeated.any():
            turns = batch_lib.Turns(*batch_lib.rows_of(turns[:3], ~is_repeated))
        return turns, rewards

    def _save_pending(self) -> dict[str, Any]:
        return self._pending

    def _restore_pending(self, pending: dict[str, Any]) -> None:
        self._pending = pending


def flat_observations(
    batch: batch_lib.Batch, inputs: actors.Inputs, turns: batch_lib.Turns
) -> np.ndarray:
    """Returns the networks' input for each of a batch's turns."""
    flat = inputs.flatten_stacked(turns.timestep.observation)
    if not inputs.context.size:
        return flat
    return inputs.context.inputs(flat, batch.player_indices(turns), None)


class InAcmeLoop:
    """Plays and records one seat, for an agent that Acme's loop calls at every step.

    Attributes:
        policy: chooses the actions.
        steps: the number of moves whose outcome has come since the last `take`.
    """

    def __init__(self, inputs: actors.Inputs, policy: Explorer, environment: Any):
        self._inputs, self.policy, self.steps, self._environment = inputs, policy, 0, environment
        self._latest: dm_env.TimeStep | None = None
        self._steps: list[Steps] = []
        self._is_first: list[bool] = []

    def observe(self, timestep: dm_env.TimeStep) -> None:
        self.steps, self._latest = self.steps + (not timestep.first()), timestep
        if timestep.last():
            self.select_action(timestep.observation)

    def select_action(self, observation: Any) -> Any:
        """Records the latest timestep. An observation that follows none counts as a first one."""
        timestep, self._latest = self._latest or dm_env.restart(None), None
        seats = np.array([getattr(self._environment, "seat", 0)])
        flat = self._inputs.flatten(observation)
        seen = {
            "observations": self._inputs.context.inputs(flat, seats, None),
            "movers": np.zeros(1, np.int64),
            "rewards": np.full((1, 1), timestep.reward or 0.0),
            "discounts": np.full(1, 1.0 if timestep.discount is None else timestep.discount),
        }
        self._steps.append(self.policy(seen, np.zeros(1, bool)))
        self._is_first.append(timestep.first())
        return self._inputs.team_spec.from_indices(self._steps[-1]["actions"])

    def take(self) -> Record:
        """Returns the segment so far."""
        record = Record("loop", _stacked(self._steps), np.array(self._is_first)[:, None])
        self.steps, self._steps, self._is_first = 0, [], []
        return record
