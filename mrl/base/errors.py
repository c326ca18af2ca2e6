"""The errors that mrl raises on purpose. Commands print each as one line."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable


class Error(Exception):
    """The base of every error whose message is meant for the user."""


class UsageError(Error, ValueError):
    """A name, setting or file that cannot be used."""


class RulesError(UsageError):
    """A user's rules raised an exception, or broke their contract."""


class IllegalMoveError(Error, ValueError):
    """A move that the rules do not allow."""


class NumericsError(Error, ValueError):
    """A NaN or an infinity where a number was needed."""


class DriftError(Error, RuntimeError):
    """A simulator no longer mirrors its environment."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> UsageError:
    """Returns the error for a misspelled name, with the nearest valid spelling."""
    choices = sorted(choices)
    nearest = difflib.get_close_matches(str(name), choices, n=1, cutoff=0.6)
    if nearest:
        hint = f"did you mean {nearest[0]!r}?"
    elif choices:
        hint = f"choose from {', '.join(choices[:30])}{', ...' if len(choices) > 30 else ''}"
    else:
        hint = "there are none"
    return UsageError(f"unknown {kind} {name!r}; {hint}")


def summary(error: BaseException) -> str:
    """Returns somebody else's exception as one line."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {lines[-1][:300]}" if lines else type(error).__name__


def located(error: BaseException) -> str:
    """Returns an exception's `summary`, with the last line of the user's code that it passed."""
    frames = [
        (frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not f"{frame.f_globals.get('__name__')}.".startswith(("mrl.", "importlib."))
    ]
    if isinstance(error, SyntaxError) and error.filename:
        return f"{summary(error)}, in {error.filename}, line {error.lineno}"
    libraries = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")
    own = [frame for frame in frames if not frame[0].co_filename.startswith(libraries)] or frames[
        :1
    ]
    places = (f", in {code.co_filename}, line {line} ({code.co_name})" for code, line in own[-1:])
    return summary(error) + "".join(places)
