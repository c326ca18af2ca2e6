"""`mrl check`: looks for faults in an environment."""

from mrl.experiments import command, flags, lib


def main() -> command.Result:
    """Plays an --env with random legal moves, and reports any faults in the environment.

    It plays --num_episodes games (default: 50), and exits with status 1 if it finds a fault.
    """
    env = flags.required("env")
    faults = lib.check(
        env,
        env_config=flags.env_config(),
        num_episodes=flags.one("num_episodes", 50),
        seed=flags.one("seed", 0),
    )
    text = "\n".join(map(command.printable, faults or [f"{env}: no fault found."]))
    return command.Result(text, {"ok": not faults, "faults": faults}, 1 if faults else 0)


COMMAND = command.Command("check", main, "env env_config num_episodes max_episode_steps seed")

if __name__ == "__main__":
    COMMAND.run()
