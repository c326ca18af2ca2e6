"""`mrl describe`: lists or describes environments, agents and fighters."""

from mrl.experiments import command, flags
from mrl.experiments.lib import describing


def main() -> command.Result:
    """Describes an --env or an --agent. With neither, lists environments, agents and fighters."""
    env, agent = flags.one("env"), flags.one("agent")
    if agent:
        facts = describing.agent(agent, env, flags.env_config())
    elif env:
        facts = describing.environment(env, flags.env_config(), flags.one("seed", 0))
    else:
        facts = describing.catalogue()
    return command.Result(describing.as_text(facts), facts)


COMMAND = command.Command("describe", main, "env agent env_config seed")

if __name__ == "__main__":
    COMMAND.run()
