"""mrl's direct stepping of Kaggle's interpreters, beside Kaggle's own runner."""

import json
import random

import kaggle_environments
import numpy as np
import pytest

from mrl import environments
from mrl.base import seeding
from mrl.environments.adapters.kaggle import actions, engines, runner, tables
from mrl.experiments import lib
from mrl.experiments.lib import replaying
from tests import beside_kaggle

GOODS = ["WHEAT", "CARROT", "TOMATO", "FERTILIZER", "GOOSE", "COW", "EGG", "items"]
VERBS = "NORTH SOUTH EAST WEST WATER WATER HARVEST DIG DROP FEED CARE FERTILIZE BUILD_COOP"


def busy_farmer(observation, configuration):
    """Tries kaggriculture's orders at random, with hired hands."""

    def order():
        with_goods = [random.choice(["PLANT", "PLANT", "PICKUP", "PLACE"]), random.choice(GOODS)]
        return with_goods if random.random() < 0.4 else [random.choice(VERBS.split())]

    trade = random.choice(["BUY_SEED", "BUY_SEED", "BUY_PRODUCT", "BUY_ANIMAL", "SELL", "SELL"])
    market = [[trade, random.choice(GOODS), 1]] + [["HIRE"]] * (observation.hour < 2)
    hands = [order() for _ in observation.farms[observation.player].hands]
    return {
        "farmer": order(),
        "hands": hands,
        "market": market + [["BUY_LAND"]] * (observation.step == 9),
    }


def any_legal(observation, configuration):
    return {"submission": random.choice(observation.get("legalActions") or [-1])}


AGENTS = {
    "kaggriculture": busy_farmer,
    "planet_wars": "nearest_enemy",
    "orbit_wars": "starter",
    "crawl": "random",  # It has hidden fields.
    "hungry_geese": "greedy",  # It reads the previous step.
    "mab": "random",  # It reads the first step.
    "open_spiel_tic_tac_toe": any_legal,
}


def assert_same_games(game, config, odd_shares):
    agent = AGENTS[game]
    if isinstance(agent, str):
        stock = engines.sample(game).agents[agent]
        agent = lambda *inputs: stock(*inputs[: stock.__code__.co_argcount])  # noqa: E731
    games = beside_kaggle.both(game, config, agent, odd_shares)
    for share, (ours, theirs) in zip(odd_shares, games):
        assert ours == theirs and (share or len(ours["steps"]) > 4)


@pytest.mark.parametrize("game", AGENTS)
def test_every_step_is_that_of_kaggle_s_runner_whatever_the_bots_do(game):
    config = {"includeLegalActions": True} if "open_spiel" in game else {"episodeSteps": 8}
    config |= {"turnsPerDay": 3} if game == "kaggriculture" else {}
    assert_same_games(game, config, [0, 0.2, 0.5, 1])


@pytest.mark.long
@pytest.mark.parametrize(
    ("game", "config"),
    [
        ("kaggriculture", {"marketParams": {"WHEAT": {"base": 30}}}),
        ("planet_wars", {}),
        ("orbit_wars", {"players": 4, "episodeSteps": 100}),
    ],
)
def test_a_whole_game_played_in_place_is_that_of_kaggle_s_runner(game, config):
    assert_same_games(game, config | {"episodeSteps": 12}, [0.3] * 10)
    assert_same_games(game, config, [0])


@pytest.mark.parametrize("game", [*AGENTS, "kore_fleets", "halite", "rps"])
def test_an_action_is_completed_and_judged_as_by_kaggle_s_runner(game):
    seen, engine = [], engines.make(game, {})
    engine.interpreter = lambda state: seen.append(state[0]) or state
    schema, start = actions.ActionSchema(engine.specification), engine.state
    for action in beside_kaggle.ODD_ACTIONS:
        engine.state = start
        with engines.seeded(0):
            engine.step([action] * len(start))
        fault, read = schema.read(action)
        assert (fault or start[0].status, repr(read)) == (seen[-1].status, repr(seen[-1].action))


def test_an_action_that_crashes_kaggle_s_runner_is_invalid():
    schema, cycle = actions.ActionSchema(engines.sample("planet_wars").specification), []
    cycle.append(cycle)
    for action in cycle, [{1: 2}], [(x for x in ())]:
        assert schema.read(action) == ("INVALID", None)


def test_only_the_known_version_of_a_game_is_played_in_place(monkeypatch):
    assert all(map(runner.is_in_place, runner.IN_PLACE)), "check the new release, and its hashes"
    monkeypatch.setitem(runner.IN_PLACE, "planet_wars", "0" * 16)
    assert not runner.is_in_place.__wrapped__("planet_wars")


def test_a_bot_that_changes_what_it_is_given_changes_nothing(tmp_path):
    def vandal(observation, configuration):
        observation.farms[0].money = configuration.episodeSteps = 0
        observation.market.prices.clear()

    class Vandal(environments.KaggleEncoding):
        game, num_actions = "kaggriculture", 1

        def observe(self, observation, configuration):
            return vandal(observation, configuration) or [0]

        def decode(self, choice, observation, configuration):
            return None

    environments.register("vandal")(Vandal)
    environment = environments.make("vandal", opponents=vandal, episodeSteps=5, randomSeed=1)
    while not environment.step(0).last():
        pass
    real = kaggle_environments.make("kaggriculture", {"episodeSteps": 5, "seed": 1})
    assert environment.table.engine.state == real.run(["pass"] * 2)[-1]
    assert environment.episode().steps == real.steps


def test_an_episode_stays_as_it_was_while_the_table_plays_on():
    table = tables.JsonTable("planet_wars", {})
    table.play([[[1, 0, 5]], []])
    episode, state = table.episode(), json.loads(json.dumps(table.engine.state))
    table.play([[], []])
    table.start(7)
    assert len(episode.steps) == 2 and episode.steps[-1] == state


def test_few_replays_are_written_by_default_and_they_share_a_viewer(tmp_path):
    fighters, config = ["kaggle:random"] * 2, {"episodeSteps": 25}
    results = lib.battle("kaggle:planet_wars", fighters, 10, env_config=config, out_dir=tmp_path)
    losers = {loss.fighter: loss.game for loss in results.worst_losses[::-1]}
    assert len(losers) == 2
    kept = {int(path.stem) for path in tmp_path.glob("games/*.json")}
    assert kept == {0, *losers.values()} and len(list(tmp_path.glob("games/*.js"))) == 1
    assert all((tmp_path / f"games/{game}.html").stat().st_size < 20_000 for game in kept)
    for fighter, game in losers.items():
        assert replaying.load(tmp_path / f"games/{game}.json").rewards[(fighter + game) % 2] == -1


@pytest.mark.parametrize("bits", [np.random.MT19937, np.random.PCG64])
def test_seeding_a_move_leaves_the_global_generators_as_they_were(bits):
    def draw(count):
        return [(random.gauss(0, 1), np.random.normal(), np.random.rand()) for _ in range(count)]

    def restart():
        random.seed(1)
        np.random.set_bit_generator(bits(1))
        draw(2)

    with seeding.global_generators(0):
        restart()
        expected = draw(700)
        restart()
        with seeding.global_generators(5):
            assert random.random() == random.Random(5).random()
            assert np.random.rand() == np.random.RandomState(5).rand()
            draw(701)
        assert draw(700) == expected


def test_an_agent_of_kaggle_s_that_makes_its_own_generator_follows_the_seed():
    def actions():
        environment = environments.make(
            "kaggle:kaggriculture", seed=0, opponents="kaggle:random", episodeSteps=20, record=True
        )
        timestep = environment.reset()
        while not timestep.last():
            timestep = environment.step({"farmer": ["PASS"], "hands": [], "market": []})
        return [str(step[1]["action"]) for step in environment.episode().steps]

    assert actions() == actions() and len(set(actions())) > 3
