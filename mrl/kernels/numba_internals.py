"""Every use that mrl makes of Numba's private parts.

A minor release of Numba may change any of them, so `setup.py` admits only the releases that were
tested. Check this file before raising that bound.

Importing this module changes nothing in Numba and reads none of its private names. An exported
submission imports it too, beside whichever Numba the server has, or beside a stand-in.
"""

import contextlib
import itertools
import secrets
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numba
import numpy as np

if TYPE_CHECKING:
    from llvmlite import binding, ir

Kernel = Any  # A Numba dispatcher, as `numba.njit` returns it.
Scope = Callable[[], contextlib.AbstractContextManager[Any]]

# Compiling.


def njit(function: Callable[..., Any], counts_references: bool, **options: Any) -> Kernel:
    """Calls `numba.njit`. A kernel that does not count references cannot create arrays."""
    return numba.njit(function, _nrt=counts_references, **options)


def compile_options(kernel: Kernel) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the options that a kernel is compiled with, and the declared types of its locals."""
    return kernel.targetoptions, kernel.locals


def discard_machine_code(kernel: Kernel) -> None:
    """Makes a kernel compile again, or load from its cache, when it is next called."""
    kernel._reset_overloads()


def unwrap_intrinsic(value: Any) -> Any:
    """Returns the Python function that defines an intrinsic, or any other value as it is."""
    return value._defn if isinstance(value, numba.core.extending._Intrinsic) else value


def wrap_compilation(kernel: Kernel, scope: Scope) -> None:
    """Makes a kernel compile inside `scope()`, and under names that no other process uses.

    Numba names machine code by counters that restart in every process. Kernels that two processes
    cached for different board sizes could get the same name, and a third process would then run
    one in place of the other. So while this kernel and its callees compile, the counter of
    functions starts from a random number. Numba's lock keeps other threads from seeing that.
    """
    compile_plainly, identity = kernel.compile, numba.core.bytecode.FunctionIdentity

    def compile_in_scope(signature: Any) -> Any:
        with scope(), numba.core.compiler_lock.global_compiler_lock:
            counter = identity._unique_ids
            identity._unique_ids = itertools.count(secrets.randbits(48))
            try:
                return compile_plainly(signature)
            finally:
                identity._unique_ids = counter

    kernel.compile = compile_in_scope


@contextlib.contextmanager
def watch_compiler(scope: Scope) -> Iterator[None]:
    """Within this block, everything that Numba compiles is compiled inside `scope()`."""
    entered: list[contextlib.ExitStack] = []

    class Listener(numba.core.event.Listener):
        def on_start(self, _: Any) -> None:
            entered.append(contextlib.ExitStack())
            entered[-1].enter_context(scope())

        def on_end(self, _: Any) -> None:
            if entered:  # Another thread may have begun to compile before the block.
                entered.pop().close()

    try:
        with numba.core.event.install_listener("numba:compiler_lock", Listener()):
            yield
    finally:
        while entered:
            entered.pop().close()


# Caching.


def set_cache(kernel: Kernel, locate: Callable[[], tuple[str, str]]) -> None:
    """Gives a kernel a cache on disk whose failures cost a compilation and nothing else.

    Args:
        kernel: The kernel.
        locate: Returns the cache's folder and the kernel's digest. It is called just before each
            compilation, which is when Numba reads the kernel's globals.
    """
    kernel._cache = _Cache(kernel.py_func, locate)


class _Cache:
    """The part of the interface of Numba's caches that a dispatcher uses."""

    cache_path = None

    def __init__(self, function: Callable[..., Any], locate: Callable[[], tuple[str, str]]):
        self._function, self._locate = function, locate

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        self._files = _cache_files(self._function, *self._locate())
        try:
            compiled = self._files.load_overload(signature, target_context)
        except Exception:  # A damaged pickle can raise anything.
            with contextlib.suppress(OSError):
                self._files.flush()
            return None
        # Two processes that save different signatures at once can pick the same file name.
        return compiled if compiled and compiled.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            self._files.save_overload(signature, compiled)

    def flush(self) -> None:
        """Does nothing: an entry that is found by its digest cannot be stale."""


def _cache_files(function: Callable[..., Any], folder: str, digest: str) -> Any:
    """Returns Numba's own cache, keyed by a digest in place of a source file's path and time."""
    from numba.core import caching

    class Locator(caching._CacheLocator):
        _py_file = function.__code__.co_filename  # Numba's warnings name this file.

        @classmethod
        def from_function(cls, *_: Any) -> "Locator":
            return cls()

        def get_cache_path(self) -> str:
            return folder

        def get_source_stamp(self) -> str:
            return digest

        def get_disambiguator(self) -> str:
            return digest[:24]

    class Implementation(caching.CompileResultCacheImpl):
        _locator_classes = (Locator,)

    class Files(caching.FunctionCache):
        _impl_class = Implementation

    return Files(function)


# Writing LLVM code in intrinsics.


def llvm_arrays(context: Any, builder: "ir.IRBuilder", signature: Any, values: Any) -> list[Any]:
    """Unpacks an intrinsic's first arguments, arrays, into `data`, `shape` and `strides`."""
    pairs = zip(signature.args, values)
    return [context.make_array(kind)(context, builder, array) for kind, array in pairs]


def llvm_variable(builder: "ir.IRBuilder", initial: "ir.Value") -> "ir.Value":
    """Returns a pointer to a new local variable, which LLVM can keep in a register."""
    return numba.core.cgutils.alloca_once_value(builder, initial)


def llvm_loop(builder: "ir.IRBuilder", count: "ir.Value") -> Any:
    """Returns a context manager whose code runs `count` times. Its value has the loop's `index`."""
    return numba.core.cgutils.for_range(builder, count)


def llvm_pointer(builder: "ir.IRBuilder", base: "ir.Value", offset: Any, kind: "ir.Type") -> Any:
    """Returns a pointer to the value of type `kind` that lies `offset` bytes after `base`."""
    return numba.core.cgutils.pointer_add(builder, base, offset, kind.as_pointer())


# Calling machine code from C, where there is no Numba.

#: The two functions of Numba's runtime that a kernel calls to create and to free an array.
C_ALLOCATOR = """
typedef struct { size_t references; void *unused[2], *data; size_t size; } Block;

void *NRT_MemInfo_alloc_aligned(size_t size, unsigned align) {
    Block *block = malloc(sizeof(Block) + size + align);
    if (block) {
        uintptr_t start = ((uintptr_t)(block + 1) + align - 1) / align * align;
        *block = (Block){1, {0, 0}, (void *)start, size};
    }
    return block;
}

void NRT_MemInfo_call_dtor(Block *block) { free(block); }
"""


def c_array(data: str, itemsize: int, shape: list[str], strides: list[str]) -> list[Any]:
    """Returns the (C type, expression) pairs as which a kernel takes one array."""
    owners = [("void *", "0")] * 2  # Nothing owns the array, so nothing counts references to it.
    sizes = [("int64_t", " * ".join(["1", *shape])), ("int64_t", str(itemsize))]
    return [*owners, *sizes, ("void *", data), *(("int64_t", each) for each in shape + strides)]


def c_call(name: str, arguments: list[tuple[str, str]]) -> str:
    """Returns C statements that call a kernel, which fills `result`, and that set `succeeded`.

    Args:
        name: The symbol of the kernel's machine code.
        arguments: The C type and the expression of each argument.
    """
    return f"""
    int {name}(void *, void **{"".join(f", {kind}" for kind, _ in arguments)});
    void *error;
    int status = {name}(&result, &error{"".join(f", {value}" for _, value in arguments)});
    int succeeded = status == 0 || status == -2;  /* The latter means that it returned None. */"""


@contextlib.contextmanager
def watch_calls(record: Callable[[Kernel, tuple[Any, ...]], None]) -> Iterator[None]:
    """Within this block, each call of a kernel from Python first calls `record`."""
    from unittest import mock

    call_plainly = numba.core.registry.CPUDispatcher.__call__

    def call(kernel: Kernel, *arguments: Any) -> Any:
        record(kernel, arguments)
        return call_plainly(kernel, *arguments)

    with mock.patch.object(numba.core.registry.CPUDispatcher, "__call__", call):
        yield


def type_of(value: Any) -> Any:
    """Returns Numba's type for a value. An array that is not C-contiguous may have any strides."""
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types(list(map(type_of, value)), type(value))
    kind = numba.typeof(value)
    return kind.copy(layout="A") if getattr(kind, "layout", "") == "F" else kind


def in_numpy_terms(kind: Any) -> Any:
    """Describes one of Numba's types without Numba.

    Returns:
        A tuple for a tuple, an empty array of the same dtype and rank for an array, a dtype for a
        number or a record, and `None` for `None`.

    Raises:
        NotImplementedError: The type is none of these.
    """
    types = numba.types
    if isinstance(kind, types.BaseTuple):
        return tuple(map(in_numpy_terms, kind))
    if isinstance(kind, types.Array):
        return np.empty((0,) * kind.ndim, in_numpy_terms(kind.dtype))
    if isinstance(kind, types.Boolean | types.Number | types.Record):
        return numba.np.numpy_support.as_dtype(kind)
    if kind != types.none:
        raise NotImplementedError(f"a kernel takes or returns {kind}")
    return None


def llvm_module(kernel: Kernel, types: tuple[Any, ...]) -> tuple["binding.ModuleRef", str, Any]:
    """Compiles a kernel for arguments of these types.

    Returns:
        A copy of its LLVM module, the name of its function there, and the type of its result.

    Raises:
        NotImplementedError: The code would not run in another process.
    """
    kernel.compile(types)
    compiled = kernel.overloads[types]
    if compiled.library.has_dynamic_globals:
        raise NotImplementedError("a kernel holds an address of this process")
    module = compiled.library._get_module_for_linking().clone()
    return module, compiled.fndesc.mangled_name, compiled.signature.return_type
