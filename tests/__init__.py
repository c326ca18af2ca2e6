"""A real package, since a library that installs its own `tests` would otherwise take the name."""
