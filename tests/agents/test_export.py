import json
import threading

import numpy as np
import pytest

import mrl
from mrl import agents, environments, runs
from mrl.agents import trained
from mrl.agents.alphazero import config as alphazero
from mrl.environments import native
from mrl.environments.adapters import kaggle
from mrl.experiments import lib
from mrl.runs import checkpoints

pytestmark = pytest.mark.long

# Plays observations from standard input with nothing but NumPy and the standard library at hand.
BARE = """
import json, sys

class Bare:
    def find_spec(self, name, *_):
        top = name.partition(".")[0]
        if top not in (*sys.stdlib_module_names, "numpy") and not top.startswith("mrl_"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Bare())
scope = {}
exec(open(sys.argv[1]).read(), scope)
agent = [each for each in scope.values() if callable(each)][-1]
print(json.dumps([agent(*arguments) for arguments in json.load(open(sys.argv[2]))]))
"""


def untrained_run(folder, name, **keys):
    """Writes a run whose network is one layer of random weights."""
    game = environments.game(name, **keys)
    seating, rng = native.seating(game), np.random.default_rng(0)
    config = alphazero.AlphaZeroConfig.tuned(seating, {})
    inputs, sizes, settings = config.feature_set(game).size, (game.num_actions, 1), config.as_dict()
    shapes = [shape for size in sizes for shape in ((inputs, size), (size,))]
    graph = {
        "constants": [rng.normal(0, 0.1, shape).astype(np.float32) for shape in shapes],
        "steps": [["dense", [0, at, at + 1], {"relu": False}] for at in (1, 3)],
        "inputs": ["observations"],
        "outputs": {"logits": 5, "values": 6},
    }
    run = runs.RunFolder(folder)
    run.write_config(
        {"agent": "alphazero", "agent_config": settings, "trained_on": trained.signature(seating)}
    )
    checkpoints.write(run.checkpoint_path("best"), {"agent": {"graph": graph}})
    return folder


def compare(python, tmp_path, name, fighter, moves, **keys):
    """Returns the moves of a fighter and of its submission, along one seat's game."""
    lib.export(fighter, tmp_path / "bot.py", env=name, env_config=keys, rehearse=False)
    other = agents.fighter("flood_fill" if name == "hungry_geese" else "random")
    environment = environments.make(
        name, seed=0, opponents=other, switch_seats=float(name == "connectx"), **keys
    )
    player, timestep, shown, ours = agents.fighter(fighter), environment.reset(), [], []
    while not timestep.last() and len(ours) < moves and timestep.observation.legal_actions.any():
        views = environment.view(0)
        shown.append(views.kaggle(0))
        action = player.act(views)[0]
        ours.append(environment.game.action_to_kaggle(environment.table.states[0], 0, action))
        timestep = environment.step(action)
    (tmp_path / "shown.json").write_text(json.dumps(shown))
    done = python("-c", BARE, "bot.py", "shown.json")
    assert (done.returncode, done.stderr) == (0, "")  # It says so if it goes without its library.
    text = (bot := tmp_path / "bot.py").read_text()
    bot.write_text(text.replace("USE_LIBRARY = True", "USE_LIBRARY = False"))
    assert python("-c", BARE, "bot.py", "shown.json").stdout == done.stdout
    return ours, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("name", "options", "moves", "keys"),
    [
        ("connectx", "simulations=20", 8, {"actTimeout": 100}),
        ("hungry_geese", "simulations=0,threshold=1", 32, {}),
    ],
)
def test_with_numpy_alone_a_run_makes_the_moves_of_its_folder(
    python, tmp_path, name, options, moves, keys
):
    run = untrained_run(tmp_path / "run", name)
    ours, theirs = compare(python, tmp_path, name, f"{run}:{options}", moves, **keys)
    assert ours == theirs and len(ours) > 3 and len(set(ours)) > 1


@pytest.mark.parametrize("agent", ["dqn", "mcts"])
def test_so_do_the_other_agents(python, tmp_path, agent):
    lib.train(tmp_path / "run", "connectx", agent, num_episodes=0, eval_episodes=1)
    fighter = f"{tmp_path}/run" + ":simulations=1" * (agent == "mcts")
    ours, theirs = compare(python, tmp_path, "connectx", fighter, 8)
    assert ours == theirs and len(ours) > 3


@pytest.mark.long
def test_so_does_a_convolutional_network(python, tmp_path):
    settings = {"network": "tower:filters=4,blocks=1"}
    lib.train(
        tmp_path / "run", "connectx", "dqn", agent_config=settings, num_episodes=0, eval_episodes=1
    )
    ours, theirs = compare(python, tmp_path, "connectx", f"{tmp_path}/run", 8)
    assert ours == theirs and len(ours) > 3


@pytest.mark.parametrize(
    ("name", "fighter", "keys"),
    [
        ("connectx", "mcts:simulations=1000000", {"actTimeout": 0.05, "rows": 4, "columns": 4}),
        ("connectx", "negamax:depth=30", {"actTimeout": 0.05, "rows": 8, "columns": 9}),
        ("halite", "miner", {"episodeSteps": 8, "size": 7}),
        ("halite", "miner", {"episodeSteps": 8, "size": 7, "players": 2}),
        ("rps", "history", {"episodeSteps": 10}),
        ("mab", "thompson", {"episodeSteps": 5, "banditCount": 5}),
    ],
)
def test_kaggle_s_runner_accepts_it_and_it_keeps_to_the_clock(tmp_path, name, fighter, keys):
    """Without the clock, the two searches would run for hours."""
    lib.export(fighter, bot := tmp_path / "bot.py", env=name, env_config=keys, rehearse=False)
    bot.write_text(bot.read_text().replace("USE_NUMBA = True", "USE_NUMBA = False"))
    assert kaggle.rehearse(bot, environments.game(name, **keys), 1).status == "DONE"


def test_the_command_rehearses(mrl, tmp_path):
    done = mrl("export", "--fighter=negamax", "--env=connectx", "--json")
    rehearsals = json.loads(done.stdout)["rehearsals"]
    assert [(each["seat"], each["status"], each["error"]) for each in rehearsals] == [
        (0, "DONE", ""),
        (1, "DONE", ""),
    ]
    before = (tmp_path / "submission.py").read_text()
    assert "--overwrite" in mrl("export", "--fighter=random", "--env=rps").stderr
    assert (tmp_path / "submission.py").read_text() == before


def test_another_board_is_refused_at_export_and_in_play(python, tmp_path):
    run, out = untrained_run(tmp_path / "run", "connectx", rows=5), tmp_path / "bot.py"
    with pytest.raises(mrl.UsageError, match="trained with rows 5, not 6"):
        lib.export(run, out, env="connectx")
    with pytest.raises(mrl.UsageError, match="trained with game connectx, not hungry_geese"):
        lib.export(run, out, env="hungry_geese")
    assert not out.exists()
    lib.export(run, out, rehearse=False)
    shown = [[{"board": [0] * 42, "mark": 1}, {"rows": 6, "columns": 7}]]
    (tmp_path / "shown.json").write_text(json.dumps(shown))
    assert "trained with rows 5, not 6" in python("-c", BARE, out, "shown.json").stderr


@pytest.mark.parametrize(
    ("fighter", "options", "message"),
    [
        ("negamax", {}, "--env must say"),
        ("negamax", {"env": "rps"}, "negamax cannot play rps"),
        ("human", {"env": "rps"}, "cannot be exported"),
        ("random", {"env": "bsuite:catch/0"}, "native games"),
        ("random", {"env": "rps", "out": "bot.txt"}, r"is a \.py file"),
    ],
)
def test_what_cannot_be_exported_is_refused(fighter, options, message):
    with pytest.raises(mrl.UsageError, match=message):
        lib.export(fighter, **options)


def test_it_plays_while_numba_compiles_and_then_goes_over_with_its_memory(tmp_path):
    lib.export("frequency", tmp_path / "bot.py", env="rps", rehearse=False)
    scope, release = {}, threading.Event()
    exec((tmp_path / "bot.py").read_text(), scope)
    scope["USE_LIBRARY"] = False
    compile_now = scope["Seat"]._compile
    scope["Seat"]._compile = lambda *arguments: (release.wait(), compile_now(*arguments))
    others = set(threading.enumerate())

    def play(step, **seen):
        return scope["agent"]({"step": step, "remainingOverageTime": 0, **seen}, {})

    play(0)
    assert [play(step, lastOpponentAction=0) for step in range(1, 30)][-1] == 1
    release.set()
    for thread in set(threading.enumerate()) - others:
        thread.join()
    ((seat, _),) = scope["_players"].values()
    assert play(30, lastOpponentAction=2) == 1 and seat._player is seat._compiled


def test_without_a_compiler_it_warns_and_plays_any_number_of_seats(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    keys = {"episodeSteps": 8, "size": 7}
    with pytest.warns(UserWarning, match="C compiler"):
        lib.export(
            "miner", bot := tmp_path / "bot.py", env="halite", env_config=keys, rehearse=False
        )
    bot.write_text(bot.read_text().replace("USE_NUMBA = True", "USE_NUMBA = False"))
    assert kaggle.rehearse(bot, environments.game("halite", players=2, **keys), 1).status == "DONE"
