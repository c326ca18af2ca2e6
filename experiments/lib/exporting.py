"""Exporting a named fighter as a Kaggle submission."""

import pathlib
import tempfile
from collections.abc import Mapping
from typing import Any

from mrl import agents
from mrl.agents import trained
from mrl.agents.export import submission
from mrl.base import errors
from mrl.environments import games
from mrl.environments.adapters import kaggle
from mrl.runs import files


def export(
    fighter: Any,
    out: files.PathLike = "submission.py",
    *,
    env: str | None = None,
    env_config: Mapping[str, Any] | None = None,
    rehearse: bool = True,
    overwrite: bool = False,
) -> list[kaggle.Rehearsal]:
    """Does what `mrl export` does. Returns the rehearsals: none, if Kaggle's runner is not at hand.

    `env` defaults to the game that a run was trained on. Nothing is written unless all goes well.
    """
    out, player, config = files.path_of(out), agents.fighter(fighter), dict(env_config or {})
    if out.suffix != ".py":
        raise errors.UsageError(f"a submission is a .py file, which {out} is not")
    if out.exists() and not overwrite:
        raise errors.UsageError(f"{out} exists; use --overwrite, or choose another --out")
    if out.exists() and not submission.is_one(out):
        raise errors.UsageError(f"mrl did not write {out}; choose another --out")
    if env is None and not isinstance(player, trained.RunFighter):
        raise errors.UsageError(f"--env must say which game {player.name} is to play")
    if env is None and isinstance(player, trained.RunFighter):
        env, config = player.trained_on["game"], {**player.rules, **config}
    name = str(env).removeprefix("kaggle:")
    if name not in games.KAGGLE_GAMES and (":" in name or name != env or name in games.GAMES):
        raise errors.UsageError(f"a submission plays one of Kaggle's native games, not {env}")
    game = games.make(name, config)
    text, rehearsals = submission.text(player, game), []
    if rehearse and kaggle.can_rehearse(game):
        with tempfile.TemporaryDirectory() as folder:
            files.write_text(draft := pathlib.Path(folder, out.name), text)
            rehearsals = [
                kaggle.rehearse(draft, game, seat) for seat in (0, -1)[: 1 + game.takes_turns]
            ]
    for each in rehearsals:
        if each.status != "DONE":
            raise errors.Error(
                f"in rehearsal the submission ended with {each.status}: {each.error}"
            )
    files.write_text(out, text)
    return rehearsals
