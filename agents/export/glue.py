"""The C source that lets Python call Numba's machine code where there is no Numba.

The source needs no headers of Python or NumPy. It uses only Python's stable ABI, and the first
fields of NumPy's objects.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mrl.kernels import numba_internals

_DECLARATIONS = """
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

int can_run(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")
        && __builtin_cpu_supports("bmi2");
}
"""
RUNTIME = _DECLARATIONS + numba_internals.C_ALLOCATOR


def _number(dtype: Any) -> tuple[str, str, str]:
    """Returns a number's C type, the function that reads it, and its code in `Py_BuildValue`."""
    kind = dtype.kind if isinstance(dtype, np.dtype) else None
    if kind == "b":
        return "uint8_t", "PyObject_IsTrue", "i"
    if kind in ("i", "u"):
        return f"{dtype}_t", "PyLong_AsUnsignedLongLongMask", "L" if kind == "i" else "K"
    if kind == "f":
        return "float" if dtype == np.float32 else "double", "PyFloat_AsDouble", "d"
    raise NotImplementedError(f"a kernel takes or returns {dtype!r}")


def _c_arguments(kind: Any, value: str) -> Iterator[tuple[str, str]]:
    """Yields the (C type, expression) pairs as which a kernel takes the Python object `value`."""
    if isinstance(kind, tuple):
        for index, each in enumerate(kind):
            yield from _c_arguments(each, f"PyTuple_GetItem({value}, {index})")
    elif isinstance(kind, np.ndarray):
        array = f"((Array *){value})"
        shape = [f"{array}->shape[{axis}]" for axis in range(kind.ndim)]
        strides = [each.replace("shape", "strides") for each in shape]
        yield from numba_internals.c_array(f"{array}->data", kind.itemsize, shape, strides)
    elif getattr(kind, "names", None):
        yield "void *", f"((Record *){value})->data"
    else:
        name, reader, _ = _number(kind)
        yield name, f"{reader}({value})"


def wrapper(name: str, arguments: tuple[Any, ...], result: Any) -> str:
    """Returns the C function `name`, which takes a Python tuple and calls `name_kernel` with it.

    `arguments` and `result` are the kernel's types, as `numba_internals.in_numpy_terms` gives them.
    """
    call = numba_internals.c_call(f"{name}_kernel", list(_c_arguments(arguments, "arguments")))
    is_tuple = isinstance(result, tuple)
    numbers = list(map(_number, result if is_tuple else [] if result is None else [result]))
    fields = "".join(f"{kind} n{index}; " for index, (kind, _, _) in enumerate(numbers))
    codes, casts = "".join(x[2] for x in numbers), {"L": "(int64_t)", "K": "(uint64_t)"}
    values = "".join(f", {casts.get(code, '')}result.n{n}" for n, code in enumerate(codes))
    return f"""
void *{name}(void *arguments) {{
    struct {{ {fields}void *room; }} result;{call}
    if (succeeded)
        return Py_BuildValue("{f"({codes})" if is_tuple else codes}"{values});
    PyErr_SetString(PyExc_RuntimeError, "a kernel raised an error");
    return 0;
}}
"""
