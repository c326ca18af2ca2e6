"""bsuite: its environments, its results files and its scores."""
