"""Outside libraries as environments. Each is imported by its adapter and nowhere else."""
