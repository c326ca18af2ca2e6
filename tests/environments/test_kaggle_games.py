"""The native games against Kaggle's engine."""

import json

import kaggle_environments
import numpy as np
import pytest

import mrl
from mrl import environments
from mrl.environments.games import following
from mrl.environments.games.halite import rules as halite_rules
from mrl.experiments import lib
from tests import differential

SMALL_HALITE = {"size": 7, "episodeSteps": 60, "startingHalite": 6000}
CASES = [
    ("connectx", {}, 6),
    ("rps", {"episodeSteps": 60, "tieRewardThreshold": 8}, 6),
    ("rps", {"episodeSteps": 30, "signs": 5, "tieRewardThreshold": 1}, 4),
    ("rps", {"episodeSteps": 2, "signs": 4}, 4),
    ("mab", {"episodeSteps": 60}, 3),
    (
        "mab",
        {
            "episodeSteps": 40,
            "players": 5,
            "banditCount": 3,
            "decayRate": 0.83,
            "sampleResolution": 7,
        },
        6,
    ),
    ("mab", {"episodeSteps": 20, "banditCount": 2, "decayRate": 1.5}, 2),
    ("hungry_geese", {}, 8),
    ("hungry_geese", {"rows": 3, "columns": 4, "min_food": 20, "hunger_rate": 3}, 25),
    ("hungry_geese", {"rows": 5, "columns": 5, "players": 8, "min_food": 6, "max_length": 3}, 15),
    ("hungry_geese", {"players": 1, "hunger_rate": 1}, 3),
    ("halite", {"episodeSteps": 70}, 1),
    ("halite", SMALL_HALITE, 5),
    (
        "halite",
        {
            **SMALL_HALITE,
            "moveCost": 0.1,
            "collectRate": 0.4,
            "regenRate": 0.125,
            "maxCellHalite": 90,
        },
        4,
    ),
    ("halite", {**SMALL_HALITE, "size": 3, "spawnCost": 0, "convertCost": 0, "moveCost": 0.03}, 6),
    (
        "halite",
        {**SMALL_HALITE, "size": 6, "players": 2, "spawnCost": 1300, "convertCost": 2000},
        4,
    ),
    ("halite", {**SMALL_HALITE, "size": 5, "players": 1}, 3),
]


@pytest.mark.parametrize("nonsense", [0, 0.04])
@pytest.mark.parametrize(("name", "config", "games"), CASES)
def test_every_step_is_kaggles_and_its_record_verifies(name, config, games, nonsense, tmp_path):
    for seed in range(games):
        record = differential.play(name, config, seed, nonsense)
        (tmp_path / "game.json").write_text(json.dumps(record, sort_keys=True))
        episode = environments.Episode.load(tmp_path / "game.json")
        assert episode.mismatches() == {}
        for number in range(0, len(episode.steps), 3):  # A game can go on from any position.
            states = episode.state(number)
            assert following.differences(episode.game, states[0], episode.steps[number]) == {}
            for step in episode.steps[number + 1 : number + 3]:
                assert following.follow(episode.game, states, step) == {}


@pytest.mark.parametrize("name", differential.FIGHTERS)
def test_an_agent_sees_what_kaggle_shows_and_can_start_from_it(name):
    config = (
        {"episodeSteps": 12, "players": 2}
        if name in ("halite", "hungry_geese")
        else {"episodeSteps": 12}
    )
    game, seen = environments.game(name, **config), []

    def agent(observation, configuration):
        seen.append((observation, configuration))
        return {"halite": {"0-2": "NORTH"}, "hungry_geese": "EAST"}.get(name, observation.step % 3)

    real = kaggle_environments.make(name, {"episodeSteps": 12})
    real.run([lambda: None, agent])
    for observation, configuration in seen:
        step = real.steps[observation.step]
        assert (
            game.seen_in(step, 1)
            == game.kaggle_observation(game.from_kaggle(step)[0], 1)
            == observation
        )
        seat = 0 if name == "rps" else 1
        assert game.kaggle_observation(game.from_kaggle(observation)[0], seat) == observation
        assert game.kaggle_configuration().items() >= configuration.items() - {
            ("randomSeed", configuration.get("randomSeed"))
        }
    assert seen


@pytest.mark.parametrize("size", [2, 3, 8, 13, 21, 32])
def test_a_halite_seed_gives_kaggles_map(size):
    for seed in (1, 666349764, 2**32 - 1):
        config = {"size": size, "randomSeed": seed}
        game = environments.game("halite", players=2, **config)
        with np.errstate(all="ignore"):
            try:
                real = kaggle_environments.make("halite", config)
            except ValueError:  # Kaggle divides by zero where a tiny map gets no halite.
                assert not game.start(0)["halite"].any()
                continue
        real.reset(2)
        differential.assert_equal(game, game.start(seed + 5), real)


def test_halite_rounds_as_python_does():
    rng = np.random.default_rng(0)
    values = [*(rng.integers(500_000, size=40_000) / 1000 * 1.02), 0.0625, 0.1875, 0.0005, 2.6745]
    assert [halite_rules.round_to_thousandths(x) for x in values] == [
        round(float(x), 3) for x in values
    ]


def halite_position(players):
    return {"step": 3, "halite": list(range(25)), "players": players}


def test_halite_planes_masks_and_windows():
    game = environments.game("halite", size=5, players=2)
    states = game.from_kaggle(
        halite_position(
            [[400, {"1-1": 7}, {"2-1": [0, 250], "2-2": [12, 0]}], [900, {}, {"0-2": [24, 50]}]]
        )
    )
    planes, mask = game.observe(states, 0)[0], game.legal(states, 0)[0]
    np.testing.assert_allclose(
        planes[0, 0], [0, 1, 0.5, 0, 0, 0, 0, 0.08, 0.18, 3 / 399], rtol=1e-6
    )
    np.testing.assert_array_equal(planes[..., 1:4], game.observe(states, 1)[0][..., 4:7])
    assert mask[0, 0, 0].all() and mask[0, 2, 2].tolist() == [1, 1, 1, 1, 1, 0]
    assert mask.sum() == 2 * 25 + 5 + 4  # The bank cannot pay for a ship.
    ships, yards = game.windows(planes, radius=1)
    assert (ships.rows.tolist(), ships.columns.tolist()) == ([0, 2], [0, 2])
    np.testing.assert_allclose(
        500 * ships.planes[0, :, :, 0], [[24, 20, 21], [4, 0, 1], [9, 5, 6]], rtol=1e-6
    )
    assert ships.planes[0, 0, 0, halite_rules.OTHER_SHIPS] == 1
    assert (
        yards.planes.shape == (1, 3, 3, 10) and yards.planes[0, 2, 1, halite_rules.OWN_SHIPS] == 1
    )


def test_a_goose_sees_the_same_wherever_it_is_on_the_torus():
    game = environments.game("hungry_geese", players=2)

    def seen(down, right):
        def moved(cells):
            return [(cell // 11 + down) % 7 * 11 + (cell + right) % 11 for cell in cells]

        position = {"step": 9, "geese": [moved([0, 10, 9]), moved([22, 33])], "food": moved([66])}
        states = game.from_kaggle(position)
        assert game.legal(states)[0].tolist() == [[1, 1, 1, 0], [1, 1, 0, 1]]
        return game.observe(states)[0]

    own, others, heads, necks, tails, _, food, _ = (
        np.argwhere(p).tolist() for p in seen(0, 0)[0].transpose(2, 0, 1)
    )
    assert (own, others, food) == ([[3, 3], [3, 4], [3, 5]], [[5, 5], [6, 5]], [[2, 5]])
    assert (heads, necks, tails) == ([[3, 5], [5, 5]], [[3, 4], [6, 5]], [[3, 3], [6, 5]])
    for shift in np.ndindex(7, 11):
        np.testing.assert_array_equal(seen(*shift), seen(0, 0))


def test_new_food_and_bandits_are_uniform_and_redrawn():
    geese = environments.game("hungry_geese", players=2, rows=3, columns=3, min_food=1)
    states = geese.from_kaggle({"step": 1, "geese": [[0], [8]], "food": [1]}).repeat(6000)
    states = geese.redraw(states, 0, range(6000))
    geese.step(states, [[1, 3]] * 6000)
    shares = np.bincount(states["food"][:, 0]) / 6000
    np.testing.assert_allclose(shares, np.array([0, 0, 1, 1, 1, 1, 1, 0, 1]) / 6, atol=0.02)
    thresholds = environments.game("mab").start(range(500))["thresholds"].astype(int)
    np.testing.assert_allclose(
        np.bincount(thresholds.ravel()) / 50_000, [1 / 101] * 101, atol=0.002
    )


def test_a_bandit_redraw_keeps_what_the_seat_knows_and_leaks_nothing():
    game = environments.game("mab", banditCount=3, decayRate=1)
    sure = game.start(0)
    sure["thresholds"][0, :3] = 101, 0, 50
    for _ in range(8):
        game.step(sure, [[0, 1]])
    other = game.copy(sure)
    other["thresholds"][0, :3], other["scores"][0, 1], other["records"][0, 1, 1, 1] = (
        (60, 90, 1),
        7,
        7,
    )
    guesses = game.redraw(sure.repeat(3000), 0, range(3000))
    assert guesses.tobytes() == game.redraw(other.repeat(3000), 0, range(3000)).tobytes()
    assert (game.observe(guesses, 0) == game.observe(sure, 0)).all()
    posterior = np.arange(101.0) ** 8
    expected = [np.average(np.arange(101), weights=posterior), 50, 50]
    np.testing.assert_allclose(guesses["thresholds"][:, :3].mean(0), expected, atol=2)
    assert guesses["scores"].mean(0) == pytest.approx([8, 8 * 50 / 101], abs=0.2)


def test_rps_shows_the_latest_rounds_from_the_seats_side():
    game = environments.game("rps")
    states = game.start(0)
    for joint in ([0, 1], [2, 1], [2, 1]):
        game.step(states, [joint])
    seen = game.observe(states, 1)[0]
    assert np.argwhere(seen[:48].reshape(8, 2, 3))[:, 2].tolist() == [1, 2, 1, 2, 1, 0]
    np.testing.assert_allclose(seen[48:], [0, 1, 0, 1 / 3, 0, 2 / 3, -1 / 20, 3 / 999], rtol=1e-6)


def test_a_finished_board_is_read_as_finished():
    game = environments.game("connectx", rows=3, columns=4, inarow=3)
    won = game.from_kaggle({"board": [0, 0, 1, 0, 0, 1, 2, 0, 1, 2, 2, 1]})[0]
    assert won["over"] and won["scores"].tolist() == [1, -1]
    assert not game.from_kaggle({"board": [0, 0, 0, 0, 0, 0, 2, 0, 1, 2, 1, 1]})[0]["over"]


@pytest.mark.parametrize(
    ("name", "config", "position"),
    [
        ("halite", {"size": 1}, None),
        ("halite", {"size": 128}, None),
        ("halite", {"players": 3}, None),
        ("hungry_geese", {"rows": 2}, None),
        ("mab", {"banditCount": 10**6}, None),
        ("rps", {"signs": 6}, None),
        ("halite", {"size": 5, "players": 1}, halite_position([[0, {}, {"0-1": [25, 0]}]])),
        ("halite", {"size": 5, "players": 1}, halite_position([[0, {"1-1": -1}, {}]])),
        (
            "halite",
            {"size": 5, "players": 1},
            halite_position([[0, {}, {"0-1": [2, 0], "0-2": [2, 0]}]]),
        ),
        (
            "halite",
            {"size": 5, "players": 1},
            halite_position([[0, {}, {"0-1": [2, float("nan")]}]]),
        ),
        ("halite", {"size": 5, "players": 1}, halite_position([[0, {}, {"ship": [2, 0]}]])),
        ("halite", {"size": 6, "players": 1}, halite_position([[0, {}, {}]])),
        ("hungry_geese", {"players": 1}, {"geese": [[77]], "food": []}),
        ("hungry_geese", {"players": 1}, {"geese": [[1] * 100], "food": []}),
        ("hungry_geese", {}, {"geese": [[1]], "food": []}),
        ("rps", {}, {"lastOpponentAction": 4}),
        ("mab", {}, {"agentIndex": 2, "reward": 0}),
        ("connectx", {}, {"geese": []}),
    ],
)
def test_what_the_kernels_cannot_take_is_refused(name, config, position):
    with pytest.raises(mrl.UsageError):
        game = environments.game(name, **config)
        assert position is not None
        game.from_kaggle(position)


@pytest.mark.parametrize("other", [1, 0])
def test_a_bandit_written_as_a_float_forfeits_and_still_wears_its_arm(tmp_path, other):
    real = kaggle_environments.make("mab", {"episodeSteps": 5})
    real.run([lambda observation: 1.0, lambda observation: other])
    (tmp_path / "game.json").write_text(real.render(mode="json"))
    assert environments.Episode.load(tmp_path / "game.json").mismatches() == {}


def test_kaggles_agents_forget_what_its_own_runner_played():
    def rewards():
        results = lib.battle(
            "hungry_geese", ["kaggle:greedy", *["greedy"] * 3], 8, env_config=short
        )
        return [each.mean_reward for each in results.fighters]

    short = {"episodeSteps": 20}
    before = rewards()
    kaggle_environments.make("hungry_geese", {"episodeSteps": 4}).run(["greedy"] * 4)
    assert rewards() == before
