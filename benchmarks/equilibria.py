"""Games of imperfect information, with NashConv from OpenSpiel's own code.

Usage: `python -m benchmarks.equilibria [NAME ...]`, where each NAME is `exact`, `cfr`, `kuhn`,
`rps`, `goofspiel`, `leduc`, `learned` or `phantom`. `page` redraws the curve on the page of `cfr`.
"""

import pathlib
import sys
import tempfile
import time

from benchmarks import harness  # isort: skip

import numpy as np
import pyspiel

from mrl import agents, environments
from mrl.equilibria import exploitability
from mrl.experiments import lib
from mrl.reports import training
from tests import beside_openspiel, card_games

GOOFSPIEL = "goofspiel(num_cards=4,imp_info=True)"
SEEDS = 0, 1, 2


def exact(_):
    for name in "kuhn_poker", "leduc_poker", "liars_dice", GOOFSPIEL:
        for fighter in card_games.Hashed(sharpness=0), card_games.Hashed():
            ours = lib.exploit(f"openspiel:{name}", fighter).gains
            error = np.abs(ours - beside_openspiel.gains(name, fighter.table)).max()
            harness.check(
                f"{name}: NashConv {sum(ours):.4f}; error in 1e-12", 1e12 * error, None, 1000
            )


def _seconds_to(goal, iterate, nash_conv):
    """Returns the CPU time and the number of the iterations that reach a NashConv, tests aside."""
    seconds, done = 0.0, 0
    while not done or nash_conv() > goal:
        count, started = max(done // 20, 1), time.process_time()
        iterate(count)
        seconds, done = seconds + time.process_time() - started, done + count
    return seconds, done


def _race(name, goal, floor):
    started = time.process_time()
    agent = agents.CFR(environments.game(f"openspiel:{name}"))
    print(f"{name}: the tree takes {time.process_time() - started:.2f} CPU-seconds")
    meter = exploitability.Meter(environments.make(f"openspiel:{name}").table)
    ours = _seconds_to(goal, agent.iterate, lambda: meter.exact(agent.fighter()).nash_conv)
    solver = pyspiel.CFRPlusSolver(game := pyspiel.load_game(name))
    theirs = _seconds_to(
        goal,
        lambda count: [solver.evaluate_and_update_policy() for _ in range(count)],
        lambda: pyspiel.nash_conv(game, solver.average_policy()),
    )
    times = " against ".join(f"{x:.3f} s in {count} iterations" for x, count in (ours, theirs))
    harness.check(f"to {goal}: {times}; ratio", theirs[0] / ours[0], floor)
    return ours[1]


def cfr(folder):
    agents.CFR(environments.game("openspiel:kuhn_poker")).iterate(1)  # Loads the kernels.
    for name, goal, floor in ("leduc_poker", 0.001, 30), ("liars_dice", 0.01, 10):
        iterations = _race(name, goal, floor)
        lib.train(run := f"{folder}/{name}", f"openspiel:{name}", "cfr", num_steps=iterations)
        found = beside_openspiel.of_run(name, agents.load(run, "final"))
        harness.check("that run's NashConv, as a share of the goal", found / goal, ceiling=1)


def page(folder):
    lib.train(
        run := f"{folder}/cfr", "openspiel:leduc_poker", "cfr", num_steps=2000, eval_every=100
    )
    chart = training.content([run])[1][0].charts[0]
    (pathlib.Path(__file__).parents[1] / "docs/agents/cfr.svg").write_text(chart)


def _self_play(folder, env, steps):
    for seed in SEEDS:
        started, run = time.process_time(), f"{folder}/{seed}"
        lib.train(run, env, "ppo", opponents=["self"], num_steps=steps, seed=seed, jobs=1)
        yield (
            f"{env}, seed {seed}, {time.process_time() - started:.0f} CPU-seconds",
            agents.load(run, "final"),
        )


def _nash_conv(folder, name, steps, ceiling):
    for what, run in _self_play(folder, f"openspiel:{name}", steps):
        harness.check(f"{what}: NashConv", beside_openspiel.of_run(name, run), ceiling=ceiling)


def kuhn(folder):
    _nash_conv(folder, "kuhn_poker", 2_000_000, 0.04)


def goofspiel(folder):
    _nash_conv(folder, GOOFSPIEL, 2_000_000, 0.15)


def leduc(folder):
    _nash_conv(folder, "leduc_poker", 20_000_000, 0.25)


def rps(folder):
    environments.register("double_rock")(card_games.DoubleRock)
    for what, run in _self_play(folder, "double_rock", 2_000_000):
        (found,) = run.predict(np.ones((1, 1)), np.ones((1, 3))).probabilities
        error = np.abs(found - [1 / 4, 1 / 2, 1 / 4]).max()
        harness.check(f"{what}: {found.round(3)}; largest error", error, ceiling=0.03)


def learned(folder):
    env = "openspiel:leduc_poker"
    lib.train(folder, env, "cfr", num_steps=1000)
    found = lib.exploit(env, "random", num_steps=1_000_000)
    share = found.nash_conv / lib.exploit(env, "random").nash_conv
    harness.check(f"against uniform play {_text(found)}; share of the exact gain", share, 0.9)
    found, truth = lib.exploit(env, folder, num_steps=1_000_000), lib.exploit(env, folder).nash_conv
    harness.check(f"against cfr {_text(found)}; lower bound", found.low, ceiling=round(truth, 5))


def phantom(folder):
    env = "openspiel:phantom_ttt"
    lib.train(folder, env, "ppo", minutes=20, jobs=1)
    ours, uniform = (lib.exploit(env, x, minutes=20) for x in (folder, "random"))
    what = f"against ppo {_text(ours)}, against uniform play {_text(uniform)}; ratio"
    harness.check(what, ours.nash_conv / uniform.nash_conv, ceiling=0.2)


def _text(found):
    return f"{found.nash_conv:.3f} ({found.low:.3f} to {found.high:.3f})"


if __name__ == "__main__":
    parts = exact, cfr, page, kuhn, rps, goofspiel, leduc, learned, phantom
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as temporary:
                part(temporary)
    harness.finish()
