"""Google Research Football, on its own engine."""
