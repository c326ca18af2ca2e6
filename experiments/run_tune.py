"""`mrl tune`."""

from typing import Any

from mrl.base import errors, settings
from mrl.experiments import command, flags, lib
from mrl.reports import numbers, stored

FLAGS = flags.FLAGS


def _values(key: str, text: str) -> Any:
    low, dots, high = text.partition("..")
    if not dots or "," in text:
        return settings.literals(text)
    ends = [settings.literal(end.strip()) for end in (low, high)]
    for end in ends:
        settings.checked(f"an end of {key}'s range", end, float)
    return lib.Range(*ends)


def _agent(out_dir: str, env: str, space: dict[str, Any]) -> tuple[dict[str, Any], str]:
    options = {"trials": FLAGS.trials, "seed": flags.one("seed", 0), **flags.training()}
    found = lib.tune(
        out_dir, env, FLAGS.agent, space, seeds=FLAGS.seeds and flags.seeds(), **options
    )
    estimate = found["score"], found["low"], found["high"]
    score = numbers.with_interval(*estimate) if found["confirmed"] else "nothing"
    score += stored.conditions_text(found)
    return found, (
        f"On {len(found['confirmed'])} fresh seeds it scores {score}; in its trial it scored "
        f"{numbers.rounded(found['trial_score'])}. {found['pruned']} trials were stopped early."
    )


def _fighter(out_dir: str, env: str, space: dict[str, Any]) -> tuple[dict[str, Any], str]:
    for name in [
        "minutes",
        "num_steps",
        "eval_opponent",
        "agent_config",
        "seeds",
        "goal_score",
        "eval_episodes",
    ]:
        if FLAGS[name].present:
            raise errors.UsageError(f"--{name} does not apply to a --fighter")
    found = lib.tune_fighter(
        out_dir,
        env,
        flags.required("fighter"),
        space,
        opponents=FLAGS.opponent,
        num_episodes=flags.one("num_episodes", 40),
        env_config=flags.env_config(),
        seed=flags.one("seed", 0),
        show_progress=True,
        **{name: flags.one(name) for name in ("trials", "jobs", "ray_address", "overwrite")},
    )
    text = "In {games} fresh games it takes {score:.0%} of points ({low:.0%} to {high:.0%})"
    text = text.format(**found) + stored.against(found["opponents"]) + "."
    if found["faults"]:
        text += f" It had a fault in {found['faults']} of them ({found['fault']})."
    if found["opponent_faults"]:
        text += f" Its opponents had {found['opponent_faults']} faults."
    return found, text


def main() -> command.Result:
    """Searches a --space of an --agent's settings, and confirms the best on fresh --seeds.

    The budget is that of each trial, and a trial that lags is stopped early. The same command with
    the same --out_dir goes on, also with more --trials.

    With a --fighter the space is of its constants, and each trial is --num_episodes (40) games
    against the --opponent, or else against the fighter as it is.
    """
    env = flags.required("env")
    if bool(FLAGS.agent) == bool(FLAGS.fighter):
        raise errors.UsageError("tuning needs an --agent or a --fighter, and not both")
    space = {key: _values(key, text) for key, text in flags.keyed("space").items()}
    given = flags.required("out_dir") if FLAGS.resume else FLAGS.out_dir
    with flags.folder_or_new(given, lambda: f"{env}_study") as out_dir:
        try:
            result, summary = (_agent if FLAGS.agent else _fighter)(out_dir, env, space)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                f"interrupted; the same command with --out_dir={out_dir} goes on"
            ) from None
    lines = [
        f"The best of {result['trials']} trials:",
        *(f"  {key}={value}" for key, value in result["best"].items()),
        summary,
        *(f"failed: {name}: {cause}" for name, cause in result["failed"].items()),
        f"Study: {result['out_dir']}",
    ]
    status = 1 if result["score"] is None else 0
    return command.Result("\n".join(map(command.printable, lines)), result, status)


COMMAND = command.Command(
    "tune", main, f"env agent fighter space trials seeds out_dir {flags.TRAINING}"
)

if __name__ == "__main__":
    COMMAND.run()
