"""Finds the modules that a bot's code imports and the paths that it names, without running it."""

import ast
import collections
import contextlib
import dataclasses
import glob
import posixpath
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping

from mrl.agents.opponents.bots import runner

_UNKNOWN = "\0"  # Stands for a part of a path that only running the code would tell.
_MAX_PATH = 200
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[-+ #0-9.]*[sdifgr]")
_WRITE_MODE = re.compile(r"[bt+]*[wax][bt+]*")
# Functions and methods of the standard library, NumPy, pandas and torch, by what they do to a path.
_JOINS = {"join", "joinpath", "Path", "PurePath", "glob", "iglob"}
_JOINS |= {"str", "fspath", "abspath", "realpath", "normpath", "resolve", "absolute", "as_posix"}
_LISTS = {"listdir", "scandir", "iterdir"}
_WRITES = re.compile(r"write_(text|bytes)|\w*FileHandler|basicConfig|save(z\w*|txt)?|to_csv|touch")
_READS = re.compile(r"_*(load|read)\w*|fromfile|genfromtxt|memmap")
_MODULES = {"os", "glob", "pathlib", "io", "codecs", "gzip", "bz2", "lzma", "tarfile"}
_SETS_VARIABLES = {"environ", "environb", "putenv", "unsetenv", "load_dotenv"}


@dataclasses.dataclass
class Paths:
    """The paths that a bot's code names, relative to the bot's folder.

    Attributes:
        exact: The paths that the code spells out in full.
        patterns: Glob patterns for the paths with a computed part, as in `f"weights_{n}.csv"`.
        read: Glob patterns for the paths that are passed to a function which reads files.
        written: Glob patterns for the paths that are passed to a function which writes files.
    """

    exact: set[str] = dataclasses.field(default_factory=set)
    patterns: set[str] = dataclasses.field(default_factory=set)
    read: set[str] = dataclasses.field(default_factory=set)
    written: set[str] = dataclasses.field(default_factory=set)


def parse(content: bytes) -> ast.Module:
    """Returns a module's syntax tree, which is empty if this Python cannot parse it."""
    ignoring = warnings.catch_warnings(action="ignore")
    with ignoring, contextlib.suppress(SyntaxError, ValueError, RecursionError):
        return ast.parse(content)
    return ast.Module([], [])


def imported(nodes: Iterable[ast.AST], package: str = "") -> Iterator[str]:
    """Yields the dotted names that some statements import. Some may not be modules.

    `package` is the folder of the importing module, against which relative imports are resolved.
    """
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            parts = package.split("/")
            start = parts[: len(parts) + 1 - node.level] if node.level else []
            yield (module := ".".join(filter(None, [*start, node.module])))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def module_paths(module: str) -> Iterator[str]:
    """Yields the files that importing a dotted name may run."""
    parts = module.split(".")
    for stem in ("/".join(parts[: count + 1]) for count in range(len(parts))):
        yield from (f"{stem}.py", f"{stem}/__init__.py")


def words(content: bytes) -> set[str]:
    """Returns the possible file and module names in a module's imports and short strings."""
    nodes = list(ast.walk(parse(content)))
    texts = [x.value for x in nodes if isinstance(x, ast.Constant) and isinstance(x.value, str)]
    names = {x.rpartition("/")[2] for x in texts if len(x) < _MAX_PATH}
    modules = [*imported(nodes, package="_"), *(x for x in names if " " not in x)]
    return names | {part for module in modules for part in module.split(".")}


def libraries(files: Mapping[str, bytes], main: str) -> tuple[list[str], bool]:
    """Returns the libraries that may be imported before a bot is loaded.

    Returns:
        The external modules that loading the bot imports before its code first mentions environment
        variables, and whether there is such a mention. Libraries that are imported after the
        mention are left out, because they must see the variables that the bot sets.
    """
    own = {part.partition(".")[0] for name in files for part in name.split("/")}
    found: dict[str, None] = {}
    seen, waiting = {main}, [(main, node) for node in reversed(parse(files[main]).body)]
    while waiting:
        name, statement = waiting.pop()
        if any(_name_of(node) in _SETS_VARIABLES for node in ast.walk(statement)):
            return list(found), True
        if isinstance(statement, ast.Try):
            waiting += [(name, node) for node in reversed(statement.body)]
        modules = list(imported([statement], posixpath.dirname(name)))
        found |= dict.fromkeys(x for x in modules if x.partition(".")[0] not in own)
        for path in reversed([path for module in modules for path in module_paths(module)]):
            if path in files and path not in seen:
                seen.add(path)
                waiting += [(path, node) for node in reversed(parse(files[path]).body)]
    return list(found), False


def _name_of(node: ast.AST) -> str:
    """Returns the last word of a variable, an attribute or an imported name."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.alias):
        return node.name
    return node.attr if isinstance(node, ast.Attribute) else ""


class PathFinder:
    """Finds the paths that a bot's modules name, by evaluating constant string expressions."""

    def __init__(self) -> None:
        self.paths = Paths()
        self._values: dict[str, ast.expr] = {}
        self._texts: dict[ast.AST, str] = {}

    def scan(self, nodes: list[ast.AST], package: str) -> Paths:
        """Returns the paths that one module names, and adds them to `paths`.

        Args:
            nodes: All nodes of the module's syntax tree.
            package: The module's folder, relative to the bot's folder.
        """
        self._values |= _constants(nodes)
        found = Paths()
        for node in nodes:
            if isinstance(node, ast.Constant | ast.JoinedStr | ast.BinOp | ast.Call):
                for path in self._relative(node, package):
                    if _UNKNOWN in path or "*" in path:
                        found.patterns.add(_pattern(path))
                    else:
                        found.exact.add(path)
            if isinstance(node, ast.Call) and (uses := self._uses(node, found)) is not None:
                given = [*_receiver(node), *node.args[:2], *(x.value for x in node.keywords)]
                given = [x for x in given if x not in _modes(node)]
                uses.update(_pattern(path) for x in given for path in self._relative(x, package))
        for name, paths in vars(found).items():
            getattr(self.paths, name).update(paths)
        return found

    def _uses(self, call: ast.Call, found: Paths) -> set[str] | None:
        """Returns `found.read` or `found.written` if a call reads or writes files, else `None`."""
        name = _name_of(call.func)
        if name == "open":
            writes = any(_WRITE_MODE.fullmatch(self._text(mode)) for mode in _modes(call))
            return found.written if writes else found.read
        if _WRITES.fullmatch(name):
            return found.written
        return found.read if _READS.fullmatch(name) else None

    def _relative(self, node: ast.AST, package: str) -> Iterator[str]:
        """Yields the paths that an expression may mean, relative to the bot or to the module."""
        if self._text(node) == _UNKNOWN:
            return
        text = self._text(node).rpartition(f"{runner.SERVERS_FOLDER}/agent/")[2]
        text = re.sub(f"^({_UNKNOWN}+/)+", "", text)  # A computed start is taken for the folder.
        starts = {text, text.lstrip(_UNKNOWN)} if "/" in text else {text}
        for path in map(posixpath.normpath, starts):
            is_vague = (_UNKNOWN in path or "*" in path) and not re.search(r"\w[./]|[./]\w", path)
            if not (is_vague or path == "." or path.startswith(("/", ".."))):
                yield from {path, posixpath.join(package, path)}

    def _text(self, node: ast.AST) -> str:
        """Returns an expression's string value, with `_UNKNOWN` for each part that is not known."""
        if node not in self._texts:
            self._texts[node] = _UNKNOWN  # A variable may be defined in terms of itself.
            with contextlib.suppress(RecursionError):
                text = self._evaluate(node)
                self._texts[node] = text if len(text) < _MAX_PATH else _UNKNOWN
        return self._texts[node]

    def _evaluate(self, node: ast.AST) -> str:
        match node:
            case ast.Constant(str(text)) if _UNKNOWN not in text:
                return text
            case ast.Name() | ast.Attribute() if _name_of(node) in self._values:
                return self._text(self._values[_name_of(node)])
            case ast.FormattedValue(value):
                return self._text(value)
            case ast.JoinedStr(parts):
                return "".join(map(self._text, parts))
            case ast.BinOp(left, ast.Add(), right):
                return self._text(left) + self._text(right)
            case ast.BinOp(left, ast.Div(), right):
                return posixpath.join(self._text(left), self._text(right))
            case ast.BinOp(left, ast.Mod()) | ast.Call(ast.Attribute(left, "format")):
                return _PLACEHOLDER.sub(_UNKNOWN, self._text(left))
            case ast.Call(function, arguments):
                name = _name_of(function)
                if name in _JOINS | _LISTS and (given := [*_receiver(node), *arguments]):
                    return posixpath.join(*map(self._text, given), *[_UNKNOWN] * (name in _LISTS))
        return _UNKNOWN


def _constants(nodes: list[ast.AST]) -> dict[str, ast.expr]:
    """Returns the expression assigned to each variable, or a `None` constant if it can vary."""
    values: dict[str, ast.expr] = {}
    bindings: collections.Counter[str] = collections.Counter()
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            values |= dict.fromkeys(map(_name_of, targets), node.value)
        elif isinstance(node, ast.arg):
            bindings[node.arg] += 2
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            bindings[_name_of(node)] += 1
    return values | {name: ast.Constant(None) for name, count in bindings.items() if count > 1}


def _receiver(call: ast.Call) -> list[ast.expr]:
    """Returns the object whose method is called, if there is one and it is not a module."""
    if not isinstance(call.func, ast.Attribute):
        return []
    owner = call.func.value
    top = owner.value if isinstance(owner, ast.Attribute) else owner
    return [] if _name_of(top) in _MODULES else [owner]


def _modes(call: ast.Call) -> list[ast.expr]:
    """Returns the argument that gives the mode, in a call of `open` or of a path's `open`."""
    if _name_of(call.func) != "open":
        return []
    by_place = call.args[:1] if _receiver(call) else call.args[1:2]
    return [*by_place, *(each.value for each in call.keywords if each.arg == "mode")]


def _pattern(path: str) -> str:
    """Returns a glob pattern for a path, with `*` in place of each unknown part."""
    return "*".join(map(glob.escape, re.split(f"[{_UNKNOWN}*]+", path)))
