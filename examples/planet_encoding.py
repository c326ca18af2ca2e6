"""An encoding of Kaggle's planet_wars: each of a player's planets holds or sends ships nearby."""

import numpy as np

from mrl import environments
from mrl.examples.planet_wars import TARGETS, Galaxy


def squashed(ships):
    return np.arcsinh(ships / 20)


@environments.register("planet_units")
class PlanetUnits(environments.KaggleEncoding):
    """planet_wars, in which each planet chooses for itself."""

    game, num_actions, max_units = "planet_wars", 1 + TARGETS, 30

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
