"""Drops the notice about oneDNN that TensorFlow prints as it is imported.

oneDNN makes convolutions on a CPU about twice as fast. TensorFlow announces it from C++ before it
reads `TF_CPP_MIN_LOG_LEVEL`, so no setting silences that.
"""

import contextlib
import importlib.machinery
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

_NOTICES = b"oneDNN custom operations are on", b"before absl::InitializeLog() is called"


@contextlib.contextmanager
def _filtered_stderr() -> Iterator[None]:
    """Holds back the process's standard error, and then prints every line but the notices."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Without a temporary file, the notice is printed.
            held = stack.enter_context(tempfile.TemporaryFile())
            original = stack.enter_context(open(os.dup(2), "wb"))

            @stack.callback
            def release() -> None:
                os.dup2(original.fileno(), 2)
                held.seek(0)
                original.writelines(x for x in held if not any(text in x for text in _NOTICES))

            os.dup2(held.fileno(), 2)
        yield


class _Finder:
    """An import hook that runs TensorFlow's `__init__` with a filtered standard error."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = name == "tensorflow" and importlib.machinery.PathFinder.find_spec(name, path)
        if not (spec and spec.loader):
            return None
        spec.loader.exec_module = _filtered_stderr()(spec.loader.exec_module)
        return spec


def hide() -> None:
    """Makes a later `import tensorflow` in this process print no notice about oneDNN."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
