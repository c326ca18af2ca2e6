"""The errors that mrl raises on purpose. Commands print each as one line."""

import difflib
import re
import sysconfig
import traceback
from collections.abc import Iterable


class Error(Exception):
    """The base class of every error whose message is meant for the user."""


class UsageError(Error, ValueError):
    """Raised for a name, setting or file that cannot be used."""


class RulesError(UsageError):
    """Raised when a user's rules raise an exception or break their contract."""


class IllegalMoveError(Error, ValueError):
    """Raised for a move that the rules do not allow."""


class NumericsError(Error, ValueError):
    """Raised for a NaN or an infinity where a finite number is needed."""


class DriftError(Error, RuntimeError):
    """Raised when a simulator's timesteps differ from those of the environment that it copies."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> UsageError:
    """Returns the error for an unknown name, suggesting the closest valid name.

    Args:
        kind: What the name should refer to, such as "agent".
        name: The name that was given.
        choices: The valid names.
    """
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
    """Formats an exception as one line: its type and the last line of its message."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {lines[-1][:300]}" if lines else type(error).__name__


def located(error: BaseException) -> str:
    """Returns an exception's `summary` and the innermost line of user code in its traceback."""
    frames = [
        (frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not re.match(r"(mrl|importlib)\.(?!examples\.)", f"{frame.f_globals.get('__name__')}.")
    ]
    if isinstance(error, SyntaxError) and error.filename:
        return f"{summary(error)}, in {error.filename}, line {error.lineno}"
    libraries = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")
    user_frames = [frame for frame in frames if not frame[0].co_filename.startswith(libraries)]
    for code, line in user_frames[-1:] or frames[:1]:
        return f"{summary(error)}, in {code.co_filename}, line {line} ({code.co_name})"
    return summary(error)
