"""Runs the `mrl` command as `python -m mrl.experiments`."""

from mrl.experiments import cli

cli.main()
