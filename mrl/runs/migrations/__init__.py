"""Brings what earlier releases stored into the present format, as it is loaded.

The rest of mrl knows only that format. Format 1 had no networks that saw categories one-hot. Format
2 had no manifests, and saved weights and the outputs of graphs by position.
 The JSON files of both have the version 1, except
for a tournament's.
"""

from mrl.runs.migrations.checkpoints import checkpoint, weights_by_name
from mrl.runs.migrations.folders import files_of, is_unsealed_page, log_text, update_in_place
from mrl.runs.migrations.graphs import constant_names
from mrl.runs.migrations.observations import text_features
from mrl.runs.migrations.settings import FORMAT, read

__all__ = [
    "FORMAT",
    "checkpoint",
    "constant_names",
    "files_of",
    "is_unsealed_page",
    "log_text",
    "read",
    "text_features",
    "update_in_place",
    "weights_by_name",
]
