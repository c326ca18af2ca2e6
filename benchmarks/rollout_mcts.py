"""Compares the `mcts` fighter with OpenSpiel's C++ `MCTSBot` in speed and strength.

The game is 6×7 ConnectX. `MCTSBot` has the settings of OpenSpiel's own example: c = 2, one rollout
per leaf, solver on.
"""

import argparse

import numpy as np
import pyspiel

from benchmarks import harness
from mrl import agents, environments
from mrl.environments import native
from mrl.search import planning
from mrl.search.expanders import compiled

GAME, PEER_GAME = environments.game("connectx"), pyspiel.load_game("connect_four")


def peer_bot(simulations, seed):
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    return pyspiel.MCTSBot(PEER_GAME, evaluator, 2.0, simulations, 1000, True, seed, False)


def speed(simulations):
    fighter, bot = agents.fighter("mcts", simulations=simulations), peer_bot(simulations, 0)

    def ours():
        config = fighter.search_config(GAME)
        plans = (planning.search(GAME, GAME.start(seed), [seed], config) for seed in range(40))
        return sum(int(each.simulations[0]) for each in plans)

    def peer():
        return sum(bot.mcts_search(PEER_GAME.new_initial_state()).explore_count for _ in range(8))

    harness.race(f"searches of {simulations:,}: simulations", ours, peer, floor=6)
    with harness.share_of("rollouts", compiled.CompiledExpander, "roll_out"):
        ours()


def match(fighter, games):
    """Returns our wins, draws and losses, with seats alternating."""
    table, results = native.GameTable(GAME), []
    for number in range(games):
        bot, state, seat = (
            peer_bot(fighter.simulations, number),
            PEER_GAME.new_initial_state(),
            number % 2,
        )
        table.start(number)
        while not state.is_terminal():
            if state.current_player() == seat:
                action = int(fighter.act(table.view(seat, 100 * number + state.move_number()))[0])
            else:
                action = bot.step(state)
            state.apply_action(action)
            table.play([action, action])
        results.append(state.returns()[seat])
    return [results.count(result) for result in (1, 0, -1)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=200)
    games = parser.parse_args().games
    speed(20_000)
    for simulations, count in ((1000, 5 * games), (20_000, games)) if games else ():
        wins, draws, losses = match(agents.fighter("mcts", simulations=simulations), count)
        score = np.dot([wins, draws], [1, 0.5]) / count
        harness.check(
            f"{simulations:,} simulations, +{wins} ={draws} -{losses}; score", score, 0.45
        )
    harness.finish()


if __name__ == "__main__":
    main()
