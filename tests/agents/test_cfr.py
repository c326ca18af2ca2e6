"""CFR reaches known equilibria, and its result is an ordinary run."""

import csv

import numpy as np
import pytest

import mrl
from mrl import agents, environments, runs
from mrl.equilibria import exploitability
from mrl.experiments import lib
from tests import beside_openspiel, card_games, toys

QUICK = {"eval_episodes": 2, "eval_every": 10**6}


@pytest.fixture(autouse=True)
def without_reports(monkeypatch, request):
    if "report" not in request.node.name:
        monkeypatch.setattr(runs.live.Report, "draw", lambda self, is_final: None)


def solved(env, iterations, env_config=(), **settings):
    environment = environments.make(env, **dict(env_config))
    agent = agents.CFR(environment.table.game, seed=0, **settings)
    agent.iterate(iterations)
    return exploitability.Meter(environment.table).exact(agent.fighter())


@pytest.mark.parametrize("name", ["kuhn_poker", "goofspiel(num_cards=3,imp_info=True)"])
def test_openspiel_confirms_a_runs_nash_conv(name, tmp_path):
    summary = lib.train(tmp_path, f"openspiel:{name}", "cfr", num_steps=500, **QUICK)
    assert summary.steps == 500 and summary.test.nash_conv < 0.003
    found = beside_openspiel.of_run(name, agents.load(tmp_path))
    assert found == pytest.approx(summary.best_test.nash_conv, abs=1e-9)


def test_kuhn_poker_has_its_known_value_and_a_readable_strategy(example, tmp_path):
    example("kuhn")
    summary = lib.train(
        run := tmp_path / "run", "kuhn", "cfr", goal_nash_conv=2e-4, eval_every=2000
    )
    assert summary.goal_reached and summary.test.nash_conv <= 2e-4
    assert lib.exploit("kuhn", run).values == pytest.approx([-1 / 18, 1 / 18], abs=2e-4)
    lib.export(run, out := tmp_path / "strategy.csv")
    rows = list(csv.DictReader(out.open()))
    bets = {x["view"]: float(x["probability"]) for x in rows if x["action"] == "bet"}
    king, jack = (bets[f"Cards: {card} ? | Bets: none"] for card in "KJ")
    assert len(rows) == 24 and king == pytest.approx(3 * jack, abs=0.01)
    replies = [bets["Cards: ? J | Bets: pass"], bets["Cards: ? Q | Bets: bet"]]
    assert replies == pytest.approx([1 / 3] * 2, abs=0.01)
    assert {x["own_moves"] for x in rows} == {"", "pass"}
    with pytest.raises(mrl.UsageError, match="--overwrite"):
        lib.export(run, out)
    lib.export("random", out, env="kuhn", overwrite=True)
    with pytest.raises(mrl.UsageError, match="no probabilities"):
        lib.export("mcts", tmp_path / "other.csv", env="kuhn")


def test_predict_needs_the_seat_only_where_the_roles_differ(tmp_path):
    environments.register("pennies")(card_games.Pennies)
    environments.register("double_rock")(card_games.DoubleRock)
    for env in "pennies", "double_rock":
        lib.train(tmp_path / env, env, "cfr", num_steps=3000, **QUICK)
    found = agents.load(tmp_path / "double_rock").predict(np.ones((1, 1)), np.ones((1, 3)))
    np.testing.assert_allclose(found.probabilities, [[1 / 4, 1 / 2, 1 / 4]], atol=0.005)
    run, seen = agents.load(tmp_path / "pennies"), (np.ones((2, 1)), np.ones((2, 2)))
    heads = run.predict(*seen, seats=[0, 1]).probabilities[:, 0]
    np.testing.assert_allclose(heads, [3 / 7, 2 / 7], atol=0.005)
    with pytest.raises(mrl.UsageError, match="give seats="):
        run.predict(*seen)
    with pytest.raises(mrl.UsageError, match="no seat that is to act"):
        run.predict(2 * seen[0], seen[1])


def test_a_strategy_with_a_memory_plays_and_predicts_as_it_was_measured(tmp_path):
    environments.register("glimpse")(card_games.Glimpse)
    rules, summary = (
        card_games.Glimpse(),
        lib.train(tmp_path, "glimpse", "cfr", num_steps=9, **QUICK),
    )
    run = agents.load(tmp_path, "final")
    gains = card_games.gains_by_recursion(
        rules, [(x, ()) for x in rules.deals()], card_games.policy_of(run)
    )
    assert sum(gains) == pytest.approx(summary.test.nash_conv, abs=1e-12)
    # Only a seat that recalls its card guesses better than chance.
    assert lib.evaluate("glimpse", tmp_path, num_episodes=400).mean_return > 0.4
    assert lib.battle("glimpse", [tmp_path, "random"], 200).fighters[0].wins > 90


@pytest.mark.parametrize("branches", [1, 2, 256])
def test_monte_carlo_cfr_converges(branches):
    found = solved("openspiel:kuhn_poker", 3000, traversal="sampled", max_branches=branches)
    assert found.nash_conv < 0.07


def test_monte_carlo_cfr_converges_with_simultaneous_moves_and_with_three_seats():
    environments.register("pennies")(card_games.Pennies)
    assert solved("pennies", 3000, traversal="sampled").nash_conv < 0.07
    assert (
        solved("openspiel:kuhn_poker", 1000, {"players": 3}, traversal="sampled").nash_conv < 0.15
    )
    assert solved("openspiel:kuhn_poker", 300, {"players": 3}).nash_conv < 0.001


@pytest.mark.parametrize("traversal", ["full", "sampled"])
def test_a_resumed_run_goes_on_exactly(traversal, tmp_path):
    options = {"env": "openspiel:kuhn_poker", "agent": "cfr", **QUICK}
    options["agent_config"] = {"traversal": traversal}
    whole = lib.train(tmp_path / "whole", num_steps=300, **options)
    first = lib.train(tmp_path / "parts", num_steps=101, **options)
    rest = lib.train(tmp_path / "parts", resume=True, num_steps=300)
    assert whole.test.nash_conv == rest.test.nash_conv != first.test.nash_conv


def test_a_game_that_cannot_be_enumerated_is_sampled_within_the_tables_limit(tmp_path):
    class Continuous(card_games.Glimpse):
        def start(self, rng):
            return tuple(rng.random(3).argsort()[:2].tolist()), ()

    environments.register("continuous")(Continuous)
    environments.register("glimpse")(card_games.Glimpse)
    summary = lib.train(run := tmp_path / "run", "continuous", "cfr", num_steps=500, **QUICK)
    assert summary.test.nash_conv is None
    assert runs.RunFolder(run).read_checkpoint("best")["progress"]["steps"] == 500
    meter = exploitability.Meter(environments.make("glimpse").table)
    assert meter.exact(agents.fighter(run, checkpoint="final")).nash_conv < 0.05
    lib.export(run, tmp_path / "strategy.csv")
    assert {x["seat"] for x in csv.DictReader((tmp_path / "strategy.csv").open())} == {"0", "1"}
    with pytest.warns(UserWarning, match="table is full with 5 "):
        agents.CFR(environments.game("continuous"), max_information_sets=5).iterate(9)
    with pytest.raises(mrl.UsageError, match="use traversal=sampled"):
        agents.CFR(environments.game("continuous"), traversal="full")


def test_it_learns_in_acmes_loop():
    environment = environments.make("openspiel:kuhn_poker", seed=0, opponents="random")
    toys.loop(environment, agent := agents.CFR(environment, seed=0)).run(100)
    assert exploitability.Meter(environment.table).exact(agent.fighter()).nash_conv < 0.02


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("bsuite:catch/0", {}, "native rules"),
        ("rps", {}, "more than 100 moves.*ppo"),
        ("openspiel:kuhn_poker", {"opponents": ["random"]}, "--eval_opponent"),
        ("openspiel:kuhn_poker", {"env_config": {"win_reward": 1}}, "own rules"),
        ("openspiel:phantom_ttt", {"goal_nash_conv": 0.1}, "no NashConv"),
    ],
)
def test_what_it_cannot_do_is_refused(env, options, message, tmp_path):
    with pytest.raises(mrl.UsageError, match=message):
        lib.train(tmp_path, env, "cfr", num_steps=1, **options)
    assert not list(tmp_path.iterdir())


def test_the_report_and_the_log_lead_with_nash_conv(tmp_path):
    lib.train(tmp_path, "openspiel:kuhn_poker", "cfr", num_steps=200, eval_episodes=2)
    header, *rows = (tmp_path / "test.csv").read_text().splitlines()
    assert header.startswith("steps,episodes,seconds,nash_conv,") and len(rows) == 11
    page = (tmp_path / "report.html").read_text()
    assert page.index("NashConv") < page.index("last test") < page.index("return in tests")
