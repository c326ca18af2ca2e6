"""Self-play with search, after AlphaZero (Silver et al. 2018)."""
