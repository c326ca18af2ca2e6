"""The adapter for Google Research Football, which runs on the game's C++ engine."""
