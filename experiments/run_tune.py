"""`mrl tune`: searches for the best settings of an agent or a fighter."""

from typing import Any

from mrl.base import errors, settings
from mrl.experiments import command, flags, lib
from mrl.reports import numbers, stored

FLAGS = flags.FLAGS


def _parse_values(key: str, text: str) -> lib.Range | list[Any]:
    """Parses `low..high` as a range, and `a,b,c` as a list of values."""
    low, dots, high = text.partition("..")
    if not dots or "," in text:
        return settings.literals(text)
    ends = [settings.literal(end.strip()) for end in (low, high)]
    for end in ends:
        settings.checked(f"an end of {key}'s range", end, float)
    return lib.Range(*ends)


def _tune_agent(out_dir: str, env: str, space: dict[str, Any]) -> tuple[dict[str, Any], str]:
    options = {"trials": FLAGS.trials, "seed": flags.one("seed", 0), **flags.training()}
    seeds = FLAGS.seeds and flags.seeds()
    result = lib.tune(out_dir, env, flags.one("agent"), space, seeds=seeds, **options)
    estimate = result["score"], result["low"], result["high"]
    score = numbers.with_interval(*estimate) if result["confirmed"] else "nothing"
    score += " in negative NashConv" if result["by_nash_conv"] else stored.conditions_text(result)
    return result, (
        f"On {len(result['confirmed'])} fresh seeds it scores {score}; in its trial it scored "
        f"{numbers.rounded(result['trial_score'])}. {result['pruned']} trials were stopped early."
    )


def _tune_fighter(out_dir: str, env: str, space: dict[str, Any]) -> tuple[dict[str, Any], str]:
    agent_flags = "minutes num_steps eval_opponent agent_config seeds goal_score eval_episodes"
    for name in agent_flags.split():
        if FLAGS[name].present:
            raise errors.UsageError(f"--{name} does not apply to a --fighter")
    result = lib.tune_fighter(
        out_dir,
        env,
        flags.required("fighter"),
        space,
        opponents=FLAGS.opponent,
        num_episodes=flags.one("num_episodes", 40),
        env_config=flags.env_config(),
        seed=flags.one("seed", 0),
        show_progress=True,
        **flags.values("trials jobs ray_address overwrite"),
    )
    text = "In {games} fresh games it takes {score:.0%} of points ({low:.0%} to {high:.0%})"
    text = text.format(**result) + stored.against(result["opponents"]) + "."
    if result["faults"]:
        text += f" It had a fault in {result['faults']} of them ({result['fault']})."
    if result["opponent_faults"]:
        text += f" Its opponents had {result['opponent_faults']} faults."
    return result, text


def main() -> command.Result:
    """Searches a --space of an --agent's settings, and confirms the best on new --seeds.

    Each trial is one training run with the given budget. A trial that falls behind the others is
    stopped early. To continue a search, run the same command with the same --out_dir, optionally
    with more --trials.

    With a --fighter instead of an --agent, the search is over the fighter's constants or options.
    Each trial then plays --num_episodes games (default: 40) against the --opponent, which defaults
    to the unchanged fighter.
    """
    env, agent = flags.required("env"), flags.one("agent")
    if bool(agent) == bool(FLAGS.fighter):
        raise errors.UsageError("tuning needs an --agent or a --fighter, and not both")
    space = {key: _parse_values(key, text) for key, text in flags.key_value_pairs("space").items()}
    with flags.resumable_out_dir("study") as out_dir:
        result, summary = (_tune_agent if agent else _tune_fighter)(out_dir, env, space)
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
