"""Finds out what the user's functions refer to, without calling them."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
import re
import types
from typing import Any, Iterator

_MOST_FUNCTIONS = 200
_LASTING_STORES = ("STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL", "STORE_SUBSCR")


def names_used(function: Any, owner: type | None = None) -> set[str]:
    """Return the attributes, variables and keywords that a function or class uses, with its helpers."""
    codes = _codes(function, owner)
    loads = (one.argval for one in _instructions(codes) if "LOAD" in one.opname or one.opname == "STORE_ATTR")
    keywords = (value for code in codes for value in code.co_consts if isinstance(value, tuple))
    names = (
        name for value in (*loads, *keywords) for name in (value if isinstance(value, tuple) else [value])
    )
    return {name for name in names if isinstance(name, str)}


def keeps_state(function: Any) -> bool:
    """Return whether one call may change what the next one returns, as a counter does."""
    stores = any(one.opname in _LASTING_STORES for one in _instructions(_codes(function, None)))
    return stores or not names_used(function).isdisjoint(("next", "pop", "popleft", "rotate", "append"))


def values_used(function: Any) -> list[Any]:
    """Return the globals, closure variables and bound arguments of a function or class, with its helpers."""
    bound = [*function.args, *function.keywords.values()] if isinstance(function, functools.partial) else []
    return [*bound, *(value for one in _with_helpers(function, None) for value in _referred_to(one, None))]


def text_of(value: Any) -> str:
    """Return the value's `repr` without addresses, so that it is the same in every process."""
    return re.sub(r" at 0x\w+", "", repr(value))


def _codes(function: Any, owner: type | None) -> list[types.CodeType]:
    return [code for one in _with_helpers(function, owner) for code in _with_nested(one.__code__)]


def _instructions(codes: list[types.CodeType]) -> Iterator[dis.Instruction]:
    return (one for code in codes for one in dis.get_instructions(code))


def _with_helpers(start: Any, owner: type | None) -> list[types.FunctionType]:
    """Return the function and those of its own module that it uses, directly or not."""
    start = getattr(start, "func", getattr(start, "__func__", start))
    start = start if isinstance(start, (type, types.FunctionType)) else type(start)  # a callable object
    found: list[types.FunctionType] = []
    waiting, seen, module = [start], set(), getattr(start, "__module__", None)
    while waiting and len(found) < _MOST_FUNCTIONS:
        value = waiting.pop()
        if (
            id(value) in seen
            or not isinstance(value, (type, types.FunctionType))
            or value.__module__ != module
        ):
            continue
        seen.add(id(value))
        if isinstance(value, type):
            waiting += vars(value).values()
        else:
            found.append(value)
            waiting += _referred_to(value, owner)
    return found


def _referred_to(function: types.FunctionType, owner: type | None) -> Iterator[Any]:
    for name in {name for code in _with_nested(function.__code__) for name in code.co_names}:
        yield function.__globals__.get(name, inspect.getattr_static(owner, name, None))
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # an empty cell
            yield cell.cell_contents


def _with_nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _with_nested(constant)
