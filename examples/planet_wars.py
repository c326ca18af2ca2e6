"""An encoding of Kaggle's planet_wars: each of a player's planets holds or sends ships nearby."""

import numpy as np

from mrl import agents, environments

OWNER, SHIPS, GROWTH = 3, 4, 5  # Columns of a planet, after its id, x and y.
RIVALS, FRIENDS = 6, 2  # A planet's targets: the nearest foreign and the nearest own planets.
TARGETS = RIVALS + FRIENDS


class Galaxy:
    """Features of all P planets, and of the N that the observing player owns."""

    def __init__(self, observation):
        planets = np.array(observation["planets"], float)
        fleets = np.array(observation["fleets"], int).reshape(-1, 6)
        player, count = observation["player"], len(planets)
        self.ships, self.growth = planets[:, SHIPS], planets[:, GROWTH]
        self.side = np.where(planets[:, OWNER] == player, 1, -np.sign(planets[:, OWNER]))
        is_own = fleets[:, 0] == player
        self.help, self.threat = (
            np.bincount(fleets[each, 3], fleets[each, 1], count) for each in (is_own, ~is_own)
        )
        self.own = np.flatnonzero(self.side > 0)
        offsets = planets[:, None, 1:3] - planets[:, 1:3]
        turns = np.ceil(np.hypot(offsets[..., 0], offsets[..., 1]))
        self.front = np.where(self.side < 0, turns, 30).min(1)  # How far the enemy is.

        # Each own planet's targets, [N, TARGETS], and the ships that it would send to them.
        near = turns[self.own] + np.where(np.arange(count) == self.own[:, None], np.inf, 0)
        apart = [np.where((self.side > 0) == kind, near, np.inf) for kind in (False, True)]
        nearest = [each.argsort(1)[:, :size] for each, size in zip(apart, (RIVALS, FRIENDS))]
        self.targets = to = np.hstack(nearest)
        turns = np.hstack([np.take_along_axis(x, y, 1) for x, y in zip(apart, nearest)])
        self.exists, self.turns = np.isfinite(turns), np.minimum(turns, 40)
        grown = self.growth[to] * self.turns * (self.side[to] < 0)
        self.need = self.ships[to] + grown + self.threat[to] - self.help[to] + 1
        stock = self.ships[self.own, None]
        is_taken = (self.side[to] == 0) & (self.need > 0)
        self.sent = np.where(is_taken, np.minimum(self.need, stock), np.ceil(0.7 * stock))

    def lead(self):
        """Returns the player's share of all ships and of all growth, each from -1 to 1."""
        ships = self.side @ self.ships + self.help.sum() - self.threat.sum()
        total = abs(self.side) @ self.ships + self.help.sum() + self.threat.sum()
        return ships / max(total, 1), self.side @ self.growth / max(self.growth.sum(), 1)


def squashed(ships):
    return np.arcsinh(ships / 20)


@environments.register("planets")
class Planets(environments.KaggleEncoding):
    """planet_wars, in which each planet chooses for itself."""

    game, num_actions, max_units = "planet_wars", 1 + TARGETS, 24

    def observe(self, observation, configuration):
        galaxy = Galaxy(observation)
        own, to = galaxy.own, galaxy.targets
        spare = galaxy.ships[own] + galaxy.help[own] - galaxy.threat[own]
        itself = [squashed(galaxy.ships[own]), squashed(spare), galaxy.front[own] / 10]
        overall = [*galaxy.lead(), observation["step"] / configuration["episodeSteps"]]
        targets = [
            *(galaxy.side[to] < 0, galaxy.growth[to] / 5, galaxy.turns / 10, galaxy.front[to] / 10),
            *(squashed(galaxy.need), (galaxy.need > 0) & (galaxy.need <= spare[:, None])),
            galaxy.growth[to] / (galaxy.turns + np.maximum(galaxy.need, 0) / 5),
        ]
        shown = [each * galaxy.exists for each in targets]
        return np.column_stack([*itself, np.tile(overall, (len(own), 1)), *shown])

    def legal(self, observation, configuration):
        galaxy = Galaxy(observation)
        return np.column_stack([np.ones(len(galaxy.own)), galaxy.exists & (galaxy.sent > 0)])

    def decode(self, choices, observation, configuration):
        galaxy = Galaxy(observation)
        return [
            [int(planet), int(targets[choice - 1]), int(sent[choice - 1])]
            for planet, targets, sent, choice in zip(
                galaxy.own, galaxy.targets, galaxy.sent, choices
            )
            if choice
        ]

    def encode(self, action, observation, configuration):
        galaxy, goals = Galaxy(observation), {order[0]: order[1] for order in action or ()}
        choices = [[None, *targets] for targets in galaxy.targets]
        wanted = [goals.get(planet) for planet in galaxy.own]
        return [own.index(goal) if goal in own else -1 for own, goal in zip(choices, wanted)]

    def progress(self, observation, configuration):
        return sum(Galaxy(observation).lead())


@agents.register("expander")
def expander(observation):
    """A scripted teacher: each planet takes the best target it can afford, or feeds the front."""
    galaxy, orders = Galaxy(observation), []
    for planet, to, need, turns, sent, exists in zip(
        galaxy.own, galaxy.targets, galaxy.need, galaxy.turns, galaxy.sent, galaxy.exists
    ):
        spare = galaxy.ships[planet] + min(galaxy.help[planet] - galaxy.threat[planet], 0)
        is_open = exists & (galaxy.side[to] <= 0) & (need > 0) & (need <= spare)
        worths = is_open * galaxy.growth[to] / (turns + abs(need) / 5)
        if not worths.any() and spare > 40:
            worths = exists * (galaxy.front[to] < galaxy.front[planet]) / (1 + galaxy.front[to])
        if worths.any():
            orders.append([int(planet), int(to[worths.argmax()]), int(sent[worths.argmax()])])
    return orders
