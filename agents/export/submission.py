"""Writes the text of a submission."""

import base64
import dataclasses
import inspect
import pathlib
import sys
import textwrap
import zlib
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents import trained
from mrl.agents.export import encoded, library, loading, playing, sources
from mrl.base import errors, version
from mrl.environments import native
from mrl.environments.games import bridge
from mrl.fighters import networks, searching

_CLOCK_BYTES = 1 << 27  # Of a tree that grows until the clock stops it.
_CLOCK_LEAF_BATCH = 32

_TEMPLATE = '''\
"""A Kaggle agent for {game}, exported by mrl {version}. It needs only NumPy.

SOURCES holds the modules that play, LIBRARY their kernels as machine code, and RECIPE the
settings and any weights.
"""

USE_LIBRARY = True  # On Linux for x86-64 with AVX2.
USE_NUMBA = {use_numba}  # Failing that, if installed. The first move waits for it, on overage time.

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
    if not isinstance(fighter, searching.SearchFighter):
        return fighter
    most = _CLOCK_BYTES // searching.node_bytes(game)
    search = {**fighter.search, "num_simulations": most, "leaf_batch": _CLOCK_LEAF_BATCH}
    return dataclasses.replace(fighter, search=search)


def _portable(fighter: interfaces.Fighter, seating: interfaces.Seating) -> Any:
    """Returns a fighter that plays alike, and is a dataclass of plain values."""
    fighter.check(seating)
    name, portable = fighter.name, fighter
    if isinstance(fighter, trained.RunFighter):
        portable = fighter.portable(seating)
        if seating.game and "num_simulations" not in fighter.options:
            portable = _to_the_clock(portable, seating.game)
    if not (type(portable).__module__.startswith("mrl.") and dataclasses.is_dataclass(portable)):
        raise errors.UsageError(f"{name} cannot be exported: it is no run or built-in fighter")
    if portable.needs_terminal:
        raise errors.UsageError(f"{name} cannot be exported: it needs more than NumPy")
    if isinstance(portable, networks.NetworkFighter) and (reason := portable.export_refusal()):
        raise errors.UsageError(f"{name} cannot be exported: {reason}")
    return portable


def _recipe(player: Any, name: str, definition: Any, portable: Any) -> dict[str, Any]:
    """Returns the part of a recipe that has the fighter, and the game's or encoding's class."""
    kinds, fields = (type(definition), type(portable)), dataclasses.fields(portable)
    module = sys.modules.get(kinds[0].__module__)
    if not getattr(module, "__file__", None) or vars(module).get(kinds[0].__name__) is not kinds[0]:
        raise errors.UsageError(f"to be exported, {name} must be a top-level class in a file")
    return {
        "player": player.__name__,
        "classes": [(sources.held_name(kind.__module__), kind.__name__) for kind in kinds],
        "fighter": {field.name: getattr(portable, field.name) for field in fields},
    }


def _sources(made: dict[str, Any]) -> dict[str, str]:
    """Returns the sources of all the modules that a recipe needs."""
    names = (module.removeprefix(f"{loading.USER}.") for module, _ in made["classes"])
    return sources.collect([made["player"], *names])


def recipe(fighter: interfaces.Fighter, game: interfaces.Game) -> dict[str, Any]:
    """Returns, as plain values, how to make the game and the fighter again."""
    rules, portable = bridge.Bridge(game), _portable(fighter, native.seating(game))
    configuration = rules.configuration()
    for key in game.config.as_dict().keys() - game.config.plain().keys():
        raise errors.UsageError(f"to be exported, {game.name}'s setting {key} must be a JSON value")
    return _recipe(playing, game.name, game.definition, portable) | {
        "name": game.name,
        "game": game.config.as_dict(),
        "clock": {key: configuration[key] for key in ("actTimeout", "runTimeout", "episodeSteps")},
        "seat_field": rules.seat_field(),
        "trained_on": trained.rules(game) if isinstance(fighter, trained.RunFighter) else {},
    }


def text(fighter: interfaces.Fighter, game: interfaces.Game) -> str:
    """Returns the whole of `submission.py`. It carries the files that define a user's rules."""
    made, name = recipe(fighter, game), str(game.kaggle_game)
    return _filled(name, made, _sources(made), library.build(made, game), use_numba=True)


def encoded_text(fighter: interfaces.Fighter, seating: interfaces.Seating) -> str:
    """Returns the whole of `submission.py` for a game that is learned through an encoding."""
    encoder = seating.encoder
    made = _recipe(encoded, encoder.name, encoder.encoding, _portable(fighter, seating))
    made["encoder"] = encoder.name, encoder.keywords, encoder.shape
    return _filled(encoder.game, made, _sources(made), None, use_numba=False)


def _filled(game: str, made: Any, modules: dict[str, str], compiled: Any, use_numba: bool) -> str:
    return _TEMPLATE.format(
        game=game,
        version=version.VERSION,
        use_numba=use_numba,
        loader=textwrap.dedent(inspect.getsource(loading).split('"""\n\n', 1)[1]),
        sources="\n".join(f"{name!r}: {_quoted(source)}," for name, source in modules.items()),
        library=_literal(compiled),
        recipe=_literal(made),
    )
