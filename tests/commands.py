"""Runs mrl's commands in forks of one process that has imported the heavy libraries.

A new interpreter would spend ten seconds on TensorFlow. Each fork starts before any of it has run.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])


def _main(arguments, folder, environment, outputs):
    from mrl.experiments import cli

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), number)
    sys.argv = ["mrl", *arguments]
    cli.main()


def run(arguments, folder):
    """Returns what `subprocess.run` would."""
    arguments = list(map(str, arguments))
    with (
        tempfile.NamedTemporaryFile("r", errors="replace") as out,
        tempfile.NamedTemporaryFile("r", errors="replace") as err,
    ):
        process = _CONTEXT.Process(
            target=_main, args=(arguments, folder, dict(os.environ), (out.name, err.name))
        )
        process.start()
        process.join(500)
        process.kill()
        process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, out.read(), err.read())
