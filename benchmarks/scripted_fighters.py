"""Measures the strength of the scripted fighters.

Usage: `python -m benchmarks.scripted_fighters [RPS_BOT MAB_BOT [HALITE_BOT]]`, where the optional
arguments are the paths of real Kaggle submissions to play against.
"""

import sys

from benchmarks import harness
from mrl.experiments import lib


def main():
    for fighter, floor in (("flood_fill", 0.7), ("greedy", 0.25)):
        scores = lib.evaluate(
            "hungry_geese", fighter, opponents=["kaggle:greedy"], num_episodes=500
        )
        harness.check(
            f"{fighter} against kaggle:greedy, 500 games: sole first", scores.win_rate, floor
        )
    for opponent, games in (("random", 200), ("kaggle:random", 20)):
        scores = lib.evaluate("halite", "simple_miner", opponents=[opponent], num_episodes=games)
        what = f"miner against {opponent}, {games} games, {scores.win_rate:.0%} won: mean bank"
        harness.check(what, scores.mean_return, 20_000)
    for opponent in "simple_miner", *sys.argv[3:]:
        found = lib.battle("halite", ["miner", *[opponent] * 3], 100 if "miner" in opponent else 4)
        banks = [round(each.mean_reward) for each in found.fighters]
        harness.check(f"miner against three {opponent}: {banks}; first", found.fighters[0].win_rate)
    for env, fighter, bot in zip(("rps", "mab"), ("ensemble", "watcher"), sys.argv[1:]):
        harness.check(
            f"{fighter} against {bot}", lib.battle(env, [fighter, bot], 40).cross_table[0][1], 0.45
        )
    harness.finish()


if __name__ == "__main__":
    main()
