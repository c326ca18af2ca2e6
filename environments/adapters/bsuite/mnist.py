"""Loads the MNIST training set for bsuite's mnist experiments."""

import gzip
import http.client
import pathlib
import urllib.request
import zlib

import numpy as np

from mrl.base import errors
from mrl.runs import files

SOURCE = "https://storage.googleapis.com/cvdf-datasets/mnist/"  # bsuite downloads from here too.
NAMES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
_MAX_BYTES = 1 << 27
_TIMEOUT_SECONDS = 20

#: Images [N, 28, 28] and labels [N].
Digits = tuple[np.ndarray, np.ndarray]


class MissingError(errors.UsageError):
    """Raised when the MNIST files are absent and cannot be downloaded."""


def _read_idx(path: pathlib.Path, dimensions: int, dtype: type) -> np.ndarray:
    """Reads an IDX file, gzipped or not, into a read-only array that environment copies share."""
    try:
        with path.open("rb") as file:
            is_gzipped = file.peek(2)[:2] == b"\x1f\x8b"
            raw = (gzip.GzipFile(fileobj=file) if is_gzipped else file).read(_MAX_BYTES)
        magic, *shape = np.frombuffer(raw, ">u4", 1 + dimensions).tolist()
        if magic != 0x800 + dimensions:
            raise ValueError("it has no IDX header")
        return np.frombuffer(raw, dtype, offset=4 + 4 * dimensions).reshape(shape)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise errors.UsageError(f"{path} is not one of MNIST's files ({error})") from None


def _download(path: pathlib.Path) -> None:
    try:
        with urllib.request.urlopen(SOURCE + path.name, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(_MAX_BYTES)
        gzip.decompress(content)  # Rejects a captive portal's page or a truncated download.
    except (OSError, EOFError, zlib.error, http.client.HTTPException) as error:
        cause = errors.summary(error)
        raise MissingError(f"MNIST cannot be downloaded ({cause}); give mnist_dir") from None
    with files.atomic(path) as file:
        file.write(content)


def load(folder: files.PathLike | None) -> Digits:
    """Returns the MNIST training images and labels.

    Args:
        folder: The folder with the IDX files. If `None`, the files are downloaded once into the
            user's data folder.

    Raises:
        MissingError: If `folder` lacks a file, or the download fails.
    """
    data_dir, paths = pathlib.Path(folder or files.data_folder("mnist")), []
    for name in NAMES:
        spellings = f"{name}.gz", name, name.replace("-idx", ".idx")
        candidates = [data_dir / each for each in spellings]
        path = next(filter(pathlib.Path.is_file, candidates), candidates[0])
        if not path.exists() and folder:
            raise MissingError(f"{folder} has no {path.name}")
        if not path.exists():
            _download(path)
        paths.append(path)
    # bsuite reads the pixels as signed bytes. Scores are comparable only if mrl does the same.
    images, labels = _read_idx(paths[0], 3, np.int8), _read_idx(paths[1], 1, np.uint8)
    if len(images) != len(labels) or len(labels) == 0:
        raise errors.UsageError(f"{data_dir} has {len(images)} images and {len(labels)} labels")
    return images, labels
