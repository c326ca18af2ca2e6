"""Tables as PettingZoo's environments. Every agent stays until the game is over."""

from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, lazy, seeding
from mrl.environments import catalogue
from mrl.interfaces import moves

pettingzoo = lazy.require("pettingzoo", "pettingzoo")
spaces = lazy.load("mrl.environments.adapters.gymnasium.spaces")
_AECEnv: Any = pettingzoo.AECEnv
_ParallelEnv: Any = pettingzoo.ParallelEnv


class _Seats:
    """What the two forms share."""

    def __init__(self, table: interfaces.Table, seed: int | None, render_mode: str | None):
        spec = table.seating.spec
        self.metadata = {"name": table.seating.name, "render_modes": ["ansi"]}
        self.render_mode = render_mode
        self.possible_agents = [f"player_{seat}" for seat in range(table.num_seats)]
        self.observation_spaces = {
            a: spaces.to_space(spec.observations) for a in self.possible_agents
        }
        self.action_spaces = {
            agent: spaces.to_space(spec.actions) for agent in self.possible_agents
        }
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

    def _to_act(self) -> list[str]:
        return [self.possible_agents[seat] for seat in self._table.acting()]

    def _play(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        """Returns the rewards, terminations and truncations."""
        joint, before = self._moves.idle(self._table.num_seats), self._table.scores()
        for seat in self._table.acting():
            joint[seat] = self._moves.read(actions.get(self.possible_agents[seat]))
        self._table.play(joint)
        over, cut = not self._table.acting(), self._table.was_cut_short()
        rewards = dict(zip(self.agents, np.subtract(self._table.scores(), before).tolist()))
        return (
            rewards,
            dict.fromkeys(self.agents, over and not cut),
            dict.fromkeys(self.agents, over and cut),
        )


class _InTurns(_Seats, _AECEnv):
    """Seats that move at once are asked one by one, and see none of each other's moves."""

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._start(seed)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, Any] = {agent: {} for agent in self.agents}
        self._chosen: dict[str, Any] = {}
        self.agent_selection = self._to_act()[0]

    def step(self, action: Any) -> None:
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self._cumulative_rewards[agent] = 0.0
        self._clear_rewards()
        self._chosen[agent] = action
        if len(self._chosen) == len(self._to_act()):
            self.rewards, self.terminations, self.truncations = self._play(self._chosen)
            self._chosen = {}
        self._accumulate_rewards()
        waiting = [each for each in self._to_act() if each not in self._chosen]
        self.agent_selection = (waiting or self.agents)[0]


class _AtOnce(_Seats, _ParallelEnv):
    """The action of a seat that is not to act is ignored."""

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
) -> Any:
    """Returns a game as an `AECEnv`, or as a `ParallelEnv`. `config` has its keys and `reward`."""
    for key in config.keys() & set(catalogue.VIEW_KEYS):
        raise errors.UsageError(f"{key} does not apply to a PettingZoo environment")
    table = catalogue.load(name, 0, 0, config)
    if not isinstance(table, interfaces.Table):
        raise errors.UsageError(f"{name} has one player; use to_gymnasium")
    return (_AtOnce if parallel else _InTurns)(table, seed, render_mode)
