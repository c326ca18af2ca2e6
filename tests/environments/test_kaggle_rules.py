"""A user's own rules for one of Kaggle's games, in Python and as kernels."""

import functools
import json
import pathlib
import re
from typing import NamedTuple

import kaggle_environments
import numpy as np
import pytest

import mrl
from mrl import agents, environments, interfaces
from mrl.agents.imitation import converters, teachers
from mrl.agents.imitation import episodes as episode_files
from mrl.agents.ppo import config as ppo
from mrl.environments import games, native
from mrl.experiments import lib
from mrl.experiments.lib import replaying

FOUR = str(pathlib.Path(__file__).parents[1] / "connect_four.py")
SMALL, SHORT = {"rows": 4, "columns": 5, "inarow": 3}, {"episodeSteps": 30}


def variant(base, **members):
    """Registers a subclass of the registered rules `base` as `mine`."""
    environments.register("mine")(type("Mine", (games.GAMES[base],), members))
    return "mine"


def recorded(path, name, configuration, lineup):
    """Plays a game in Kaggle's runner, and saves it."""
    (engine := kaggle_environments.make(name, configuration)).run(lineup)
    path.write_text(json.dumps(engine.toJSON()))
    return engine


def splitter(observation):
    """Sends odd numbers of ships to far planets, twice to the same one."""
    orders, planets = [], observation["planets"]
    for number, _, _, owner, ships, _ in planets:
        goals = [(number + k + observation["step"]) % len(planets) for k in (1, 5, 1)]
        if owner == observation["player"] and ships > 9 and number not in goals:
            orders += [[number, goal, ships // k] for goal, k in zip(goals, (3, 7, 9))]
    return orders


@pytest.fixture
def four():
    lib.load_plugin(FOUR)


@pytest.mark.parametrize("name", ["four", "four_for_bots"])
def test_check_names_the_seed_step_and_field_of_a_disagreement(four, name):
    def slipping(self, state, action, rng):
        is_third = sum(map(bool, state.board)) == 2
        return games.GAMES[name].step(self, state, (action + is_third) % 5, rng)

    assert lib.check(name, num_episodes=4) == []
    (fault,) = lib.check(variant(name, step=slipping), num_episodes=1, seed=7)
    assert re.search(r"connectx with seed 7, at step 3, in seat \d's board: board\[\d+\] is", fault)
    (fault,) = lib.check(variant(name, directions=((0, 1), (1, 0))), num_episodes=12)
    assert "status" in fault and "'ACTIVE' in the rules" in fault
    doubled = {"scores": lambda self, state: np.multiply(games.GAMES[name].scores(self, state), 2)}
    (fault,) = lib.check(variant(name, **doubled), num_episodes=2)
    assert re.search("seat 0's reward.*is -?1 on Kaggle and -?2 in the rules", fault)


def test_check_finds_faulty_conversions(four):
    def misread(self, observation):
        return games.GAMES["four"].from_kaggle(self, {"board": observation["board"][::-1]})

    (fault,) = lib.check(variant("four_for_bots", from_kaggle=misread), num_episodes=1)
    assert "from_kaggle misreads" in fault and "at step 1, in seat 1's board" in fault
    (fault,) = lib.check(variant("four", action_to_kaggle=lambda *_: "left"), num_episodes=1)
    assert 'Kaggle refuses the legal move "left"' in fault
    unmarked = {"kaggle_observation": lambda self, state, seat: {"board": state.board}}
    (fault,) = lib.check(variant("four", **unmarked), num_episodes=1)
    assert "mark: kaggle_observation lacks it" in fault
    with pytest.raises(mrl.UsageError, match="did you mean 'connectx'"):
        lib.check(variant("four", kaggle_game="connect"), num_episodes=1)


def test_check_reports_a_disagreement_beside_other_faults(four):
    doubled = {
        "scores": lambda self, state: np.multiply(games.GAMES["four"].scores(self, state), 2)
    }
    blind = variant("four", hides=False, observe=lambda *_: [0.0], **doubled)
    hiding, disagreement = lib.check(blind, num_episodes=2)
    assert "hides = True" in hiding and "seat 0's reward" in disagreement


def test_a_missing_method_is_named(four, example):
    with pytest.raises(mrl.UsageError, match=r"Four.kaggle_observation\(self, state, seat\)"):
        lib.battle("four", ["kaggle:negamax", "random"], 2)
    example("kuhn")
    with pytest.raises(mrl.UsageError, match=r"Mine.from_kaggle\(self, observation\)"):
        environments.make(variant("kuhn", kaggle_game="connectx"))


def test_bots_and_search_play_and_kaggle_replays_the_game(four, tmp_path):
    (bot := tmp_path / "bot.py").write_text(
        "def agent(seen, settings): return settings.columns - 1"
    )
    lineup = ["kaggle:negamax", "mcts:simulations=30"]
    lib.battle("four_for_bots", lineup, 1, out_dir=tmp_path / "a")
    lib.battle("four_for_bots", [str(bot)] * 2, 1, out_dir=tmp_path / "b")
    for folder, statuses in ("a", ["DONE", "DONE"]), ("b", ["INVALID", "DONE"]):
        content = json.loads((tmp_path / folder / "games/0.json").read_text())
        engine = kaggle_environments.make(content["name"], content["configuration"])
        for step in content["steps"][1:]:
            engine.step([agent["action"] for agent in step])
        assert engine.state[0].observation.board == step[0]["observation"]["board"]
        assert [agent.status for agent in engine.state] == content["statuses"] == statuses


def test_a_vector_plays_the_games_of_one_environment_against_bots(four):
    pool = [agents.fighter("kaggle:random"), agents.fighter("random")]
    vector = environments.make_vector("four_for_bots", 4, seed=1, opponents=pool)
    single = environments.make("four_for_bots", seed=1, opponents=pool)
    together, alone = vector.reset(), single.reset()
    for _ in range(30):
        assert (
            together.observation.observation[0].tolist() == alone.observation.observation.tolist()
        )
        actions = together.observation.legal_actions.argmax(1)
        together, alone = vector.step(actions), single.step(actions[0])


def test_an_episode_is_verified_with_the_rules_that_are_asked_for(four, tmp_path):
    moves = iter([0, 1, 1, 2, 2, 4, 2])  # The first seat wins on a diagonal.
    recorded(path := tmp_path / "game.json", "connectx", SMALL, [lambda _: next(moves)] * 2)
    assert environments.Episode.load(path).game.name == "connectx"
    with pytest.raises(mrl.UsageError, match="four and four_for_bots are rules of connectx"):
        replaying.load(path)
    assert replaying.load(path, "four").mismatches() == {}
    straight = variant("four", directions=((0, 1), (1, 0)))
    assert replaying.load(path, straight).mismatches() == {7: ["seat 1's status"]}
    assert len(list(replaying.second_guess(replaying.load(path, "four"), "random", 1))) == 3


class Snake(NamedTuple):
    body: tuple
    food: tuple
    step: int


class Lone(interfaces.SimultaneousRules):
    """The first moves of hungry_geese, for two geese that fly north, with food as chance."""

    kaggle_game, num_seats, num_actions, max_moves = "hungry_geese", 2, 1, 3

    def start(self, rng):
        return Snake(((0,), (1,)), tuple(range(2, 42)), 0)

    def movers(self, state):
        return [0, 1] if all(state.body) else []

    def legal(self, state, seat):
        return [0]

    def step(self, state, actions, rng):
        heads = [(goose[0] - 11) % 77 for goose in state.body]
        geese = [
            (x, *goose[: len(goose) - (x not in state.food)]) for x, goose in zip(heads, state.body)
        ]
        food = [int(rng.integers(77)) if cell in heads else cell for cell in state.food]
        return Snake(tuple(geese), tuple(food), state.step + 1)

    def scores(self, state):
        return [100 * (state.step + 1) + len(goose) for goose in state.body]

    def observe(self, state, seat):
        return [state.body[seat][0]]

    def from_kaggle(self, observation):
        return Snake(observation.geese, observation.food, observation.step)

    def action_to_kaggle(self, state, seat, action):
        return "NORTH"

    def kaggle_observation(self, state, seat):
        return {"geese": state.body, "food": state.food, "index": seat}

    def kaggle_configuration(self, state):
        return {"episodeSteps": 4, "min_food": 40}


def test_only_the_fields_that_are_declared_to_be_chance_may_differ():
    environments.register("lone")(Lone)
    (fault,) = lib.check("lone", num_episodes=1)
    assert "in seat 0's food" in fault and "list it in kaggle_chance" in fault
    assert lib.check(variant("lone", kaggle_chance=("food",)), num_episodes=1) == []

    def starving(self, state, actions, rng):
        after = Lone.step(self, state, actions, rng)
        return after._replace(body=tuple(goose[:1] for goose in after.body))

    (fault,) = lib.check(variant("lone", kaggle_chance=("food",), step=starving), num_episodes=1)
    assert "in seat 0's geese" in fault


class Stockpile(interfaces.SimultaneousRules):
    """Rules that choose only to wait, and record the actions of bots."""

    kaggle_game, num_seats, max_moves = "planet_wars", 2, 2
    layout = interfaces.EntityLayout(parts={"wait": interfaces.Part(choices=1)}, extras=1)
    start = from_kaggle = lambda *_: ()
    movers, scores = lambda *_: [0, 1], lambda *_: [0, 0]
    legal, observe = lambda *_: {}, lambda *_: {"extras": [0]}
    step = lambda self, state, actions, rng: state  # noqa: E731
    kaggle_allows = lambda self, state, seat, action: 5 not in action  # noqa: E731
    action_to_kaggle, kaggle_observation = lambda *_: [], lambda *_: {}


def test_an_action_that_is_no_choice_is_played_as_sent_or_refused():
    environments.register("stockpile")(Stockpile)
    environment = environments.make("stockpile", opponents=lambda _: [[1, 2, 3]])
    environment.reset()
    asked = r"\[\[1, 2, 3]].*Stockpile.kaggle_step\(self, state, actions, rng\).*action_from_kaggle"
    with pytest.raises(mrl.UsageError, match=asked):
        environment.step([0])
    name = variant("stockpile", kaggle_step=lambda self, state, actions, rng: (*state, actions))
    for sent, state, forfeits in ([[1, 2, 3]], ({0: [], 1: [[1, 2, 3]]},), 0), ([5], (), 1):
        environment = environments.make(name, opponents=lambda _, *, x=sent: x)
        environment.reset(), environment.step([0])
        assert environment.table.states["position"][0].state == state
        assert environment.table.forfeits().tolist() == [0, forfeits]
    vector = environments.make_vector(name, 2, opponents=lambda _: [5])
    vector.reset()
    assert vector.step([[0], [0]]).reward.tolist() == [1, 1]


@pytest.mark.long
def test_python_rules_are_imitated_and_exported_with_their_search(four, tmp_path):
    (tmp_path / "games").mkdir()
    for number in range(6):
        recorded(tmp_path / f"games/{number}.json", "connectx", SMALL, ["negamax", "random"])
    options = {"episodes": tmp_path / "games", "num_steps": 100, "eval_episodes": 1}
    found, _ = lib.imitate(run := tmp_path / "run", "four", "alphazero", **options)
    assert found["episodes"] == 6 and not found["skipped"]
    rehearsals = lib.export(f"{run}:simulations=200", bot := tmp_path / "bot.py")
    assert [(each.status, each.error) for each in rehearsals] == [("DONE", "")] * 2
    assert kaggle_environments.make("connectx", SMALL).run([str(bot), "random"])[-1][0].reward == 1


@pytest.mark.long
def test_a_submission_carries_the_files_beside_the_plugin(mrl, tmp_path):
    (tmp_path / "board_rules.py").write_text(pathlib.Path(FOUR).read_text())
    lines = "import board_rules, mrl.environments", "@mrl.environments.register('own')"
    (tmp_path / "own.py").write_text("\n".join([*lines, "class Own(board_rules.Four): pass"]))
    done = mrl("export", "--plugin=own.py", "--env=own", "--fighter=random")
    assert done.returncode == 0, done.stderr


@pytest.mark.long
def test_planets_agrees_with_kaggle_and_plays_any_orders_exactly(example, tmp_path):
    example("planet_wars")
    assert lib.check("planets", env_config=SHORT, num_episodes=4) == []
    lineup = [splitter, "nearest_enemy"]
    engine = recorded(path := tmp_path / "game.json", "planet_wars", SHORT | {"seed": 3}, lineup)
    assert replaying.load(path).mismatches() == {}
    options = {"opponents": splitter, "position": engine.steps[0], "switch_seats": 1, **SHORT}
    environment = environments.make("planets", record=True, **options)
    actor = agents.as_actor(agents.fighter("kaggle:nearest_enemy"), environment)
    timestep = environment.reset()
    while not timestep.last():
        timestep = environment.step(actor.select_action(timestep.observation))
    for ours, theirs in zip(environment.episode().steps, engine.steps, strict=True):
        for key in "planets", "fleets":
            assert ours[0]["observation"][key] == theirs[0].observation[key]
    assert environment.episode().rewards == [agent.reward for agent in engine.state]

    for order in [1, 0, 101], [2, 0, 1], [1, 1, 1], [1, 0], [1, 99, 1], [1, 0, 0], "101":
        lineup = [lambda _, *, x=order: [x], splitter]
        assert recorded(path, "planet_wars", SHORT, lineup).state[0].status == "INVALID"
        assert replaying.load(path).mismatches() == {}


@pytest.mark.long
def test_the_compiled_teacher_makes_the_moves_of_the_bot(example):
    example("planet_wars")
    game, orders = environments.game("planets"), 0
    fast, bot = agents.fighter("fast_expander"), agents.fighter("expander:sort=stable")
    states, seats = game.start(range(6)), np.arange(6) % 2
    for _ in range(80):
        joint = (
            game.random_moves(states, np.random.default_rng(0)) * (np.arange(6) < 2)[:, None, None]
        )
        for each in seats, 1 - seats:
            views = native.GameViews(native.seating(game), states, each, np.zeros(6, np.uint64))
            for k, (action, sent) in enumerate(zip(fast.act(views), bot.act(views))):
                assert game.action_to_kaggle(states[k], each[k], action) == sent.action
                orders += len(sent.action)
                if k >= 2 or each is seats:
                    joint[k, each[k]] = action
        game.step(states, joint)
    assert orders > 500


@pytest.mark.long
def test_kernels_are_exported_with_or_without_their_library(example, tmp_path):
    example("planet_wars")
    (rehearsal,) = lib.export("random", bot := tmp_path / "bot.py", env="planets", env_config=SHORT)
    assert (rehearsal.status, rehearsal.error) == ("DONE", "")
    text = re.sub("(USE_LIBRARY|USE_NUMBA) = True", r"\1 = False", bot.read_text())
    bot.write_text(text)
    engine = kaggle_environments.make("planet_wars", SHORT, debug=True)
    assert engine.run(["do_nothing", str(bot)])[-1][1].status == "DONE"
    assert any(step[1].action for step in engine.steps)


@pytest.mark.long
def test_a_bot_and_its_episodes_teach_the_nearest_choices(example, tmp_path):
    example("planet_wars")
    make = functools.partial(environments.make, "planets", opponents=splitter, **SHORT)
    seating = make().table.seating
    converter = converters.of(ppo.PPOConfig.tuned(seating, {}))
    bot = agents.fighter("kaggle:nearest_enemy")
    played = teachers.Demonstrator(make, bot, converter)(teachers.Request(None, 1, 0))
    lineup = ["nearest_enemy", "do_nothing"]
    engine = recorded(path := tmp_path / "game.json", "planet_wars", SHORT | {"seed": 3}, lineup)
    reader = episode_files.Reader(seating, 2, SHORT, converter, (), False)
    read = reader(episode_files.Request({0: str(path)}, (0, 2**32)))
    assert played.steps == 29 and (played.demonstrations["actions"] > 0).sum() >= 29
    for choices, step in zip(read.demonstrations["actions"], engine.steps[1:]):
        orders = [[source, choices[source] - 1] for source in np.flatnonzero(choices > 0)]
        assert orders == [order[:2] for order in step[0].action]
    assert read.steps == 58
