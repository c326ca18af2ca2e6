"""`mrl evaluate`."""

from mrl.experiments import command, flags, lib


def main() -> command.Result:
    """Scores a fighter over --num_episodes (100). In a game every seat is equally likely.

    --out saves the last episode in Kaggle's format.
    """
    scores = lib.evaluate(
        flags.required("env"),
        flags.required("fighter"),
        opponents=flags.FLAGS.opponent,
        num_episodes=flags.one("num_episodes", 100),
        env_config=flags.env_config(),
        seed=flags.one("seed", 0),
        out=flags.FLAGS.out,
        show_progress=True,
    )
    text = f"{scores}, {scores.illegal_moves} illegal moves in {scores.episodes:,} episodes"
    return command.Result(text, scores._asdict())


COMMAND = command.Command(
    "evaluate", main, "env fighter opponent num_episodes max_episode_steps env_config out seed"
)

if __name__ == "__main__":
    COMMAND.run()
