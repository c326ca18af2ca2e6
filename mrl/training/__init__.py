"""The trainer, which writes a run's folder and its report."""
