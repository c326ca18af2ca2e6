"""One script a figure: run each as `python -m benchmarks.NAME` on an idle machine."""
