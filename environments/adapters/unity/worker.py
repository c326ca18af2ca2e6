"""A script that drives a Unity player through a client library, on behalf of `Connection`.

The script runs in the client libraries' virtual environment, so it imports nothing of mrl. It
starts the player, and writes one JSON line to standard output for each line on standard input. An
array is encoded as `{"array": base64, "dtype": ..., "shape": ...}`. The script leads a process
group, which the player joins. It kills that group when its input ends, when the player dies, or
when its parent dies.
"""

import base64
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import IO, Any, NoReturn

import numpy as np


def encode(message: Any) -> bytes:
    """Encodes a message, which may contain arrays, as one line of JSON."""

    def array(value: np.ndarray) -> dict[str, Any]:
        text = base64.b64encode(value.tobytes()).decode()
        return {"array": text, "dtype": value.dtype.str, "shape": value.shape}

    return json.dumps(message, default=array).encode() + b"\n"


def decode(line: bytes) -> Any:
    """Decodes a line that `encode` wrote."""

    def array(entry: dict[str, Any]) -> Any:
        if "array" not in entry:
            return entry
        data = base64.b64decode(entry["array"])
        return np.frombuffer(data, entry["dtype"]).reshape(entry["shape"])

    return json.loads(line, object_hook=array)


def serve_on_loopback(on_start: Callable[[], None]) -> None:
    """Patches gRPC servers to listen only on 127.0.0.1, and to call `on_start` once started.

    Unpatched, both client libraries would listen on every interface, and would share a port that is
    already in use.
    """
    import grpc

    make = grpc.server

    class Server:
        def __init__(self, thread_pool: Any, **_: Any):
            self._server = make(thread_pool, options=[("grpc.so_reuseport", 0)])

        def __getattr__(self, name: str) -> Any:
            return getattr(self._server, name)

        def add_insecure_port(self, address: str) -> Any:
            return self._server.add_insecure_port(f"127.0.0.1:{address.rpartition(':')[2]}")

        def start(self) -> None:
            self._server.start()
            on_start()

    grpc.server = Server


def choose_behavior(names: list[str], wanted: str | None) -> str:
    """Returns the behavior `wanted`, or the only behavior if none was requested."""
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    raise ValueError(f"the setting behavior must be one of {names}")


def client_for_any_build() -> type:
    """Returns a subclass of `UnityEnvironment` that also reads the cameras of older builds."""
    from mlagents_envs import environment

    base: Any = environment.UnityEnvironment

    class Client(base):
        """A client that converts older builds' camera observations to channels first.

        Builds before package 3 (release 21) describe images with their channels last. The library
        decodes a PNG with the channels first, and refuses any other description.
        """

        def _send_academy_parameters(self, parameters: Any) -> Any:
            output = super()._send_academy_parameters(parameters)
            major = output.rl_initialization_output.package_version.partition(".")[0]
            self.is_old = not major.isdecimal() or int(major) < 3
            return output

        def _update_behavior_specs(self, output: Any) -> None:
            for agents in output.rl_output.agentInfos.values() if self.is_old else ():
                for obs in (each for agent in agents.value for each in agent.observations):
                    if len(obs.shape) == 3:
                        if not obs.compression_type:
                            pixels = np.reshape(obs.float_data.data, obs.shape)
                            obs.float_data.data[:] = np.moveaxis(pixels, -1, 0).ravel().tolist()
                        obs.shape[:] = [obs.shape[2], *obs.shape[:2]]
            super()._update_behavior_specs(output)

    return Client


class MLAgentsClient:
    """The client for `mlagents_envs`.

    As in `UnityAgentsClient`, `reset` and `step` return a tuple (id, observations, mask, reward,
    end) for each agent. `end` is `None`, "ended" or "cut short". `mask` has an array for each
    action branch that is true where the action is legal, or is `None`.

    Attributes:
        unity: The library's `UnityEnvironment`.
        name: The name of the controlled behavior.
        continuous: The number of continuous actions.
        branches: The size of each discrete action branch.
        waiting: The ids of the agents that need an action in the next `step`.
    """

    def __init__(self, options: dict[str, Any]):
        from mlagents_envs.side_channel import engine_configuration_channel as engine

        channel = engine.EngineConfigurationChannel()
        channel.set_configuration_parameters(time_scale=options["time_scale"])
        self.unity = client_for_any_build()(
            base_port=options["port"],
            seed=options["seed"],
            timeout_wait=10**6,  # The parent process enforces the timeout.
            side_channels=[channel],
        )
        self._channels_last = self.unity.is_old or options["channels"] == "last"
        self.unity.reset()
        while not self.unity.behavior_specs:
            self.unity.step()
        self.name = choose_behavior(sorted(self.unity.behavior_specs), options["behavior"])
        self._actions = self.unity.behavior_specs[self.name].action_spec
        self.continuous = self._actions.continuous_size
        self.branches = [int(size) for size in self._actions.discrete_branches]

    def reset(self) -> list[Any]:
        self.unity.reset()
        return self._report()

    def step(self, actions: np.ndarray) -> list[Any]:
        from mlagents_envs import base_env

        kind = "continuous" if self.continuous else "discrete"
        self.unity.set_actions(self.name, base_env.ActionTuple(**{kind: actions}))
        self.unity.step()
        return self._report()

    def _report(self) -> list[Any]:
        deciding, ending = self.unity.get_steps(self.name)
        self.waiting = deciding.agent_id.tolist()
        ends = [
            (ending[n], None, "cut short" if ending[n].interrupted else "ended") for n in ending
        ]
        decisions = [(deciding[n], deciding[n].action_mask, None) for n in deciding]
        agents = []
        for step, mask, end in ends + decisions:
            obs = step.obs
            if self._channels_last:
                obs = [np.moveaxis(x, 0, -1) if x.ndim == 3 else x for x in obs]
            legal, reward = mask and [~m for m in mask], step.reward + step.group_reward
            agents.append((int(step.agent_id), obs, legal, reward, end))
        return agents


class UnityAgentsClient:
    """The client for `unityagents` 0.4, where every agent acts at every step, even once ended."""

    def __init__(self, options: dict[str, Any]):
        setattr(np, "float_", np.float64)  # noqa: B010  (NumPy 2 dropped it)
        import unityagents

        self.unity = unityagents.UnityEnvironment(base_port=options["port"], seed=options["seed"])
        self._train_mode = not options["watch"]
        self.name = choose_behavior(self.unity.external_brain_names, options["behavior"])
        brain = self.unity.brains[self.name]
        size = brain.vector_action_space_size
        is_real = brain.vector_action_space_type == "continuous"
        self.continuous: int = size if is_real else 0
        self.branches = [] if is_real else [size]
        self._latest: dict[int, list[np.ndarray]] = {}

    def reset(self) -> list[Any]:
        return self._report(self.unity.reset(train_mode=self._train_mode), is_first=True)

    def step(self, actions: np.ndarray) -> list[Any]:
        return self._report(self.unity.step({self.name: actions.ravel()}), is_first=False)

    def _report(self, brains: dict[str, Any], is_first: bool) -> list[Any]:
        self.waiting = brains[self.name].agents if self.name in brains else []
        agents = []
        for i, agent in enumerate(self.waiting):
            info, end = brains[self.name], None
            if not is_first and (info.local_done[i] or self.unity.global_done):
                end = "ended" if info.local_done[i] and not info.max_reached[i] else "cut short"
            obs = [each[i] for each in (info.vector_observations, *info.visual_observations)]
            if end == "cut short":
                # These builds reset a truncated agent first, and so send its next episode's start.
                # The previous observation is the best stand-in for a learner to bootstrap from.
                obs = self._latest.get(agent, obs)
            self._latest[agent] = obs
            agents.append((agent, [each for each in obs if each.size], None, info.rewards[i], end))
        return agents


class SynchronousEpisodes:
    """Turns Unity's asynchronous agents into synchronous episodes.

    Each agent that is present at a reset becomes one body, and plays one episode of its own.
    """

    def __init__(self, client: MLAgentsClient | UnityAgentsClient):
        self._client = client

    def reset(self) -> dict[str, Any]:
        self._actions: dict[int, np.ndarray] = {}
        agents = self._client.reset()
        while not self._client.waiting:
            agents = self._advance()
        self._latest = {agent[0]: agent for agent in agents if agent[4] is None}
        return self._result(dict.fromkeys(self._latest, 0.0))

    def step(self, actions: np.ndarray) -> dict[str, Any]:
        """Steps until each living body has used its action, and needs another or has ended."""
        self._actions = dict(zip(self._latest, actions))
        rewards = dict.fromkeys(self._latest, 0.0)
        pending = {number for number, agent in self._latest.items() if agent[4] is None}
        served: set[int] = set()
        while pending:
            served.update(self._client.waiting)
            for agent in self._advance():
                if agent[0] in self._latest and self._latest[agent[0]][4] is None:
                    self._latest[agent[0]] = agent
                    rewards[agent[0]] += float(agent[3])
                    if agent[0] in served or agent[4]:
                        pending.discard(agent[0])
        return self._result(rewards)

    def _advance(self) -> list[Any]:
        """Steps the player once. Agents that are not bodies get actions of 0."""
        client = self._client
        idle = np.zeros(client.continuous or len(client.branches))
        actions = [self._actions.get(number, idle) for number in client.waiting]
        dtype = np.float32 if client.continuous else np.int32
        return client.step(np.array(actions, dtype).reshape(len(actions), len(idle)))

    def _result(self, rewards: dict[int, float]) -> dict[str, Any]:
        _, obs, masks, _, ends = zip(*self._latest.values())
        all_legal = [np.ones(size, bool) for size in self._client.branches]
        return {
            "observations": [np.array(part, np.float32) for part in zip(*obs)],
            "masks": [np.array(part) for part in zip(*(mask or all_legal for mask in masks))],
            "rewards": list(rewards.values()),
            "ends": ends,
        }


class Worker:
    """Serves the parent's requests, and watches the player and the parent for their exit."""

    def __init__(self, replies: IO[bytes]):
        self._replies, self._lock, self._is_closing = replies, threading.Lock(), False

    def reply(self, message: Any) -> None:
        with self._lock:
            self._replies.write(encode(message))
            self._replies.flush()

    def terminate(self, error: str | None = None) -> NoReturn:
        """Sends `error` to the parent, if given, and kills the whole process group."""
        try:
            if error:
                self.reply({"error": error})
        finally:
            os.killpg(0, signal.SIGKILL)
            os._exit(1)

    def launch(self, command: list[str]) -> None:
        try:
            self._player = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        except OSError as error:
            self.terminate(f"the player cannot be run ({error.strerror})")
        threading.Thread(target=self._watch_player, daemon=True).start()

    def watch_parent(self, parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        self.terminate()

    def _watch_player(self) -> None:
        status = self._player.wait()
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        self.terminate(None if self._is_closing else f"the player {how}")

    def run(self) -> None:
        """Connects with the first line's options, then serves actions, or `null` for a reset."""
        options = decode(sys.stdin.buffer.readline())
        serve_on_loopback(lambda: self.launch(options["command"]))
        client = (UnityAgentsClient if options["api"] == "unityagents" else MLAgentsClient)(options)
        episodes = SynchronousEpisodes(client)
        self.reply({name: getattr(client, name) for name in ("name", "continuous", "branches")})
        for request in map(decode, sys.stdin.buffer):
            self.reply(episodes.reset() if request is None else episodes.step(request))
        self._is_closing = True
        client.unity.close()
        self._player.wait()


def main() -> None:
    worker = Worker(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # Whatever the libraries and the player print goes to the log.
    threading.Thread(target=worker.watch_parent, args=(os.getppid(),), daemon=True).start()
    try:
        worker.run()
    except BaseException as error:  # `unityagents` raises KeyboardInterrupt if the player quits.
        worker.terminate(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
    worker.terminate()


if __name__ == "__main__":
    main()
