"""Running a named agent on bsuite."""

from collections.abc import Mapping
from typing import Any

from acme.utils import counting

from mrl import environments, interfaces, seeding, settings
from mrl.agents import catalogue
from mrl.runs import files, progress, scores, trainer


def run_bsuite(
    agent: str,
    bsuite_id: str,
    results_dir: files.PathLike,
    *,
    num_episodes: int | None = None,
    agent_config: Mapping[str, Any] | None = None,
    seed: int = 0,
    overwrite: bool = False,
    show_progress: bool = False,
) -> dict[str, Any]:
    """Does what `mrl bsuite` does, and returns what its `--json` prints."""
    from mrl.environments.adapters.bsuite import environment as adapter
    from mrl.environments.adapters.bsuite import results, scoring

    kind, seed = catalogue.AGENTS[agent], seeding.resolve(seed)
    environment = environments.make(f"bsuite:{bsuite_id}", seed=seeding.derive(seed, bsuite_id))
    seating = interfaces.Seating.of(environment)
    config = kind.tuned(seating, agent_config or {})
    full_length = adapter.num_episodes(bsuite_id)
    num_episodes = settings.checked("num_episodes", num_episodes, int | None, 1) or full_length
    if not overwrite:
        results.check_free(results_dir, bsuite_id)

    learner = config.build(seating, environment, seeding.derive(seed, bsuite_id, "agent"))
    facts = {
        "agent": agent,
        "agent_config": config.as_dict(),
        "seed": seed,
        "oracle": learner.oracle,
    }
    window, counter = scores.Window(trainer.WINDOW), counting.Counter()
    with (
        results.recording(environment, results_dir, bsuite_id, num_episodes, facts) as recorded,
        progress.bar(bsuite_id, num_episodes, show=show_progress, unit=" episodes") as bar,
    ):
        loop = learner.loop(recorded, counter)
        for _ in range(num_episodes):
            window.episodes.append(scores.judge(loop.run_episode(), environment))
            bar.update()

    experiment = adapter.experiment_of(bsuite_id)
    return {
        "scores": {experiment: scoring.score(experiment, results.read(results_dir, bsuite_id))},
        **counter.get_counts(),
        "mean_return": window.scores().mean_return,
        "full_length": num_episodes >= full_length,
        "oracle": learner.oracle,
    }
