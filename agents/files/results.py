"""Tells the results that mrl wrote from the files of a bot that lies in the same folder."""

import contextlib
import json
import pathlib
import re

from mrl.agents.files import archives
from mrl.base import errors
from mrl.runs import files

#: What a result folder without a manifest holds, by the name of its file of settings.
_WITHOUT_MANIFEST = {
    "config.json": "train.csv test.csv result.json checkpoints/*.npz tensorboard/events.*",
    "arena.json": "games.csv games/[0-9]*.json games/[0-9]*.html logs/game_*_seat_*.txt",
    "sweep.json": "results.csv figures/*.pdf",
    "study.json": "study.db trials.csv",
    "bsuite_id_-_*.json": "bsuite_id_-_*.csv",
}
#: How an episode, a transcript, an exported submission and a page begin.
_SIGNATURE = re.compile(
    rb'\A\{"name":"[^"]*","title":"[^"]*","schema_version":\d+,"configuration":'
    rb'|\A\{"format_version":\d+,"transcript":'
    rb'|\A"""A Kaggle agent for \S+, exported by mrl '
    rb'|\A\s*<(?s:.*)<meta name="generator" content="mrl">'
)


def listed_in(folder: pathlib.Path) -> set[pathlib.Path]:
    """Returns the files that mrl wrote, if `folder` is the folder of one of its results."""
    manifest = folder / ".mrl" / "manifest.jsonl"
    found: set[pathlib.Path] = set()
    if manifest.is_file():
        for line in manifest.read_bytes().splitlines()[1:]:
            with contextlib.suppress(ValueError, TypeError):  # A kill may have torn the line.
                found.add(folder / json.loads(line))
        return found
    for name, patterns in _WITHOUT_MANIFEST.items():
        if settings := set(filter(_has_format_version, folder.glob(name))):
            found.update(settings, *map(folder.glob, ["report.html", *patterns.split()]))
    return found


def _has_format_version(path: pathlib.Path) -> bool:
    try:
        return bool(files.read_json(path, newest_version=1 << 30))
    except (errors.UsageError, OSError):
        return False


def is_signed(path: pathlib.Path) -> bool:
    """Whether a file says that mrl wrote it, as those do that need no result folder."""
    with path.open("rb") as file:
        return bool(_SIGNATURE.search(file.read(1024))) or archives.is_ours(path)
