"""Plays random games in Kaggle's own runner, and compares native rules with it at every step."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, seeding
from mrl.environments.adapters.kaggle import engines, specifications
from mrl.environments.games import bridge as bridge_lib
from mrl.environments.games import following, kaggle_game
from mrl.fighters import structs
from mrl.process import interrupts

_STEPS_PER_GAME = 40  # Kaggle's runner is slow, so long games count as several.
_FIELDS_SHOWN = 4


def faults(game: interfaces.Game, games: int, seed: int) -> list[str]:
    """Returns the first disagreement between a game and Kaggle's engine, or an empty list.

    Args:
        game: Rules that name a `kaggle_game`.
        games: The most games to play. No game starts after 40 steps for each of them.
        seed: The seed of the first game. Each further game has the next seed.
    """
    steps = 0
    try:
        for number in range(games):
            if steps < games * _STEPS_PER_GAME:
                steps += sum(1 for _ in play(game, (seed + number) % 2**31))
    except errors.UsageError as error:
        return [str(error)]
    return []


def play(game: interfaces.Game, seed: int) -> Iterator[kaggle_game.Step]:
    """Plays one game in Kaggle's runner while the rules follow, and yields each of its steps.

    The game starts from Kaggle's first position, so the rules need not draw the same maps. The
    moves are random legal choices. If the seed is odd and the rules have a `kaggle_step`, Kaggle's
    agent `random` plays seat 1, which tests actions that are no choice.

    Raises:
        RulesError: At the first disagreement, with the seed, the step and the field.
    """
    bridge, rng = bridge_lib.Bridge(game), np.random.default_rng(seed)
    engine = specifications.new_game(bridge.name, bridge.configuration(), game.num_seats, seed)
    bot = engine.agents.get("random") if seed % 2 and bridge.has("kaggle_step") else None
    states, found = bridge.read(step := _latest_step(engine), seed), following.Differences()
    if bridge.has("kaggle_observation"):
        missing = bridge.seen_in(step, 0).keys() - bridge.observation(states[0], 0).keys()
        found = {f"seat 0's {key}": "kaggle_observation lacks it" for key in sorted(missing)}
    found = found or following.differences(game, states[0], step)
    tracked: dict[int, tuple[np.ndarray, Any]] = {}
    while not found and not engine.done:
        interrupts.check()
        yield step
        actions: list[Any] = [None] * game.num_seats
        with engines.seeded(seeding.derive(seed, len(engine.steps))):
            for seat, choice in enumerate(game.random_moves(states, rng)[0]):
                if step[seat]["status"] != "ACTIVE":
                    continue
                seen = bridge.seen_in(step, seat)
                before, action = tracked.get(seat, (None, None))
                read = bridge.track(before, action, seen, seed)
                tracked[seat] = read, choice
                if misread := following.misreadings(game, states, seat, read, bridge.seat_in(seen)):
                    raise _disagreement(bridge, seed, engine, misread, "from_kaggle misreads")
                actions[seat] = bridge.action_to_kaggle(states[0], seat, choice)
                if bot and seat == 1:
                    arguments = structs.structify(seen), engine.configuration
                    actions[seat] = bot(*arguments[: bot.__code__.co_argcount])
            _step(engine, actions, bridge, seed)
        step = _latest_step(engine)
        for seat, agent in enumerate(step):
            if agent["status"] in kaggle_game.FORFEIT_STATUSES and not (bot and seat == 1):
                text = f"Kaggle refuses the legal move {json.dumps(actions[seat])[:200]}"
                found.setdefault(f"seat {seat}'s action", text)
        found = found or following.follow(game, states, step)
    if found:
        raise _disagreement(bridge, seed, engine, found, "the rules disagree with")


def _latest_step(engine: Any) -> kaggle_game.Step:
    return kaggle_game.json_value(engine.state)


def _step(engine: Any, actions: list[Any], bridge: bridge_lib.Bridge, seed: int) -> None:
    try:
        engine.step(actions)
    except Exception as error:
        found = {"the actions": f"{str(actions)[:200]} crash Kaggle ({errors.summary(error)})"}
        raise _disagreement(bridge, seed, engine, found, "the rules disagree with") from error


def _disagreement(
    bridge: bridge_lib.Bridge, seed: int, engine: Any, found: following.Differences, what: str
) -> errors.RulesError:
    fields, game = ", ".join(list(found)[:_FIELDS_SHOWN]), bridge.game
    text = next(iter(found.values()))
    if game.hides and (reason := game.lacks("from_kaggle_step(self, step)", "hidden values")):
        text += f"; if one observation does not tell the whole state, {reason}"
    return errors.RulesError(
        f"{game.name}: {what} Kaggle's {bridge.name} with seed {seed}, "
        f"at step {len(engine.steps) - 1}, in {fields}: {text}"
    )
