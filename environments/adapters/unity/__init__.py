"""The adapter for Unity builds, through `mlagents_envs` or the older `unityagents`."""
