"""The fighters that know one game. `benchmarks/scripted_fighters.py` measures their strength."""

import zlib

import numpy as np
import pytest
from scipy import optimize

import mrl
from mrl import agents, environments, runs
from mrl.environments import native
from mrl.environments.games import assignment
from mrl.experiments import lib


def move(name, fighter, position, **config):
    game = environments.game(name, **config)
    states, seeds = game.from_kaggle(position), np.zeros(1, np.uint64)
    views = native.GameViews(native.seating(game), states, np.zeros(1, np.int64), seeds)
    return game.action_to_kaggle(states[0], 0, agents.fighter(fighter).act(views)[0])


def test_only_the_flood_fill_goose_passes_up_food_in_a_dead_end():
    wall = [44, 33, 22, 11, 12, 13, 2, 68, 67, 66, 55, 56, 57, 58, 59, 60]  # Round cells 0 and 1.
    position = {"step": 5, "geese": [[10, 9, 8, 7, 6, 5], wall], "food": [0]}
    assert move("hungry_geese", "greedy", position, players=2) == "EAST"
    assert move("hungry_geese", "flood_fill", position, players=2) in ("NORTH", "SOUTH")


def test_the_miner_flees_a_lighter_ship_and_ignores_a_heavier_one():
    def order(enemy_cargo):
        players = [[0, {"1-1": 10}, {"2-1": [12, 50]}], [0, {}, {"0-2": [13, enemy_cargo]}]]
        position = {
            "step": 9,
            "halite": [400 * (cell == 12) for cell in range(25)],
            "players": players,
        }
        return move("halite", "miner", position, size=5, players=2)

    assert (order(0), order(90)) == ({"2-1": "WEST"}, {})


@pytest.mark.parametrize(("miner", "most"), [("miner", 30), ("simple_miner", 16)])
def test_the_miner_grows_and_never_sinks_its_own_ships(miner, most):
    lost = []

    def count_losses(before, after, seat):
        gone = set(before.ship_id[: before.ships]) - set(after.ship_id[: after.ships])
        lost.append((len(gone) - (after.yards - before.yards), after.ships, after.yards))
        return after.scores[seat] - before.scores[seat]

    environment = environments.make("halite", players=1, opponents=[], seed=0, reward=count_losses)
    scores = runs.evaluate(environment, agents.as_actor(agents.fighter(miner), environment), 1)
    sunk, ships, yards = np.array(lost[:-4]).T  # On the last moves all may dock at once.
    assert (
        sunk.sum() == 0 and ships.max() == most and yards.max() > 1 and scores.mean_return > 50_000
    )


@pytest.mark.parametrize(
    ("fighter", "opponent", "least"),
    [
        ("paper", "rock", 199),
        ("scissors", "paper", 199),
        ("frequency", "scissors", 196),
        ("history", "kaggle:copy_opponent", 150),
        ("history", "frequency", 20),
    ],
)
def test_rps_players_exploit_what_they_should(fighter, opponent, least):
    scores = lib.evaluate(
        "rps", fighter, opponents=[opponent], num_episodes=2, env_config={"episodeSteps": 200}
    )
    assert scores.mean_return >= least


@pytest.mark.parametrize("fighter", ["ucb", "thompson"])
def test_bandit_players_find_the_good_arms(fighter):
    config = {"episodeSteps": 300, "banditCount": 10, "decayRate": 0.999}
    assert lib.evaluate("mab", fighter, num_episodes=10, env_config=config).win_rate == 1


def test_a_specialist_refuses_other_games():
    with pytest.raises(mrl.UsageError, match="miner cannot play rps: it plays halite"):
        lib.evaluate("rps", "miner")


@pytest.mark.parametrize(
    ("config", "games", "checksum"),
    [
        pytest.param({}, 24, 2296609108, marks=pytest.mark.long),
        ({"size": 9, "players": 2, "moveCost": 0.1, "episodeSteps": 200}, 8, 2722554452),
        ({"size": 3, "spawnCost": 10, "episodeSteps": 100}, 4, 509181597),
    ],
)
def test_the_miner_makes_the_moves_that_were_recorded_for_its_version(config, games, checksum):
    game, miner, found = environments.game("halite", **config), agents.fighter("miner"), 0
    states = game.start(np.arange(games))
    seats, places = np.divmod(np.arange(game.num_seats * games), games)
    for _ in range(game.max_moves):
        orders = miner.act(
            native.GameViews(native.seating(game), states.take(places), seats, places)
        )
        found = zlib.crc32(orders.astype(np.int8), found)
        game.step(states, orders.reshape(-1, games, *game.action_shape).swapaxes(0, 1))
    assert (miner.version, found) == ("2", checksum)


def test_the_assignment_is_the_cheapest():
    rng = np.random.default_rng(0)
    for count in rng.integers(1, 12, 200):
        columns = np.array(
            [[n, *rng.permutation(np.delete(range(14), n))[:4]] for n in range(count)]
        )
        costs, chosen = rng.integers(20, size=columns.shape) / 1.0, np.zeros(count, np.int64)
        assignment.cheapest(columns, costs, 15, chosen)
        table = np.full((count, 14), 1e6)
        np.put_along_axis(table, columns, costs, 1)
        taken = columns[range(count), chosen]
        assert len(set(taken)) == count
        assert (
            table[range(count), taken].sum() == table[optimize.linear_sum_assignment(table)].sum()
        )


def test_the_miner_guards_its_shipyard_and_beats_the_classic_one():
    ships = {f"1-{n}": [cell, 0] for n, cell in enumerate([41, 0, 8, 72], 2)}
    players = [[0, {"1-1": 40}, ships], [0, {}, {"1-9": [39, 0]}]]
    position = {"halite": [50] * 81, "players": players, "player": 0, "step": 100}
    assert move("halite", "miner", position, size=9, players=2)["1-2"] == "WEST"
    assert lib.battle("halite", ["miner", *["simple_miner"] * 3], 4).fighters[0].wins == 4


@pytest.mark.parametrize("stored", ["miner", "miner:classic=True"])
def test_an_earlier_folder_goes_on_with_the_miner_that_it_had(tmp_path, stored):
    options = {"env_config": {"episodeSteps": 40, "players": 2}, "out_dir": tmp_path}
    whole = lib.battle("halite", ["simple_miner", "random"], 4, env_config=options["env_config"])
    lib.battle("halite", ["simple_miner", "random"], 2, **options)
    text = (path := tmp_path / "arena.json").read_text().replace("simple_miner", stored)
    path.write_text(text.replace('"format_version": 3', '"format_version": 2'))
    resumed = lib.battle("halite", ["simple_miner", "random"], 4, resume=True, **options)
    assert resumed.fighters[0].mean_reward == whole.fighters[0].mean_reward


@pytest.mark.parametrize("signs", [3, 5])
def test_the_ensemble_exploits_patterns(signs):
    config = {"episodeSteps": 300, "signs": signs}
    for other in "rock", "frequency", "history":
        results = lib.battle("rps", ["ensemble", other], 2, env_config=config)
        assert results.fighters[0].mean_reward > 40


@pytest.mark.long
def test_the_watcher_gains_by_watching():
    results = lib.battle(
        "mab", ["watcher", "watcher:repeating=0,returning=0,pausing=0,leaving=0,following=0"], 10
    )
    assert results.fighters[0].mean_reward > results.fighters[1].mean_reward + 10
