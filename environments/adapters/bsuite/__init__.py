"""The adapter for bsuite: environments, result files and scores."""
