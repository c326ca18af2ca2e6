"""Writes the text of a submission."""

import base64
import dataclasses
import inspect
import pathlib
import textwrap
import zlib
from typing import Any

import numpy as np

import mrl
from mrl import interfaces
from mrl.agents import searching, trained
from mrl.agents.export import library, loading, playing, sources
from mrl.base import errors
from mrl.environments import native
from mrl.environments.games import kaggle_game
from mrl.networks import frozen

_CLOCK_BYTES = 1 << 27  # Of a tree that grows until the clock stops it.
_CLOCK_LEAF_BATCH = 32

_TEMPLATE = '''\
"""A Kaggle agent for {game}, exported by mrl {version}. It needs only NumPy.

SOURCES holds the modules of mrl that play, LIBRARY their kernels as machine code, and RECIPE the
settings and any weights.
"""

USE_LIBRARY = True  # On Linux for x86-64 with AVX2.
USE_NUMBA = True  # Failing that, if installed. The first move waits for it, on overage time.

{loader}

SOURCES = {{
{sources}
}}

LIBRARY = {library}

RECIPE = {recipe}

_players = {{}}


def agent(observation, configuration):
    """Kaggle runs a file's last function. Each seat has a player, which a new game replaces."""
    seat = tuple(observation.get(key) for key in ("mark", "index", "player", "agentIndex"))
    step, (player, last) = observation.get("step", 0), _players.get(seat, (None, 0))
    if player is None or step <= last:
        player = Seat(SOURCES, RECIPE, configuration, USE_NUMBA, USE_LIBRARY and LIBRARY)
    _players[seat] = player, step
    return player(observation)
'''


def is_one(path: pathlib.Path) -> bool:
    """Whether a file is a submission that mrl exported."""
    with path.open("rb") as file:
        return b", exported by mrl " in file.readline(200)


def _literal(value: Any) -> str:
    """Returns Python source for arrays and JSON values."""
    if isinstance(value, np.ndarray):
        text = base64.b85encode(zlib.compress(value.tobytes())).decode()
        lines = "".join(f"\n{text[at : at + 96]!r}" for at in range(0, len(text), 96))
        return f"array({value.dtype.str!r}, {value.shape},{lines})"
    if isinstance(value, dict):
        return "{" + ",\n".join(f"{key!a}: {_literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return ascii(value)


def _quoted(source: str) -> str:
    """Keeps a module readable where its text allows."""
    return f"r'''{source}'''" if source.isascii() and "'''" not in source else ascii(source)


def _to_the_clock(fighter: interfaces.Fighter, game: interfaces.Game) -> interfaces.Fighter:
    """Lets a network's search go on for as long as Kaggle allows."""
    if not isinstance(fighter, searching.GuidedFighter):
        return fighter
    most = _CLOCK_BYTES // searching.node_bytes(game)
    search = {**fighter.search, "num_simulations": most, "leaf_batch": _CLOCK_LEAF_BATCH}
    return dataclasses.replace(fighter, search=search)


def recipe(fighter: interfaces.Fighter, game: interfaces.Game) -> dict[str, Any]:
    """Returns, as plain values, how to make the game and the fighter again."""
    if not isinstance(game, kaggle_game.KaggleGame):
        raise errors.UsageError(f"{game.name} is not one of Kaggle's games")
    seating, name, trained_on = native.seating(game), fighter.name, {}
    fighter.check(seating)
    portable: Any = fighter
    if isinstance(fighter, trained.RunFighter):
        portable, trained_on = fighter.portable(seating), trained.rules(game)
        if "num_simulations" not in fighter.options:
            portable = _to_the_clock(portable, game)
    is_ours = type(portable).__module__.startswith("mrl.")
    if not (is_ours and portable.stateless and dataclasses.is_dataclass(portable)):
        raise errors.UsageError(f"{name} cannot be exported: it is no run or built-in fighter")
    if isinstance(portable, searching.NetworkFighter) and frozen.needs_tensorflow(portable.program):
        raise errors.UsageError(f"{name} cannot be exported: NumPy cannot run all of its layers")
    fields = dataclasses.fields(portable)
    return {
        "classes": [(type(each).__module__, type(each).__name__) for each in (game, portable)],
        "game": game.config.as_dict(),
        "trained_on": trained_on,
        "fighter": {field.name: getattr(portable, field.name) for field in fields},
    }


def text(fighter: interfaces.Fighter, game: interfaces.Game) -> str:
    """Returns the whole of `submission.py`."""
    made = recipe(fighter, game)
    modules = sources.collect([playing.__name__, *(module for module, _ in made["classes"])])
    return _TEMPLATE.format(
        game=game.name,
        version=mrl.__version__,
        loader=textwrap.dedent(inspect.getsource(loading).split('"""\n\n', 1)[1]),
        sources="\n".join(f"{name!r}: {_quoted(source)}," for name, source in modules.items()),
        library=_literal(library.build(made, game)),
        recipe=_literal(made),
    )
