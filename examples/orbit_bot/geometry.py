"""A helper module of the bot, which `mrl export` packs into the bot's archive."""

import math

SUN, RADIUS = (50, 50), 11


def crosses_sun(start, end):
    """Whether the straight line between two points passes through the sun."""
    dx, dy = end[0] - start[0], end[1] - start[1]
    along = ((SUN[0] - start[0]) * dx + (SUN[1] - start[1]) * dy) / (dx * dx + dy * dy or 1)
    along = min(max(along, 0), 1)
    return math.dist((start[0] + along * dx, start[1] + along * dy), SUN) < RADIUS
