"""The objects, and the user's functions, that a function could come to use."""

import gc
import types
from collections.abc import Iterator
from typing import Any

from flowlaw.spec.errors import is_user_function
from flowlaw.spec.python.captures import captured
from flowlaw.spec.python.source import nested_code


def functions_within_reach(root: Any) -> Iterator[types.FunctionType]:
    found = within_reach(root)
    return (x for x in found if isinstance(x, types.FunctionType) and is_user_function(x))


def within_reach(root: Any) -> Iterator[Any]:
    """Follow classes, objects and containers, and of a module the names that the code mentions."""
    seen: dict[int, Any] = {}
    modules: list[types.ModuleType] = []
    names: set[str] = set()
    stack = [root]
    while stack:
        item = stack.pop()
        seen[id(item)] = item
        yield item
        found: list[Any] = []
        if isinstance(item, types.FunctionType):
            found = [item.__closure__, item.__defaults__, item.__kwdefaults__, vars(item)]
            if is_user_function(item):
                found += (value for _, value in captured(item))
                names.update(*(code.co_names for code in nested_code(item.__code__)))
        elif isinstance(item, types.ModuleType):
            modules.append(item)
        elif not isinstance(item, types.FrameType):  # a frame leads to everything
            found = gc.get_referents(item)
        stack += (x for x in found if id(x) not in seen)
        if not stack:
            named = (vars(module).get(name) for module in modules for name in names)
            stack += (x for x in named if id(x) not in seen)
