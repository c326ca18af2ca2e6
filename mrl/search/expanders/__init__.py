"""What plays a search's moves: one expander for each kind of rules."""
