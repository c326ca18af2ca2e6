"""Exposes mrl's tables through PettingZoo's APIs. No agent leaves before the game is over."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, lazy, seeding
from mrl.environments import catalogue
from mrl.interfaces import moves

if TYPE_CHECKING:
    from pettingzoo import AECEnv, ParallelEnv

pettingzoo = lazy.require("pettingzoo", "pettingzoo")
spaces = lazy.load("mrl.environments.adapters.gymnasium.spaces")
_AECEnv: Any = pettingzoo.AECEnv
_ParallelEnv: Any = pettingzoo.ParallelEnv


class _TableEnv:
    """The code that the turn-based and the parallel environment share."""

    def __init__(self, table: interfaces.Table, seed: int | None, render_mode: str | None):
        spec = table.seating.spec
        self.metadata = {"name": table.seating.name, "render_modes": ["ansi"]}
        self.render_mode = render_mode
        self.possible_agents = agents = [f"player_{seat}" for seat in range(table.num_seats)]
        self.observation_spaces = {agent: spaces.to_space(spec.observations) for agent in agents}
        self.action_spaces = {agent: spaces.to_space(spec.actions) for agent in agents}
        self._table = table
        self._moves = moves.Moves(spec.actions)
        self._seed, self._episode = seeding.resolve(seed), 0

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def observe(self, agent: str) -> Any:
        return spaces.export(self._table.observe(self.possible_agents.index(agent)))

    def render(self) -> str | None:
        return self._table.render() if self.render_mode else None

    def close(self) -> None:
        pass

    def _start(self, seed: int | None) -> None:
        if seed is not None:
            self._seed, self._episode = seeding.resolve(seed), 0
        self._table.start(seeding.derive(self._seed, self._episode))
        self._episode += 1
        self.agents = list(self.possible_agents)

    def _acting_agents(self) -> list[str]:
        return [self.possible_agents[seat] for seat in self._table.acting()]

    def _play(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        """Plays a joint action, and returns the rewards, terminations and truncations by agent."""
        joint, before = self._moves.idle(self._table.num_seats), self._table.scores()
        for seat in self._table.acting():
            joint[seat] = self._moves.read(actions.get(self.possible_agents[seat]))
        self._table.play(joint)
        over, truncated = not self._table.acting(), self._table.was_cut_short()
        rewards = dict(zip(self.agents, np.subtract(self._table.scores(), before).tolist()))
        terminations = dict.fromkeys(self.agents, over and not truncated)
        return rewards, terminations, dict.fromkeys(self.agents, over and truncated)


class _TurnBasedEnv(_TableEnv, _AECEnv):
    """A table as an `AECEnv`. Simultaneous moves are collected one by one, and stay hidden."""

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._start(seed)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, Any] = {agent: {} for agent in self.agents}
        self._pending_actions: dict[str, Any] = {}
        self.agent_selection = self._acting_agents()[0]

    def step(self, action: Any) -> None:
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self._cumulative_rewards[agent] = 0.0
        self._clear_rewards()
        self._pending_actions[agent] = action
        if len(self._pending_actions) == len(self._acting_agents()):
            self.rewards, self.terminations, self.truncations = self._play(self._pending_actions)
            self._pending_actions = {}
        self._accumulate_rewards()
        waiting = [each for each in self._acting_agents() if each not in self._pending_actions]
        self.agent_selection = (waiting or self.agents)[0]


class _SimultaneousEnv(_TableEnv, _ParallelEnv):
    """A table as a `ParallelEnv`. The action of a seat that is not to act is ignored."""

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self._start(seed)
        return {agent: self.observe(agent) for agent in self.agents}, {a: {} for a in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        results, agents = self._play(actions), self.agents
        self.agents = agents if self._table.acting() else []
        return {agent: self.observe(agent) for agent in agents}, *results, {a: {} for a in agents}


def to_pettingzoo(
    name: str,
    *,
    parallel: bool = False,
    render_mode: str | None = None,
    seed: int | None = None,
    **config: Any,
) -> "AECEnv | ParallelEnv":
    """Makes a game with several seats and returns it as a PettingZoo environment.

    The agents are named `player_0`, `player_1` and so on, by seat.

    Args:
        name: The game's name, as for `make`.
        parallel: Whether to return a `ParallelEnv` rather than a turn-based `AECEnv`.
        render_mode: `"ansi"` to have `render` return text, or `None`.
        seed: The seed of the episodes, until `reset` is given another.
        **config: The game's own settings, and `reward`.

    Raises:
        UsageError: If the environment has only one seat, or `config` has a setting of a one-seat
            view or a wrapper, such as `frame_stack`.
    """
    for key in config.keys() & set(catalogue.VIEW_KEYS):
        raise errors.UsageError(f"{key} does not apply to a PettingZoo environment")
    table = catalogue.load(name, 0, 0, config)
    if not isinstance(table, interfaces.Table):
        raise errors.UsageError(f"{name} has one player; use to_gymnasium")
    return (_SimultaneousEnv if parallel else _TurnBasedEnv)(table, seed, render_mode)
