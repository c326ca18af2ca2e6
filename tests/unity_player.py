"""A stand-in for a Unity player. It speaks both ML-Agents protocols, in the clients' environment.

Each agent is shown a point, and loses the squared distance of its action from it. With discrete
actions it is paid 1 for naming the point's side, and its first branch's last action is masked.
`build` writes the executable; the settings are in the file beside that.
"""

import io
import json
import os
import pathlib
import random
import sys
import time

DEFAULTS = {
    "api": "mlagents",
    "lives": [10, 10, 10],  # Each agent's steps.
    "branches": [],
    "period": 1,  # Exchanges between decisions.
    "package": "",  # The version of ML-Agents in the build.
    "camera": None,  # "png" or "floats".
    "die_at": None,
    "stall_at": None,
}


def build(folder, python, **settings):
    path = pathlib.Path(folder, "Stand In.x86_64")
    settings = DEFAULTS | settings
    managed = pathlib.Path(folder, "Stand In_Data/Managed")
    managed.mkdir(parents=True, exist_ok=True)
    name = "Unity.ML-Agents" if settings["api"] == "mlagents" else "Assembly-CSharp"
    (managed / f"{name}.dll").touch()
    path.with_suffix(".json").write_text(json.dumps(settings))
    path.write_text(f'#!/bin/sh\nexec "{python}" -I "{__file__}" "$0" "$@"\n')
    path.chmod(0o755)
    return path


def launches(path):
    """Returns what each run of a build noted: its `pid`, `arguments` and first reset."""
    notes = path.with_suffix(".notes")
    return list(map(json.loads, notes.read_text().splitlines())) if notes.exists() else []


class World:
    def __init__(self, settings, seed):
        self.lives, self.branches = settings["lives"], settings["branches"]
        self.rng = random.Random(seed)
        self.reset()

    def reset(self):
        self.ages = [0] * len(self.lives)
        self.points = [self.draw() for _ in self.lives]
        self.rewards = [0.0] * len(self.lives)

    def draw(self):
        return [self.rng.uniform(-0.8, 0.8) for _ in range(2)]

    def act(self, agent, action):
        point = self.points[agent]
        if self.branches:
            self.rewards[agent] = float(all(a == (x > 0) for a, x in zip(action, point)))
        else:
            self.rewards[agent] = -sum((a - x) ** 2 for a, x in zip(action, point))
        self.points[agent] = self.draw()
        self.ages[agent] += 1

    def report(self, agent):
        """An agent with an even number runs out of time, and the others truly end."""
        done = self.ages[agent] >= self.lives[agent]
        reward, self.rewards[agent] = self.rewards[agent], 0.0
        self.ages[agent] *= not done
        return {
            "id": 100 + agent,
            "reward": reward,
            "done": done,
            "max_step_reached": done and agent % 2 == 0,
        }


class Modern:
    NAME = "Point?team=0"

    def __init__(self, channel, settings):
        from mlagents_envs.communicator_objects import unity_message_pb2 as message
        from mlagents_envs.communicator_objects import unity_to_external_pb2_grpc as service

        self.stub, self.Message = (
            service.UnityToExternalProtoStub(channel),
            message.UnityMessageProto,
        )
        self.settings, self.clock, self.is_described = settings, 0, False

    def greet(self, output):
        output.rl_initialization_output.communication_version = "1.5.0"
        output.rl_initialization_output.package_version = self.settings["package"]
        output.rl_initialization_output.capabilities.baseRLCapabilities = True

    def act(self, world, request):
        for agent, action in enumerate(request.agent_actions[self.NAME].value):
            world.act(agent, action.discrete_actions or action.continuous_actions)
        self.clock += 1

    def report(self, world, output, is_reset):
        if not self.is_described:
            brain = output.rl_initialization_output.brain_parameters.add(brain_name=self.NAME)
            brain.action_spec.num_continuous_actions = 0 if world.branches else 2
            brain.action_spec.num_discrete_actions = len(world.branches)
            brain.action_spec.discrete_branch_sizes.extend(world.branches)
            self.is_described = True
        self.clock *= not is_reset
        is_deciding = self.clock % self.settings["period"] == 0
        for agent in range(len(world.lives)):
            # As in Unity, an end is told at once, and the agent's next episode starts by itself.
            ends = world.ages[agent] >= world.lives[agent]
            for _ in range(ends + is_deciding):
                info = output.rl_output.agentInfos[self.NAME].value.add(**world.report(agent))
                for part in world.points[agent]:
                    info.observations.add(shape=[1]).float_data.data.append(part)
                if self.settings["camera"]:
                    self.photograph(info.observations.add())
                if world.branches:
                    info.action_mask.extend(
                        n == world.branches[0] - 1 for n in range(sum(world.branches))
                    )

    def photograph(self, observation):
        """Sends 2 rows of 4 pixels, whose bytes count up."""
        import numpy as np
        from PIL import Image

        pixels = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
        sent = np.moveaxis(pixels, -1, 0) if self.settings["package"] >= "3" else pixels
        observation.shape.extend(sent.shape)
        if self.settings["camera"] == "png":
            Image.fromarray(pixels).save(file := io.BytesIO(), "png")
            observation.compression_type, observation.compressed_data = 1, file.getvalue()
        else:
            observation.float_data.data.extend(sent.ravel() / 255)

    def mode(self, request):
        import struct

        # The engine's channel has an id, a length, the kind of setting, and the time scale.
        return struct.unpack_from("<f", request.side_channel, 24)[0]


class Old:
    NAME = "PointBrain"

    def __init__(self, channel, settings):
        import communicator_objects as objects

        self.stub, self.Message = objects.UnityToExternalStub(channel), objects.UnityMessage
        self.branches = settings["branches"]

    def greet(self, output):
        output.rl_initialization_output.version = "API-4"
        output.rl_initialization_output.brain_parameters.add(
            brain_name=self.NAME,
            brain_type=2,
            vector_observation_size=2,
            num_stacked_vector_observations=1,
            vector_observation_space_type=1,
            vector_action_size=self.branches[0] if self.branches else 2,
            vector_action_space_type=0 if self.branches else 1,
        )

    def act(self, world, request):
        for agent, action in enumerate(request.agent_actions[self.NAME].value):
            world.act(agent, action.vector_actions)

    def report(self, world, output, is_reset):
        for agent, point in enumerate(world.points):
            infos = output.rl_output.agentInfos[self.NAME].value
            infos.add(stacked_vector_observation=point, **world.report(agent))

    def mode(self, request):
        return request.is_training


def main(path, *arguments):
    import grpc

    path = pathlib.Path(path)
    settings = json.loads(path.with_suffix(".json").read_text())

    def note(**facts):
        with path.with_suffix(".notes").open("a") as notes:
            print(json.dumps({"pid": os.getpid(), "parent": os.getppid(), **facts}), file=notes)

    note(arguments=arguments)
    if settings["stall_at"] == 0:
        time.sleep(600)
    is_modern = settings["api"] == "mlagents"
    port = arguments[arguments.index("--mlagents-port" if is_modern else "--port") + 1]
    channel = grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
    side = (Modern if is_modern else Old)(channel, settings)
    hello = side.Message(header={"status": 200})
    side.greet(hello.unity_output)
    world = World(settings, side.stub.Exchange(hello).unity_input.rl_initialization_input.seed)
    message, steps = side.Message(header={"status": 200}), 0
    while (reply := side.stub.Exchange(message)).header.status == 200:
        request = reply.unity_input.rl_input
        if steps == 0:
            note(mode=side.mode(request))
        steps += 1
        if steps == settings["die_at"]:
            print("the stand-in gives up", flush=True)
            os._exit(3)
        if steps == settings["stall_at"]:
            time.sleep(600)
        is_reset = request.command == 1
        world.reset() if is_reset else side.act(world, request)
        message = side.Message(header={"status": 200})
        side.report(world, message.unity_output, is_reset)


if __name__ == "__main__":
    main(*sys.argv[1:])
