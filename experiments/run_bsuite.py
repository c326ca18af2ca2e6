"""`mrl bsuite`: runs an agent on the bsuite benchmark."""

import os

from mrl.experiments import command, contest_text, flags, lib

FLAGS = flags.FLAGS


def main() -> command.Result:
    """Runs an --agent on bsuite, and writes the CSV files that bsuite's analysis reads.

    The results go to --results_dir (default: results/AGENT). Running the command again skips the
    bsuite settings that are finished.
    """
    agent = flags.required("agent")
    results_dir = flags.one("results_dir", os.path.join("results", agent))
    result = lib.run_bsuite(
        agent,
        FLAGS.bsuite_id,
        results_dir,
        agent_config=flags.agent_config(),
        seed=flags.one("seed", 0),
        show_progress=True,
        **flags.values("num_episodes stop_when_solved mnist_dir jobs ray_address overwrite"),
    )
    shown = result["scores"] | (result["capabilities"] if len(result["scores"]) > 1 else {})
    rows = [
        [
            name if name in result["scores"] else f"capability {name}",
            "too few episodes" if score is None else f"{score:.3f}",
            " ".join(f"({mark})" for mark in ("partial", "oracle") if name in result[mark]),
        ]
        for name, score in shown.items()
    ]
    if len(result["scores"]) > 1 and result["mean"] is not None:
        rows.append(["mean of these experiments", f"{result['mean']:.3f}", ""])
    rows += [[name, "not run", cause] for name, cause in result["gaps"].items()]
    rows += [[name, "failed", cause] for name, cause in result["failed"].items()]
    lines = [
        f"{agent} on bsuite: settings run {result['ran']}, already finished {result['skipped']}.",
        *(f"  {line}" for line in contest_text.columns(rows)),
        f"For the plots: mrl report --results_dir={command.printable(results_dir)}",
    ]
    return command.Result("\n".join(lines), result, 1 if result["failed"] else 0)


COMMAND = command.Command(
    "bsuite",
    main,
    """agent bsuite_id results_dir overwrite simulator num_episodes stop_when_solved mnist_dir jobs
    ray_address agent_config seed""",
)

if __name__ == "__main__":
    COMMAND.run()
