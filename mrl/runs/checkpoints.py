"""The checkpoint format: a NumPy `.npz` of plain arrays, and a JSON index of their structure."""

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
_CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError, OSError),
    *(SyntaxError, tokenize.TokenError),  # From an array's header.
)


class DamagedError(errors.UsageError):
    """Raised for a corrupt checkpoint. One of a newer format raises `NewerVersionError` instead."""


def write(
    path: files.PathLike, state: dict[str, Any], previous: files.PathLike | None = None
) -> None:
    """Writes a checkpoint atomically.

    Args:
        path: The file to write.
        state: Nested dicts and lists of arrays and JSON values.
        previous: Where to keep the file that was at `path`. By default it is not kept.
    """
    arrays: dict[int, tuple[str, np.ndarray]] = {}  # By identity, so that each is written once.

    def encode_array(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")
        name, _ = arrays.setdefault(id(value), (f"{len(arrays)}.npy", value))
        return {_ARRAY: name}

    index = json.dumps({"format_version": migrations.FORMAT, "state": state}, default=encode_array)
    with (
        files.atomic(path, previous) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_INDEX, index)
        for name, array in arrays.values():
            with archive.open(name, "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def read(path: files.PathLike) -> dict[str, Any]:
    """Returns the state that `write` saved, migrated to the current format.

    Nothing is unpickled, and every entry's checksum is verified.
    """
    try:
        with zipfile.ZipFile(path) as archive:

            def decode_array(entry: dict[str, Any]) -> Any:
                if _ARRAY not in entry:
                    return entry
                with archive.open(entry[_ARRAY]) as file:
                    array = np.lib.format.read_array(file, allow_pickle=False)
                    file.read()  # The checksum is verified at the end.
                return array

            index = archive.read(_INDEX)
            files.check_version(path, json.loads(index), migrations.FORMAT)
            content = json.loads(index, object_hook=decode_array)
            return migrations.checkpoint(content["state"], content["format_version"], path)
    except errors.UsageError:
        raise
    except _CORRUPTION_ERRORS as error:
        raise DamagedError(f"checkpoint {path} is damaged ({errors.summary(error)})") from None


def without_training(state: Any) -> Any:
    """Returns an agent's state without its `training` entries, which only resuming needs."""
    if not isinstance(state, dict):
        return state
    return {key: without_training(value) for key, value in state.items() if key != "training"}
