"""Exporting a named fighter as a Kaggle submission."""

import functools
import math
import pathlib
import tempfile
from collections.abc import Callable, Mapping
from typing import IO, Any

from mrl import agents
from mrl.agents import trained
from mrl.agents.export import submission
from mrl.agents.files import bundles
from mrl.agents.files import fighter as file_fighter
from mrl.base import errors
from mrl.environments import catalogue, games
from mrl.environments.adapters import kaggle
from mrl.experiments.lib import contests
from mrl.runs import files

_REHEARSED_STEPS = 20  # Of a simultaneous game, by a search, which uses its clock in each.
Rehearse = Callable[[pathlib.Path], list[kaggle.Rehearsal]]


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
    is_archive = out.name.endswith(bundles.SUFFIXES)
    if out.suffix != ".py" and not is_archive:
        raise errors.UsageError(f"a submission is a .py file or a .tar.gz, which {out} is not")
    if out.exists() and not overwrite:
        raise errors.UsageError(f"{out} exists; use --overwrite, or choose another --out")
    if out.exists() and not (bundles.is_ours(out) if is_archive else submission.is_one(out)):
        raise errors.UsageError(f"mrl did not write {out}; choose another --out")
    if isinstance(player, file_fighter.FileFighter):
        if not is_archive:
            raise errors.UsageError("a bot of yours is packed as an archive: --out=NAME.tar.gz")
        pack = functools.partial(player.bundle.pack, main=player.source.encode())
        return _write(out, pack, _in_the_arena(env, config) if rehearse and env else None)
    if env is None and not isinstance(player, trained.RunFighter):
        raise errors.UsageError(f"--env must say which game {player.name} is to play")
    if env is None and isinstance(player, trained.RunFighter):
        env, config = player.trained_on["game"], {**player.rules, **config}
    name = str(env).removeprefix("kaggle:")
    if isinstance(player, trained.RunFighter):
        name = _own_game(player, name)
    if games.is_encoding(name):
        own = player.env_config if isinstance(player, trained.RunFighter) else {}
        config = {k: v for k, v in (own | config).items() if k not in catalogue.VIEW_KEYS}
        table = catalogue.load(name, 0, 0, config)
        write = _writer(submission.encoded_text(player, table.seating).encode(), is_archive)
        encoder = table.seating.encoder
        keys = config.keys() - {*encoder.keywords, *catalogue.TableConfig.names()}
        play = _in_the_arena(encoder.game, {key: config[key] for key in keys})
        return _write(out, write, play if rehearse else None)
    if name not in games.KAGGLE_GAMES and (":" in name or name != env or name in games.GAMES):
        raise errors.UsageError(f"a submission plays one of Kaggle's native games, not {env}")
    game = games.make(name, config)
    text = submission.text(player, game).encode()

    def in_kaggle_s_runner(draft: pathlib.Path) -> list[kaggle.Rehearsal]:
        (main := draft.with_name(bundles.MAIN)).write_bytes(text)
        if game.takes_turns:
            return [kaggle.rehearse(main, game, seat) for seat in (0, -1)]
        steps = min(game.config.episodeSteps, _REHEARSED_STEPS if player.plans else math.inf)
        return [kaggle.rehearse(main, games.make(name, config | {"episodeSteps": steps}), 0)]

    return _write(
        out,
        _writer(text, is_archive),
        in_kaggle_s_runner if rehearse and kaggle.can_rehearse(game) else None,
    )


def _own_game(run: trained.RunFighter, name: str) -> str:
    """A run that learned through an encoding may be asked for by Kaggle's name of the game."""
    own = run.trained_on["game"]
    if run.plugins and ":" not in own and own not in games.GAMES:
        again = " ".join(f"--plugin={each}" for each in run.plugins)
        raise errors.UsageError(f"exporting needs the game {own}; give {again} again")
    return own if games.is_encoding(own) and games.GAMES[own].game == name else name


def _writer(text: bytes, is_archive: bool) -> Callable[[IO[bytes]], Any]:
    if is_archive:
        return lambda file: bundles.write_archive(file, {bundles.MAIN: text})
    return lambda file: file.write(text)


def _in_the_arena(env: str, config: dict[str, Any]) -> Rehearse:
    """An archive plays itself on Kaggle's engine, as it must to be accepted there."""
    name = f"kaggle:{env.removeprefix('kaggle:')}"

    def play(draft: pathlib.Path) -> list[kaggle.Rehearsal]:
        count = contests.num_seats(name, config)
        results = contests.battle(name, [str(draft)] * count, 1, env_config=config)
        fault = next((each for each in results.incidents if each.status != "DONE"), None)
        status, error = (
            (fault.status, fault.message.strip().rpartition("\n")[2]) if fault else ("DONE", "")
        )
        reward, longest = results.fighters[0].mean_reward, results.move_seconds[0][1]
        return [kaggle.Rehearsal(0, "itself", status, reward, longest, longest, error)]

    return play


def _write(
    out: pathlib.Path, write: Callable[[IO[bytes]], Any], rehearse: Rehearse | None
) -> list[kaggle.Rehearsal]:
    with tempfile.TemporaryDirectory() as folder:
        with (draft := pathlib.Path(folder, out.name)).open("wb") as file:
            write(file)
        if (content := draft.read_bytes())[bundles.MAX_BYTES :]:
            raise errors.UsageError(f"it is larger than Kaggle's {bundles.MAX_BYTES >> 20} MiB")
        rehearsals = rehearse(draft) if rehearse else []
    for each in rehearsals:
        if each.status != "DONE":
            raise errors.Error(
                f"in rehearsal the submission ended with {each.status}: {each.error}"
            )
    with files.atomic(out) as file:
        file.write(content)
    return rehearsals
