"""A starter bot for Kaggle's orbit_wars: each planet takes the best one that it can afford."""

import math

from geometry import crosses_sun

MARGIN = 1  # Ships sent beyond the garrison of the target.
DISTANCE_WEIGHT = 1.0  # How much nearness counts against production.


def agent(observation):
    """Returns this turn's orders. A planet is [id, owner, x, y, radius, ships, production]."""
    planets, orders = observation["planets"], []
    others = [planet for planet in planets if planet[1] != observation["player"]]
    for number, owner, x, y, _, ships, _ in planets:
        targets = [
            (each[6] / math.dist((x, y), each[2:4]) ** DISTANCE_WEIGHT, each)
            for each in others
            if owner == observation["player"]
            and each[5] + MARGIN <= ships
            and not crosses_sun((x, y), each[2:4])
        ]
        if targets:
            target = max(targets)[1]
            orders.append([number, math.atan2(target[3] - y, target[2] - x), target[5] + MARGIN])
    return orders
