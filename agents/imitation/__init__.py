"""Teaching an agent the moves of episode files, or of a fighter."""
