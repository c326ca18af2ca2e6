"""The digits of the mnist experiments."""

import gzip
import http.client
import pathlib
import urllib.request
import zlib

import numpy as np

from mrl.base import errors
from mrl.runs import files

SOURCE = "https://storage.googleapis.com/cvdf-datasets/mnist/"  # Where bsuite gets them.
NAMES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
_MAX_BYTES = 1 << 27
_SECONDS = 20

#: Images [N, 28, 28] and labels [N].
Digits = tuple[np.ndarray, np.ndarray]


class MissingError(errors.UsageError):
    """The data are not there, and cannot be fetched."""


def _read(path: pathlib.Path, dimensions: int, dtype: type) -> np.ndarray:
    """Reads an IDX file, packed or not. The array is read-only, so copies share it."""
    try:
        with path.open("rb") as file:
            is_packed = file.read(2) == b"\x1f\x8b"
        with gzip.open(path) if is_packed else path.open("rb") as opened:
            raw = opened.read(_MAX_BYTES)
        magic, *shape = np.frombuffer(raw, ">u4", 1 + dimensions).tolist()
        if magic != 0x800 + dimensions:
            raise ValueError("it has no IDX header")
        return np.frombuffer(raw, dtype, offset=4 + 4 * dimensions).reshape(shape)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise errors.UsageError(f"{path} is not one of MNIST's files ({error})") from None


def _download(path: pathlib.Path) -> None:
    try:
        with urllib.request.urlopen(SOURCE + path.name, timeout=_SECONDS) as response:
            content = response.read(_MAX_BYTES)
        gzip.decompress(content)  # A portal's page, or half a file, must not be kept.
    except (OSError, EOFError, zlib.error, http.client.HTTPException) as error:
        cause = errors.summary(error)
        raise MissingError(f"MNIST cannot be downloaded ({cause}); give mnist_dir") from None
    with files.atomic(path) as file:
        file.write(content)


def load(folder: files.PathLike | None) -> Digits:
    """Reads a folder. Without one, it keeps a download in the user's data folder."""
    home, paths = pathlib.Path(folder or files.data_folder("mnist")), []
    for name in NAMES:
        spellings = f"{name}.gz", name, name.replace("-idx", ".idx")
        path = next(
            (home / each for each in spellings if (home / each).is_file()), home / f"{name}.gz"
        )
        if not path.exists() and folder:
            raise MissingError(f"{folder} has no {path.name}")
        if not path.exists():
            _download(path)
        paths.append(path)
    # bsuite takes the pixels as signed bytes, and its scores are of that task.
    images, labels = _read(paths[0], 3, np.int8), _read(paths[1], 1, np.uint8)
    if len(images) != len(labels) or len(labels) == 0:
        raise errors.UsageError(f"{home} has {len(images)} images and {len(labels)} labels")
    return images, labels
