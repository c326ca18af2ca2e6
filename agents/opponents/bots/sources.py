"""Reads the source of a bot's main file, and replaces its module-level constants."""

import ast
import importlib.util
import itertools
import json
import warnings
from collections.abc import Mapping
from typing import Any

from mrl.base import errors


def read(raw: bytes, path: str, is_our_python: bool = True) -> str:
    """Decodes a file's source, and checks its syntax if mrl's own interpreter will run it."""
    try:
        encoding = json.detect_encoding(raw)
        source = importlib.util.decode_source(raw) if encoding == "utf-8" else raw.decode(encoding)
        if is_our_python:
            compile(source, path, "exec")
    except UnicodeError as error:
        raise errors.UsageError(f"{path} is not Unicode text ({error}); save it as UTF-8") from None
    except (SyntaxError, ValueError, RecursionError) as error:
        raise errors.UsageError(f"{path} has a syntax error: {error}") from None
    if encoding != "utf-8" or raw.decode(errors="ignore").encode() != raw:
        warnings.warn(
            f"Kaggle would not load {path}: it reads only UTF-8 without a BOM", stacklevel=1
        )
    return source


def constants(source: str) -> dict[str, ast.expr]:
    """Returns the expression that is first assigned to each name at the top level of a module."""
    found: dict[str, ast.expr] = {}
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise errors.UsageError(f"constants cannot be set in a file with {error}") from None
    for node in statements:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                pairs: Any = [(target, node.value)]
                if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                    pairs = zip(target.elts, node.value.elts)
                for name, value in pairs:
                    if isinstance(name, ast.Name):
                        found.setdefault(name.id, value)
    return found


def with_constants(source: str, values: Mapping[str, Any]) -> str:
    """Returns `source` with the first assignment of each name in `values` given the new value.

    Values that the module derives from these constants therefore change too. Every line keeps its
    number, so tracebacks still match the file.
    """
    if not values:
        return source
    nodes, text, places = constants(source), source.encode(), {}
    starts = [0, *itertools.accumulate(map(len, text.splitlines(keepends=True)))]
    for name, value in values.items():
        node: Any = nodes[name]
        start = starts[node.lineno - 1] + node.col_offset
        end = starts[node.end_lineno - 1] + node.end_col_offset
        breaks = node.end_lineno - node.lineno
        places[start] = end, f"({value!r}{chr(10) * breaks})" if breaks else repr(value)
    for start, (end, literal) in sorted(places.items(), reverse=True):
        text = text[:start] + literal.encode() + text[end:]
    return text.decode()
