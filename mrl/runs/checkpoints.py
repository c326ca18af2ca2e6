"""The checkpoint format: a NumPy `.npz` of plain arrays, and one JSON entry that nests them."""

import json
import tokenize
import zipfile
import zlib
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.runs import files, migrations

_INDEX = "index.json"
_ARRAY = "__array__"  # In the index, `{"__array__": name}` stands for an entry of the archive.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError, OSError),
    *(SyntaxError, tokenize.TokenError),  # From an array's header.
)


class DamagedError(errors.UsageError):
    """A checkpoint that cannot be read, as opposed to one of a newer version."""


def write(
    path: files.PathLike, state: dict[str, Any], previous: files.PathLike | None = None
) -> None:
    """Saves nested dicts and lists of arrays and JSON values. The old file becomes `previous`."""
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")
        name = f"{len(arrays)}.npy"
        arrays[name] = value
        return {_ARRAY: name}

    index = json.dumps({"format_version": migrations.FORMAT, "state": state}, default=set_aside)
    with (
        files.atomic(path, previous) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_INDEX, index)
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def read(path: files.PathLike) -> dict[str, Any]:
    """Returns what `write` saved, in the present format.

    Nothing is unpickled, and every entry's checksum is verified.
    """
    try:
        with zipfile.ZipFile(path) as archive:

            def fetch(entry: dict[str, Any]) -> Any:
                if _ARRAY not in entry:
                    return entry
                with archive.open(entry[_ARRAY]) as file:
                    array = np.lib.format.read_array(file, allow_pickle=False)
                    file.read()  # The checksum is verified at the end.
                return array

            index = archive.read(_INDEX)
            files.check_version(path, json.loads(index), migrations.FORMAT)
            content = json.loads(index, object_hook=fetch)
            return migrations.checkpoint(content["state"], content["format_version"], path)
    except errors.UsageError:
        raise
    except _DAMAGE as error:
        raise DamagedError(f"checkpoint {path} is damaged ({errors.summary(error)})") from None


def without_training(state: Any) -> Any:
    """Returns an agent's state less what only further training needs."""
    if not isinstance(state, dict):
        return state
    return {key: without_training(value) for key, value in state.items() if key != "training"}
