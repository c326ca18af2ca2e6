"""mrl uses Numba's private parts in one file, for tested versions, and leaves Numba as it was."""

import ast
import pathlib
import re
import time

import numba
import numpy as np
import pytest
from numba.core import bytecode, event
from packaging import requirements, version

from mrl.inference import dense
from mrl.kernels import cache, njit, numba_internals, vectors
from mrl.learning.mlp_kernel import products
from mrl.process import compiling
from scripts import check_build

ROOT = pathlib.Path(__file__).parents[2]
INTERNALS = "mrl/kernels/numba_internals.py"
# All that other files may take from the module `numba`. Its manual documents each of them.
PUBLIC = re.compile(
    r"numba(\.(__version__|boolean|float32|int64|void|literal_unroll|config\.[A-Z_]+"
    r"|extending\.(intrinsic|is_jitted)))?"
)
# Private members of Numba's objects, which no name of a module gives away.
PRIVATE = re.compile(
    r"_nrt|_defn|_reset_overloads|_unique_ids|_get_module_for_linking|overloads|targetoptions"
    r"|make_array|fndesc|has_dynamic_globals|(load|save)_overload|CPUDispatcher|.*NRT_.*",
    re.DOTALL,
)
IMPORT_EVERYTHING = """
import importlib, os, sys, warnings
import numba
from numba.core import bytecode, caching, event, registry

def state():
    classes = bytecode.FunctionIdentity, caching.CacheImpl, registry.CPUDispatcher
    return (
        [dict(vars(base)) for each in classes for base in each.__mro__],
        {kind: list(listeners) for kind, listeners in event._registered.items() if listeners},
        {name: value for name, value in vars(numba.config).items() if name.isupper()},
        {name: value for name, value in os.environ.items() if name.startswith("NUMBA")},
    )

before = state()
for name in sys.argv[1:]:
    importlib.import_module(name)
    assert state() == before, name
assert next(bytecode.FunctionIdentity._unique_ids) < 1000
"""


def private_uses(source):
    nodes = list(ast.walk(ast.parse(source)))
    inner = {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        paths = []
        if isinstance(node, ast.Import):
            paths = [ast.unparse(alias) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            paths = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and id(node) not in inner:
            paths = [ast.unparse(node)]
        yield from (x for x in paths if re.match(r"numba\b", x) and not PUBLIC.fullmatch(x))
        for word in (getattr(node, field, None) for field in ("attr", "arg", "value")):
            if isinstance(word, str) and PRIVATE.fullmatch(word):
                yield word
        if isinstance(node, ast.Attribute) and ast.unparse(node) == "kernel._cache":
            yield "_cache"


def test_the_bound_admits_the_pinned_version_and_no_later_minor_one():
    (bound,) = re.findall(r'"(numba[<>=].*)"', (ROOT / "setup.py").read_text())
    (pinned,) = re.findall(r"^numba==(.+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    admitted, pinned = requirements.Requirement(bound).specifier, version.Version(pinned)
    assert pinned in admitted
    later = [f"{pinned.major}.{pinned.minor + step}.0" for step in range(1, 100)]
    assert not list(admitted.filter([*later, f"{pinned.major + 1}.0"]))


def test_no_other_file_touches_numba_s_private_parts():
    names = [name for name in check_build.sources(ROOT) if name.endswith(".py")]
    found = {name: list(private_uses((ROOT / name).read_text())) for name in names}
    assert found.pop(INTERNALS)
    assert not {name: uses for name, uses in found.items() if uses}


@pytest.mark.parametrize(
    "source",
    [
        "from numba.core import cgutils",
        "import numba.core.event",
        "import numba as nb",
        "numba.core.dispatcher.Dispatcher",
        "numba.extending._Intrinsic",
        "numba.njit(f, _nrt=False)",
        "kernel._cache = None",
        "context.make_array(kind)",
        "type(x).__name__ == 'CPUDispatcher'",
    ],
)
def test_a_private_use_is_found(source):
    assert list(private_uses(source))


def test_importing_mrl_leaves_numba_as_it_was(python):
    packages = [path.parent.name for path in (ROOT / "mrl").glob("*/__init__.py")]
    modules = "kernels.cache", "inference.dense", "agents.export.library", "experiments.lib"
    modules += "learning.mlp_kernel.products", "examples.othello_compiled"
    done = python("-c", IMPORT_EVERYTHING, *(f"mrl.{name}" for name in (*packages, *modules)))
    assert done.returncode == 0, done.stderr


def numba_state():
    return bytecode.FunctionIdentity._unique_ids, list(event._registered["numba:compiler_lock"])


@pytest.fixture
def uncached(monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: None)


def test_only_mrl_s_kernels_and_their_callees_get_random_names(uncached):
    before, callee, stranger = numba_state(), numba.njit(lambda: 1), numba.njit(lambda: 2)
    kernel = njit(lambda: callee())
    assert (kernel(), stranger()) == (1, 2) and numba_state() == before
    ours, called, theirs = (each.overloads[()].fndesc.uid for each in (kernel, callee, stranger))
    assert theirs < 2**20 < min(ours, called)


def test_a_kernel_that_fails_to_compile_leaves_numba_as_it_was(uncached):
    before = numba_state()
    with pytest.raises(numba.TypingError), compiling.timed_run():
        njit(lambda: time.time())()
    assert numba_state() == before and compiling._depth == 0


def is_timed(kernel):
    before = compiling.seconds()
    kernel()
    return compiling.seconds() > before


def test_mrl_s_kernels_are_always_timed_and_others_only_in_a_timed_run(uncached):
    assert is_timed(njit(lambda: 1))
    with compiling.timed_run():
        with compiling.timed_run():
            assert is_timed(numba.njit(lambda: 2))
        assert is_timed(numba.njit(lambda: 3))
    assert not is_timed(numba.njit(lambda: 4))


def test_a_timed_run_that_began_before_numba_was_imported_times_it(python):
    code = """
from mrl.process import compiling
with compiling.timed_run():
    import numba, mrl.kernels
    numba.njit(lambda: 1)()
assert (before := compiling.seconds()) > 0
numba.njit(lambda: 2)()
assert compiling.seconds() == before
"""
    done = python("-c", code)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("kernel", "helper"),
    [
        (dense._wide_layer, dense._add_products),
        (dense._wide_layer, vectors.plus_product),
        (dense._wide_layer, numba_internals.llvm_loop),
        (products.multiply, products._write_tile),
        (products.multiply, vectors.relu_if),
        (products.gather, numba_internals.llvm_pointer),
    ],
    ids=lambda each: each.__name__,
)
def test_a_digest_changes_with_the_code_of_an_intrinsic(kernel, helper, monkeypatch):
    before, code = cache.digest(kernel), helper.__code__
    with monkeypatch.context() as patch:
        patch.setattr(helper, "__code__", code.replace(co_consts=(*code.co_consts, "edited")))
        assert cache.digest(kernel) != before
    assert cache.digest(kernel) == before


def test_digests_are_the_same_in_another_process(python):
    code = """
from mrl.inference import dense
from mrl.kernels import cache
from mrl.learning.mlp_kernel import products
print(cache.digest((dense._layer, products.multiply, products.adam_vector)))
"""
    ours = cache.digest((dense._layer, products.multiply, products.adam_vector))
    assert python("-c", code).stdout.strip() == ours


def test_numba_s_types_are_described_in_numpy_s_terms():
    records = np.zeros((2, 3), [("a", np.int8), ("b", np.float64)])
    kind = numba_internals.type_of((records, records[0, 0], (True, np.float32(1), 1), None))
    array, record, numbers, nothing = numba_internals.in_numpy_terms(kind)
    assert (array.ndim, array.dtype, record) == (2, records.dtype, records.dtype)
    assert (numbers, nothing) == ((np.bool_, np.float32, np.int64), None)
    with pytest.raises(NotImplementedError, match="unicode"):
        numba_internals.in_numpy_terms(numba_internals.type_of("text"))
