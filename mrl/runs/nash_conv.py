"""Measures an agent's NashConv in the tests of a run."""

from collections.abc import Callable

import dm_env

from mrl import interfaces
from mrl.base import errors
from mrl.equilibria import exploitability, trees
from mrl.interfaces import seating as seating_lib
from mrl.interfaces import wrapper

#: Returns the fighter that plays an agent's present weights, or `None` if there is none.
FighterFactory = Callable[[interfaces.Agent], interfaces.Fighter | None]
Measure = Callable[[], exploitability.Exploitability | None]

# A fighter without probabilities is searched or sampled this often in a test, and at least so many
# times at each information set. A game with more information sets than that allows has no NashConv.
_SAMPLED_MOVES, _MIN_SAMPLES = 4000, 4


def own_fighter(agent: interfaces.Agent) -> interfaces.Fighter | None:
    try:
        return agent.fighter()
    except errors.UsageError:
        return None


def measure(
    environment: dm_env.Environment,
    agent: interfaces.Agent,
    make_fighter: FighterFactory,
    seed: int,
) -> Measure:
    """Returns a function that gives the agent's present exploitability, or `None`.

    It is `None` unless the environment is one seat of a game that can be enumerated, and that has
    imperfect information or an agent that `finds_equilibrium`.
    """
    table = seating_lib.table_of(environment)
    is_plain = table and table.batches and not isinstance(environment, wrapper.Wrapper)
    is_wanted = is_plain and (table.seating.needs_mixed_play or agent.finds_equilibrium)
    if not (is_wanted and not agent.oracle and trees.if_small(table.seating.game)):
        return lambda: None
    meter = exploitability.Meter(table)
    samples = min(_SAMPLED_MOVES // max(len(meter.tree.sets), 1), 200)

    def measured() -> exploitability.Exploitability | None:
        if (fighter := make_fighter(agent)) is None:
            return None
        found = meter.exact(fighter)
        return found or (meter.sampled(fighter, samples, seed) if samples >= _MIN_SAMPLES else None)

    return measured
