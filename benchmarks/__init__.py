"""The scripts behind the measured figures. Run `python -m benchmarks.NAME` on an idle machine."""
