"""The C that lets Python call Numba's machine code where there is no Numba.

It needs no headers: it uses only Python's stable ABI, and the first fields of NumPy's objects.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from numba import types

RUNTIME = """
#include <stdint.h>
#include <stdlib.h>

void *PyTuple_GetItem(void *, int64_t), *Py_BuildValue(const char *, ...);
uint64_t PyLong_AsUnsignedLongLongMask(void *);
double PyFloat_AsDouble(void *);
int PyObject_IsTrue(void *);
void PyErr_SetString(void *, const char *);
extern void *PyExc_RuntimeError;

typedef struct { void *head[2], *data; int ndim; int64_t *shape, *strides; } Array;
typedef struct { void *head[3], *data; } Record;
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

int can_run(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")
        && __builtin_cpu_supports("bmi2");
}
"""


def _number(kind: Any) -> tuple[str, str, str]:
    """Returns its type in C, the function that reads it, and the code that builds it."""
    if isinstance(kind, types.Boolean):
        return "uint8_t", "PyObject_IsTrue", "i"
    if isinstance(kind, types.Integer):
        return f"{kind}_t", "PyLong_AsUnsignedLongLongMask", "L" if kind.signed else "K"
    if isinstance(kind, types.Float):
        return "float" if kind.bitwidth == 32 else "double", "PyFloat_AsDouble", "d"
    raise NotImplementedError(f"a kernel takes or returns {kind}")


def _parts(kind: Any, value: str) -> Iterator[tuple[str, str]]:
    """Yields the types and values into which Numba takes an argument apart."""
    if isinstance(kind, types.BaseTuple):
        for place, each in enumerate(kind):
            yield from _parts(each, f"PyTuple_GetItem({value}, {place})")
    elif isinstance(kind, types.Record):
        yield "void *", f"((Record *){value})->data"
    elif isinstance(kind, types.Array):
        array, item = f"((Array *){value})", kind.dtype
        shape = [f"{array}->shape[{axis}]" for axis in range(kind.ndim)]
        size = item.size if isinstance(item, types.Record) else getattr(item, "bitwidth", 8) // 8
        yield from [("void *", "0")] * 2  # Nothing owns it, and so nothing counts references.
        yield from [("int64_t", " * ".join(["1", *shape])), ("int64_t", str(size))]
        yield "void *", f"{array}->data"
        yield from (("int64_t", each) for each in shape)
        yield from (("int64_t", each.replace("shape", "strides")) for each in shape)
    else:
        name, reader, _ = _number(kind)
        yield name, f"{reader}({value})"


def wrapper(name: str, arguments: Sequence[Any], result: Any) -> str:
    """Returns the function `name`, which takes a tuple and calls the kernel `name_kernel`."""
    parts = list(_parts(types.Tuple(arguments), "arguments"))
    is_tuple = isinstance(result, types.BaseTuple)
    numbers = list(map(_number, result if is_tuple else [] if result == types.none else [result]))
    fields = "".join(f"{kind} n{place}; " for place, (kind, _, _) in enumerate(numbers))
    codes, wide = "".join(x[2] for x in numbers), {"L": "(int64_t)", "K": "(uint64_t)"}
    built = "".join(f", {wide.get(code, '')}result.n{n}" for n, code in enumerate(codes))
    return f"""
int {name}_kernel(void *, void **{"".join(f", {kind}" for kind, _ in parts)});
void *{name}(void *arguments) {{
    struct {{ {fields}void *room; }} result;
    void *error;
    int status = {name}_kernel(&result, &error{"".join(f", {value}" for _, value in parts)});
    if (status == 0 || status == -2)  /* The latter stands for None. */
        return Py_BuildValue("{f"({codes})" if is_tuple else codes}"{built});
    PyErr_SetString(PyExc_RuntimeError, "a kernel raised an error");
    return 0;
}}
"""
