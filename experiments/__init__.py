"""The `mrl` commands. Each is an absl binary, and `lib` offers them as Python functions."""
