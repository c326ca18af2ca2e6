"""Many copies of an environment that take one batched step together."""
