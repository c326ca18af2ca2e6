"""Exports a fighter as a Kaggle submission, after rehearsing it, or its strategy as a table."""

import dataclasses
import math
import os
import pathlib
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from mrl import agents, interfaces
from mrl.agents import trained
from mrl.agents.export import packing, submission
from mrl.agents.opponents.bots import archives, bundles
from mrl.agents.opponents.bots import fighter as file_fighter
from mrl.base import errors
from mrl.environments import catalogue, games, native
from mrl.environments.adapters import kaggle
from mrl.environments.adapters.kaggle import rehearsing, tables
from mrl.environments.games import bridge
from mrl.equilibria import listing
from mrl.experiments.lib import seats
from mrl.runs import files, logs

# A search uses its time limit at every step of a simultaneous game, so its rehearsal is cut short.
_REHEARSED_STEPS = 20


def export(
    fighter: seats.FighterLike,
    out: files.PathLike = "submission.py",
    *,
    env: str | None = None,
    env_config: Mapping[str, Any] | None = None,
    rehearse: bool = True,
    overwrite: bool = False,
) -> list[kaggle.Rehearsal]:
    """Writes a fighter as a Kaggle submission, or its strategy as a table, as `mrl export` does.

    Args:
        fighter: A trained run, a built-in fighter or your own bot, in any form that
            `agents.fighter` accepts.
        out: The file to write, ending in `.py` or `.tar.gz`. Your own bot needs a `.tar.gz`. A
            `.csv` gets the fighter's probabilities at each information set of any native game.
        env: The game that the submission plays. Defaults to the game that a run was trained on.
        env_config: The game's settings.
        rehearse: Whether to play the submission in Kaggle's own runner first. The file is then
            written only if the submission finishes its games.
        overwrite: Whether to replace an earlier export at `out`. No other file is ever replaced.

    Returns:
        The outcome and timing of each rehearsal game.

    Raises:
        UsageError: The fighter cannot be exported for this game, `out` cannot be used, or the
            submission exceeds Kaggle's size limit.
        Error: The submission did not finish a rehearsal.
    """
    out, player, config = files.path_of(out), agents.fighter(fighter), dict(env_config or {})
    is_archive = out.name.endswith(archives.SUFFIXES)
    if out.suffix == ".csv":
        _write_strategy(player, out, env, config, overwrite)
        return []
    if out.suffix != ".py" and not is_archive:
        raise errors.UsageError(
            f"a submission is a .py file or a .tar.gz and a strategy a .csv, which {out} is not"
        )
    _check_writable(out, overwrite)
    with tempfile.TemporaryDirectory() as folder:
        draft = pathlib.Path(folder, "draft.tar.gz" if is_archive else "draft.py")
        if isinstance(player, file_fighter.FileFighter):
            if not is_archive:
                raise errors.UsageError("a bot of yours is packed as an archive: --out=NAME.tar.gz")
            if rehearse and env is None:
                raise errors.UsageError(f"--env must say which game {player.name} is to play")
            match = _self_play_match(str(env), config) if rehearse else None
            rehearsals = packing.pack(player, draft, match)
        else:
            text, matches = _generate_source(player, env, config, rehearse)
            with draft.open("wb") as file:
                if is_archive:
                    archives.write(file, {bundles.MAIN: text.encode()})
                else:
                    file.write(text.encode())
            rehearsals = [_rehearse(draft, match) for match in matches]
        content = draft.read_bytes()
    for each in rehearsals:
        if each.status != "DONE":
            raise errors.Error(
                f"in rehearsal the submission ended with {each.status}: {each.error}"
            )
    if len(content) > archives.MAX_BYTES:
        limit = archives.MAX_BYTES >> 20
        raise errors.UsageError(f"the submission is larger than Kaggle's {limit} MiB")
    _check_writable(out, overwrite)  # The rehearsals may have taken minutes.
    with files.atomic(out) as file:
        file.write(content)
    return rehearsals


def _write_strategy(
    player: interfaces.Fighter,
    out: pathlib.Path,
    env: str | None,
    config: dict[str, Any],
    overwrite: bool,
) -> None:
    _check_writable(out, overwrite)
    env, config = _game_and_settings(player, env, config)
    if isinstance(player, trained.RunFighter):
        _game_of_run(player, env)  # It names a missing plugin.
    table = native.GameTable(game := games.make(env, config))
    if game.action_shape:
        raise errors.UsageError(f"a move in {game.name} is an array, so it has no such table")
    player.check(table.seating)
    content = logs.table_bytes(listing.rows(table, player))
    _check_writable(out, overwrite)
    with files.atomic(out) as file:
        file.write(content)


def _is_strategy(path: pathlib.Path) -> bool:
    with path.open("rb") as file:
        return file.readline(200).decode(errors="replace").strip() == ",".join(listing.COLUMNS)


def _game_and_settings(
    player: interfaces.Fighter, env: str | None, config: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """Returns the game that was named, or else the one that a run was trained on."""
    if env is not None:
        return env, config
    if not isinstance(player, trained.RunFighter):
        raise errors.UsageError(f"--env must say which game {player.name} is to play")
    return player.trained_on["game"], {**player.rules, **config}


def _check_writable(out: pathlib.Path, overwrite: bool) -> None:
    """Raises unless `out` is a new file, or an earlier export that may be overwritten."""
    if not os.path.lexists(out):
        return
    if not (
        out.is_file() and (archives.is_ours(out) or submission.is_one(out) or _is_strategy(out))
    ):
        raise errors.UsageError(f"mrl did not write {out}; choose another --out")
    if not overwrite:
        raise errors.UsageError(f"{out} exists; use --overwrite, or choose another --out")


def _generate_source(
    player: interfaces.Fighter, env: str | None, config: dict[str, Any], rehearse: bool
) -> tuple[str, Sequence[rehearsing.Match]]:
    """Returns the source code for a run or a built-in fighter, and the games to rehearse."""
    run = player if isinstance(player, trained.RunFighter) else None
    env, config = _game_and_settings(player, env, config)
    name = env.removeprefix("kaggle:")
    name = _game_of_run(run, name) if run else name
    if games.is_encoding(name):
        config = (run.env_config if run else {}) | config
        config = {key: value for key, value in config.items() if key not in catalogue.VIEW_KEYS}
        seating = catalogue.load(name, 0, 0, config).seating
        keys = config.keys() - {*seating.encoder.keywords, *catalogue.TableConfig.names()}
        kaggle_config = {key: config[key] for key in keys}
        matches = [_self_play_match(seating.encoder.game, kaggle_config)] if rehearse else []
        return submission.encoded_text(player, seating), matches
    is_kaggles = games.has_rules(name) and games.GAMES[name].kaggle_game is not None
    if not is_kaggles and (":" in name or name != env or name in games.GAMES):
        raise errors.UsageError(
            "a submission plays one of Kaggle's native games, or rules that name a kaggle_game, "
            f"not {env}"
        )
    game = games.make(name, config)
    text = submission.text(player, game)
    if not rehearse:
        return text, []
    rehearsing.require(game.kaggle_game)
    if game.takes_turns:
        return text, [rehearsing.Match.against(game, seat) for seat in (0, -1)]
    match = rehearsing.Match.against(game, 0)
    steps = min(match.configuration["episodeSteps"], _REHEARSED_STEPS if player.plans else math.inf)
    configuration = {**match.configuration, "episodeSteps": steps}
    return text, [dataclasses.replace(match, configuration=configuration)]


def _rehearse(draft: pathlib.Path, match: rehearsing.Match) -> kaggle.Rehearsal:
    """Plays one rehearsal, and rejects a submission that reads a file which Kaggle would lack.

    A plugin might carry on without the missing file, and would then play differently on Kaggle.
    """
    findings = rehearsing.play(draft, match)
    for path in filter(os.path.isfile, sorted(findings.elsewhere - findings.written)):
        raise errors.UsageError(
            f"the submission reads {path}, which Kaggle would not have; "
            "put that data into the plugin's own file"
        )
    return findings.rehearsal


def _game_of_run(run: trained.RunFighter, name: str) -> str:
    """Returns the run's encoding or rules if `name` is their Kaggle game, or else `name`."""
    game = run.trained_on["game"]
    if run.plugins and ":" not in game and game not in games.GAMES:
        again = " ".join(f"--plugin={each}" for each in run.plugins)
        raise errors.UsageError(f"exporting needs the game {game}; give {again} again")
    if games.is_encoding(game):
        return game if games.GAMES[game].game == name else name
    return game if games.has_rules(game) and games.GAMES[game].kaggle_game == name else name


def _self_play_match(env: str, config: dict[str, Any]) -> rehearsing.Match:
    """Returns the game in which a submission has every seat, which is how Kaggle validates one."""
    name = env.removeprefix("kaggle:")
    if games.has_rules(name):
        rules = bridge.Bridge(game := games.make(name, config))
        rehearsing.require(rules.name)
        return rehearsing.Match(rules.name, rules.configuration(), [None] * game.num_seats)
    rehearsing.require(name)
    table = tables.JsonTable(name, config)
    return rehearsing.Match(name, table.configuration, [None] * table.num_seats)
