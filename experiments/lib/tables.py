"""Makes and seeds the table at which a game is played by hand or analysed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mrl import agents, interfaces
from mrl.agents import trained
from mrl.arena import schedules
from mrl.base import errors
from mrl.environments import catalogue, solo
from mrl.experiments.lib import contests, seats
from mrl.interfaces import notation


def make(
    env: str, config: Mapping[str, Any], fighter: interfaces.Fighter | None
) -> interfaces.Table:
    """Returns the table of a game, or a table of one seat for any other environment.

    Args:
        env: The environment's name.
        config: The environment's settings.
        fighter: The fighter that will analyse, if it is known. A run gets the same observations as
            in its training.
    """
    config = dict(config)
    if isinstance(fighter, trained.RunFighter):
        config = catalogue.as_trained(env, fighter.env_config, config) | config
    if catalogue.is_competitive(env, config, fighters=2):
        table = contests.table_of(env, config)
    else:
        factory = seats.for_fighter(env, fighter or agents.fighter("random"), (), config)
        table = solo.SoloTable(factory, fighter)
    if reason := notation.refusal(table.seating):
        raise errors.UsageError(f"the moves of {env} cannot be written down: {reason}")
    return table


def seeds(table: interfaces.Table, seed: int, number: int = 0) -> tuple[int, int]:
    """Returns the seeds of a game's chance and of its fighters. Each game has another deal.

    They are those of a battle with a person, so that one `--seed` gives one deal in every command.
    """
    schedule, games = (
        schedules.Redealing(table.num_seats, table.num_seats, seed),
        np.array([number]),
    )
    return int(schedule.game_seeds(games)[0]), int(schedule.fighter_seeds(games)[0])
