"""`mrl bsuite`."""

import os

from mrl.experiments import command, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Runs an agent on one bsuite setting, and writes the CSV that bsuite's analysis reads."""
    agent = flags.required("agent")
    results_dir = flags.one("results_dir", os.path.join("results", agent))
    result = lib.run_bsuite(
        agent,
        FLAGS.bsuite_id,
        results_dir,
        num_episodes=FLAGS.num_episodes,
        agent_config=flags.agent_config(),
        seed=flags.one("seed", 0),
        overwrite=FLAGS.overwrite,
        show_progress=True,
    )
    (score,) = result["scores"].values()
    caveats = " (oracle)" * result["oracle"] + " (a short run)" * (not result["full_length"])
    lines = [
        f"{agent} on {FLAGS.bsuite_id}: {result['episodes']:,} episodes.",
        f"  bsuite score       {'too few episodes' if score is None else f'{score:.3f}'}{caveats}",
        f"  last 100 episodes  {result['mean_return']:.3f}",
        f"  results            {results_dir}",
    ]
    return command.Result("\n".join(lines), result)


COMMAND = command.Command(
    "bsuite", main, "agent bsuite_id results_dir overwrite simulator num_episodes agent_config seed"
)

if __name__ == "__main__":
    COMMAND.run()
