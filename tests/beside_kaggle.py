"""Plays one game on mrl's table, and the same moves in Kaggle's own runner."""

import copy
import json
import random

import numpy as np

import mrl
from mrl.base import seeding
from mrl.environments.adapters.kaggle import engines, tables
from mrl.interfaces import moves

#: Actions that are missing, of the wrong type, malformed inside or illegal, in most games.
ODD_ACTIONS = [
    *(None, [], {}, (), "", "NORTH", 0, 1, -1, 2.0, 2.5, True, np.int64(1), np.zeros(3)),
    *([None], [[0, 0, 0]], [(1, 0, 1)], [[1, 0, 10**6]], [[np.int64(2), 0, np.float32(1)]]),
    *([[1, 0]], [{"items": 1}], {"items": []}, {"0-1": "JUMP"}, {"submission": 999}),
    *({"farmer": None}, {"farmer": ["FLY"], "hands": 3}, {"market": [["SELL"], 7, ["HIRE"]]}),
]


def _plain(value):
    return json.loads(json.dumps(value, default=lambda x: np.asarray(x).tolist()))


def _wreck(value):
    """Empties every list and dict in a value."""
    if isinstance(value, list | dict):
        for item in list(value.values() if isinstance(value, dict) else value):
            _wreck(item)
        value.clear()


def play_ours(table, seed, agent, odd_share):
    """Plays a game in which the agent's arguments and actions are wrecked after use.

    Args:
        table: A `JsonTable`.
        seed: The seed of the game and of the choices.
        agent: A function of the observation and the configuration.
        odd_share: The share of the moves that are one of `ODD_ACTIONS`, a crash or a timeout.

    Returns:
        Each seat's actions, and the game as a dict: what each seat was `shown`, and the `steps`
        and the `info` of the episode, which are missing if the interpreter crashed.
    """
    rng, faults = random.Random(seed), {"TIMEOUT": engines.library().errors.DeadlineExceeded()}
    faults["ERROR"] = KeyError("mine")
    odd = [
        *map(moves.EngineAction, ODD_ACTIONS),
        *(moves.EngineAction(None, x) for x in [*faults] * 3),
    ]
    actions, shown = ([[] for _ in range(table.num_seats)] for _ in range(2))
    table.start(seed)
    while acting := table.acting():
        joint = [moves.EngineAction()] * table.num_seats
        for seat in acting:
            shown[seat].append(_plain(inputs := table.view(seat, 0).kaggle(0)))
            with engines.seeded(rng.getrandbits(32)):
                move = (
                    rng.choice(odd)
                    if rng.random() < odd_share
                    else moves.EngineAction(agent(*inputs))
                )
            joint[seat] = copy.deepcopy(move)
            actions[seat].append(faults.get(move.fault) or copy.deepcopy(move.action))
            _wreck(list(inputs))
        try:
            table.play(joint)
        except mrl.Error:
            return actions, {"shown": shown}
        _wreck([move.action for move in joint])
    content = table._runner.record()()  # `episode` would clear the seats that committed no fault.
    assert _plain(table.engine.state) == content["steps"][-1]
    return actions, {"shown": shown, "steps": content["steps"], "info": content["info"]}


def play_theirs(name, config, seed, actions):
    """Returns the game that Kaggle's runner plays with the given actions, as `play_ours` does."""
    shown = [[] for _ in actions]

    def agent(seat):
        def act(observation, configuration):
            shown[seat].append(
                _plain([observation, engines.shown_configuration(name, configuration)])
            )
            if isinstance(action := actions[seat][len(shown[seat]) - 1], KeyError):
                raise action
            return action

        return act

    def seeded_interpreter(state, env, logs):
        with engines.seeded(seeding.derive(seed, len(env.steps))):
            return interpreter(
                *(state, env, [{} for _ in state])[: interpreter.__code__.co_argcount]
            )

    keys = engines.sample(name).specification.configuration.keys() & engines.SEED_KEYS
    engine = engines.make(name, dict.fromkeys(keys, seed + 1) | config, seed)
    interpreter, engine.interpreter = engine.interpreter, seeded_interpreter
    try:
        engine.run(list(map(agent, range(len(actions)))))
    except Exception:
        return {"shown": shown}
    return {"shown": shown, "steps": _plain(engine.steps), "info": _plain(engine.info)}


def both(name, config, agent, odd_shares):
    """Yields mrl's and Kaggle's version of a game for each share of odd actions, on one table."""
    # On a busy machine, Kaggle's runner would otherwise charge a pause to an agent's clock.
    table = tables.JsonTable(name, config | {"actTimeout": 1000})
    for seed, share in enumerate(odd_shares, 1):
        actions, ours = play_ours(table, seed, agent, share)
        yield ours, play_theirs(name, table.configuration, seed, actions)
