"""`python -m mrl.experiments` is `mrl`."""

from mrl.experiments import cli

cli.main()
