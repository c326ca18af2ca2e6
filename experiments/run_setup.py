"""`mrl setup`: installs optional components that pip cannot install."""

from mrl.base import registry
from mrl.experiments import command, flags

PARTS = registry.Registry("part")
PARTS.add("unity", "mrl.environments.adapters.unity.libraries:install", "Unity's client libraries")
PARTS.add("football", "mrl.environments.adapters.football.building:install", "the football engine")


def main() -> command.Result:
    """Installs a --part that pip cannot install. Does nothing if the part is already installed."""
    done = PARTS[flags.required("part")]()
    return command.Result(done, {"part": flags.FLAGS.part})


COMMAND = command.Command("setup", main, "part")

if __name__ == "__main__":
    COMMAND.run()
