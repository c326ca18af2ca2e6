"""Gymnasium and PettingZoo environments such as users write, whose right answers are known."""

import gymnasium
import numpy as np
import pettingzoo
import tree
from gymnasium import spaces


class Quiz(gymnasium.Env):
    """Shows one of 12 questions and pays 1 for its answer, which no rule predicts."""

    ANSWERS = (2, 0, 1, 1, 0, 2, 1, 2, 0, 2, 1, 0)

    def __init__(self, shown="discrete"):
        self.action_space = spaces.Discrete(3)
        self.observation_space, self.show = {
            "discrete": (spaces.Discrete(12), int),
            "picture": (
                spaces.Box(0, 255, (3, 4, 1), np.uint8),
                lambda n: (np.arange(12) == n).reshape(3, 4, 1) * np.uint8(200) + np.uint8(30),
            ),
        }[shown]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.question = int(self.np_random.integers(12))
        return self.show(self.question), {}

    def step(self, action):
        # The small part tells all wrong answers apart too.
        reward = float(action == self.ANSWERS[self.question]) + action * self.question / 1000
        return self.show(self.question), reward, True, False, {}


class Script(gymnasium.Env):
    """Gives what it is told to, for `length` steps, and notes the actions that it gets."""

    played = []  # noqa: RUF012  (shared by all instances, for the test to read)

    def __init__(self, seen, actions, observation, info=None, reward=0.0, length=3, best=None):
        self.observation_space, self.action_space = seen, actions
        self.observation, self.info, self.reward = observation, info or {}, reward
        self.length, self.best = length, best

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.observation, self.info

    def step(self, action):
        self.played.append(action)
        self.time += 1
        reward = self.reward if self.best is None else float(flat(action) == self.best)
        return self.observation, reward, self.time == self.length, False, self.info


class Lives(pettingzoo.ParallelEnv):
    """Each agent has (first step, last step, whether it is truncated), and is paid 1 an action."""

    metadata = {"name": "lives_v0"}  # noqa: RUF012
    render_mode = None

    def __init__(self, lives, seen=None, actions=None, mask=None, pay=None):
        self.lives, self.possible_agents, self.mask = lives, list(lives), mask
        self.seen = seen or {agent: spaces.Box(0, 99, (1,)) for agent in lives}
        self.actions = actions or {agent: spaces.Discrete(2) for agent in lives}
        self.pay = pay or (lambda actions: dict.fromkeys(actions, 1.0))

    def observation_space(self, agent):
        return self.seen[agent]

    def action_space(self, agent):
        return self.actions[agent]

    def reset(self, seed=None, options=None):
        self.time = 0
        self.agents = [agent for agent, life in self.lives.items() if life[0] == 0]
        return self.look(self.agents)

    def step(self, actions):
        assert set(actions) == set(self.agents)
        assert all(self.actions[agent].contains(action) for agent, action in actions.items())
        Script.played.append(actions)
        self.time += 1
        present = [a for a, (first, last, _) in self.lives.items() if first <= self.time <= last]
        ends = {a: self.lives[a][1] == self.time for a in present}
        self.agents = [a for a in present if not ends[a]]
        observations, infos = self.look(present)
        died, cut = ({a: ends[a] and self.lives[a][2] == x for a in present} for x in (0, 1))
        return observations, dict.fromkeys(present, 0.0) | self.pay(actions), died, cut, infos

    def look(self, agents):
        info = {} if self.mask is None else {"action_mask": self.mask}
        return {a: self.seen[a].sample() for a in agents}, dict.fromkeys(agents, info)


def flat(value):
    return np.concatenate(tree.flatten(value), None).tolist()


def gym(make):
    """Registers an environment, and returns its name in mrl."""
    Script.played.clear()
    gymnasium.registry.pop("Made-v0", None)
    gymnasium.register("Made-v0", lambda: make())
    return "gymnasium:Made-v0"


def script(*arguments, **options):
    return gym(lambda: Script(*arguments, **options))


def zoo(*arguments, name="made-v0", **options):
    """Registers `Lives` in both of PettingZoo's forms, and returns its name in mrl."""
    Script.played.clear()
    for kind, convert in ("parallel", lambda x: x), ("aec", pettingzoo.utils.parallel_to_aec):
        getattr(pettingzoo, f"{kind}_registry").pop(name, None)
        pettingzoo.register(kind, name, lambda c=convert: c(Lives(*arguments, **options)))
    return f"pettingzoo:{name}"


if "Quiz-v0" not in gymnasium.registry:
    gymnasium.register("Quiz-v0", Quiz)
