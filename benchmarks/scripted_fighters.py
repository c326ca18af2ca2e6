"""The scripted geese against three of Kaggle's `greedy`, and the miner against random fleets."""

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
        scores = lib.evaluate("halite", "miner", opponents=[opponent], num_episodes=games)
        what = f"miner against {opponent}, {games} games, {scores.win_rate:.0%} won: mean bank"
        harness.check(what, scores.mean_return, 20_000)
    harness.finish()


if __name__ == "__main__":
    main()
