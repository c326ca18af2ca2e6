"""Runs a command: parses its flags, prints its result, and reports a mistake in one line."""

import contextlib
import inspect
import io
import json
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from absl import app, logging
from absl import flags as absl_flags

from mrl.base import errors
from mrl.experiments import flags
from mrl.process import interrupts, plugins, workers


def printable(text: str) -> str:
    """Escapes the unprintable characters of a text, so that it cannot control the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(text: str) -> None:
    """Prints a line while a command is running: to stdout, or to stderr under `--json`."""
    print(text, file=sys.stderr if flags.FLAGS.json else sys.__stdout__, flush=True)


class Result(NamedTuple):
    """The output of a command.

    Attributes:
        text: The text to print.
        data: The values to print instead under `--json`.
        status: The exit status of the process.
    """

    text: str
    data: dict[str, Any]
    status: int = 0


class Command:
    """An absl binary, made of a main function and the flags that it reads."""

    def __init__(self, name: str, main: Callable[[], Result], flag_names: str):
        """Defines the command's flags.

        Args:
            name: The command's name, as in `mrl NAME`.
            main: Does the command's work. Its docstring is the text that `--help` prints.
            flag_names: The names of the command's flags, separated by whitespace. Every command
                also has `--plugin` and `--json`.
        """
        self._name = name
        self._main = main
        self._flag_names = [*flag_names.split(), "plugin", "json"]
        flags.define(self._flag_names)

    @interrupts.quiet_on_closed_pipe()
    def run(self, arguments: Sequence[str] | None = None) -> None:
        """Runs the command and exits the process, or prints the help and returns.

        Args:
            arguments: The command-line arguments after the command's name. Defaults to
                `sys.argv[1:]`.
        """
        argv = [f"mrl {self._name}", *(sys.argv[1:] if arguments is None else arguments)]
        if {"-h", "--help", "--helpshort"} & set(argv):
            print(f"usage: {argv[0]} [--flag=value ...]\n\n{inspect.getdoc(self._main)}\n")
            print("\n".join(map(flags.usage, self._flag_names)))
            return
        app.run(self._execute, argv, flags_parser=self._parse)

    def _fail(self, message: object, status: int) -> NoReturn:
        print(f"mrl {self._name}: {printable(' '.join(str(message).split()))}", file=sys.stderr)
        sys.exit(status)

    def _parse(self, argv: list[str]) -> list[str]:
        try:
            positional = flags.FLAGS([argv[0], *flags.expand_flag_files(argv[1:])])
            flags.expand_paths(self._flag_names)
        except absl_flags.UnrecognizedFlagError as error:
            choices = [f"--{name}" for name in self._flag_names]
            self._fail(errors.unknown("flag", f"--{error.flagname}", choices), 2)
        except (absl_flags.Error, errors.Error, OSError, ValueError) as error:
            self._fail(error, 2)
        if len(positional) > 1:
            self._fail(f"unexpected argument {positional[1]!r}; flags look like --name=value", 2)
        if not flags.FLAGS["verbosity"].present:
            logging.set_verbosity(logging.WARNING)
        return positional

    def _execute(self, _: list[str]) -> int:
        """Runs the command and prints its result. Returns the exit status."""
        workers.use_one_thread()
        interrupts.enforce(f"mrl {self._name}: interrupted")
        warnings.formatwarning = lambda message, *_, **__: f"warning: {printable(str(message))}\n"
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # For terminals without Unicode.
        try:
            result = self._result()
        except errors.Error as error:
            self._fail(error, 2 if isinstance(error, errors.UsageError) else 1)
        except BrokenPipeError:
            raise
        except (OSError, MemoryError) as error:
            self._fail(error, 1)
        except KeyboardInterrupt as error:
            self._fail(str(error) or "interrupted", 130)
        print(json.dumps(result.data) if flags.FLAGS.json else result.text)
        return result.status

    def _result(self) -> Result:
        """Loads the plugins and calls `main`. A plugin's exception becomes an `errors.Error`."""
        try:
            with contextlib.redirect_stdout(sys.stderr):  # Keep stdout for the result alone.
                for plugin in flags.FLAGS.plugin:
                    plugins.load(plugin)
                return self._main()
        except (Exception, SystemExit) as error:
            if interrupts.was_received():  # An import or a kernel turned Ctrl-C into this error.
                raise KeyboardInterrupt from None
            is_expected = isinstance(error, errors.Error | OSError | MemoryError)
            if isinstance(error, SystemExit) or (
                not is_expected and plugins.raised_in_plugin(error)
            ):
                raise errors.Error(errors.located(error)) from error
            raise
