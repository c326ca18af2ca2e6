"""`mrl tune`."""

from typing import Any

from mrl.base import settings
from mrl.experiments import command, flags, lib
from mrl.reports import numbers

FLAGS = flags.FLAGS


def _values(key: str, text: str) -> Any:
    low, dots, high = text.partition("..")
    if not dots or "," in text:
        return settings.literals(text)
    ends = [settings.literal(end.strip()) for end in (low, high)]
    for end in ends:
        settings.checked(f"an end of {key}'s range", end, float)
    return lib.Range(*ends)


def main() -> command.Result:
    """Searches a --space of an --agent's settings, and confirms the best on fresh --seeds.

    The budget is that of each trial, and a trial that lags is stopped early. The same command with
    the same --out_dir goes on, also with more --trials.
    """
    env, agent = flags.required("env"), flags.required("agent")
    space = {key: _values(key, text) for key, text in flags.keyed("space").items()}
    given = flags.required("out_dir") if FLAGS.resume else FLAGS.out_dir
    with flags.folder_or_new(given, lambda: f"{env}_{agent}_study") as out_dir:
        try:
            result = lib.tune(
                *(out_dir, env, agent, space),
                trials=FLAGS.trials,
                seed=flags.one("seed", 0),
                seeds=FLAGS.seeds and flags.seeds(),
                **flags.training(),
            )
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                f"interrupted; the same command with --out_dir={out_dir} goes on"
            ) from None
    score = result["confirmed"] and numbers.with_interval(
        result["score"], result["low"], result["high"]
    )
    lines = [
        f"The best of {result['trials']} trials, of which {result['pruned']} were stopped early:",
        *(f"  {key}={value}" for key, value in result["best"].items()),
        f"On {len(result['confirmed'])} fresh seeds it scores {score or 'nothing'}; "
        f"in its trial it scored {numbers.rounded(result['trial_score'])}.",
        *(f"failed: {name}: {cause}" for name, cause in result["failed"].items()),
        f"Study: {result['out_dir']}",
    ]
    return command.Result("\n".join(map(command.printable, lines)), result, 0 if score else 1)


COMMAND = command.Command("tune", main, f"env agent space trials seeds out_dir {flags.TRAINING}")

if __name__ == "__main__":
    COMMAND.run()
