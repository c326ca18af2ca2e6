"""Every environment keeps dm_env's contract. Bazel runs this file too."""

import os

import dm_env.test_utils
from absl.testing import absltest

from mrl import agents, environments
from mrl.environments import games


class Conformance(dm_env.test_utils.EnvironmentTestMixin):
    def make_object_under_test(self):
        config = dict(self.config)
        if "opponent" in config:
            config["opponents"] = [agents.fighter(config.pop("opponent"))]
        return environments.make(self.name, seed=0, **config)

    def make_action_sequence(self):
        return (self.make_action() for _ in range(60))


CASES = {
    **{f"{name}_all_seats": (name, {}) for name in games.GAMES.summaries},
    **{f"{name}_one_seat": (name, {"opponent": "random"}) for name in games.GAMES.summaries},
    "large_board": ("connectx", {"rows": 9, "columns": 10, "opponent": "negamax:depth=2"}),
    "over_before_the_first_move": (
        "connectx",
        {"inarow": 1, "opponent": "random", "switch_seats": 1},
    ),
    "penalties": ("tictactoe", {"opponent": "mcts:simulations=20", "illegal": "penalty"}),
    "step_limit": ("connectx", {"max_episode_steps": 3, "single_precision": True}),
    "frames": ("hungry_geese", {"frame_stack": 3, "reward": "rank"}),
    "catch_frames": ("bsuite:catch/0", {"frame_stack": 2}),
    "reacher": ("reacher", {"arms": 2, "steps": 5}),
    "catch": ("bsuite:catch/0", {}),
    "catch_single_precision": ("bsuite:catch_noise/0", {"single_precision": True}),
}
if "TEST_SRCDIR" not in os.environ:  # Bazel's run needs no extra.
    for name in (
        "kaggle:hungry_geese",
        "kaggle:connectx",
        "pettingzoo:tictactoe_v3",
        "pettingzoo:rps_v2",
    ):
        CASES |= {f"{name}_all": (name, {}), f"{name}_one": (name, {"opponent": "random"})}
    CASES |= {name: (f"gymnasium:{name}", {}) for name in ("Pendulum-v1", "Blackjack-v1")}
for case, (name, config) in CASES.items():
    attributes = {"name": name, "config": config}
    globals()[f"Test_{case}"] = type(f"Test_{case}", (Conformance, absltest.TestCase), attributes)

if __name__ == "__main__":
    absltest.main()
