"""Values and functions as source text, with the imports and definitions that they need."""

import ast
import builtins
import collections
import copy
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import keyword
import linecache
import operator
import re
import sys
import types
import unicodedata
from collections.abc import Callable, Collection
from typing import Any

from flowlaw.generators.codegen.literals import SCALARS, builtin_text
from flowlaw.spec.errors import function_name, is_ours, is_user_function
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.python import source
from flowlaw.spec.python.calls import call_text
from flowlaw.spec.python.captures import captured
from flowlaw.spec.python.variables import bound_names, mentioned_names

_REDUCIBLE = (
    *(datetime.timedelta, datetime.timezone, decimal.Decimal, fractions.Fraction),
    *(operator.itemgetter, operator.attrgetter, collections.Counter),
)
_PUBLIC_MODULES = {"_operator": "operator", "_functools": "functools", "_heapq": "heapq"}


class Unprintable(Exception):
    """Says why something has no source text."""


class Names:
    """The one namespace of an emitted module and of its program, so that nothing is shadowed."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.definitions: list[str] = []
        self.local_definitions: list[str] = []  # they read variables of the program
        self.variables: dict[str, Any] = {}  # plain arguments, and the results of actions
        self._users_names: dict[str, str | None] = {}
        self._taken = set(vars(builtins))
        self._locals: set[str] = set()
        self._bound: dict[Any, str] = {}
        self._alive: list[Any] = []  # so that no id is used again

    def fresh(self, wish: str, avoid: Collection[str] = ()) -> str:
        # Python reads a name in this normal form.
        is_sound = wish.isidentifier() and unicodedata.is_normalized("NFKC", wish)
        stem = wish if is_sound else re.sub(r"\W+", "_", wish, flags=re.ASCII)
        stem = stem.strip("_")
        name = stem = stem if stem.isidentifier() else f"value{stem}"
        number = 1
        while name in self._taken or name in avoid or keyword.iskeyword(name):
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name

    def adopt(self, taken: Collection[str], modules: dict[str, str]) -> None:
        """Start from an existing module's names, and its name for each module that it imports."""
        self._taken.update(taken)
        self._bound |= {("import", module, None): name for module, name in modules.items()}

    def declare(self, name: str, value: Any, users_name: str | None) -> None:
        """Note that the program has a variable, and what it held in the traced run."""
        self.variables[name], self._users_names[name] = value, users_name
        self._locals.add(name)

    def variable_for(self, value: Any, users_name: str | None = None) -> str | None:
        """Return the latest variable that held `value`, and had this name if one is given."""
        for name, held in reversed(self.variables.items()):
            if users_name in (None, self._users_names[name]):
                if is_same(held, value):
                    return name
        return None

    def text(self, value: Any) -> str:
        """Return an expression for `value`."""
        cls = type(value)
        if (text := builtin_text(value, self.text, self.text)) is not None:
            return text
        if _has_source(value):
            return self._function(value)
        if isinstance(value, types.ModuleType):
            return self.imported(value.__name__, None)
        if isinstance(value, enum.Enum):
            return f"{self.text(cls)}({self.text(value.value)})"
        if cls is functools.partial:
            return self.call(self.text(cls), value.func, *value.args, **value.keywords)
        if cls is re.Pattern:
            flags = [value.flags] if value.flags != re.UNICODE else []
            return self.call(f"{self.text(re)}.compile", value.pattern, *flags)
        if cls in (datetime.date, datetime.datetime):
            return f"{self.text(cls)}.fromisoformat({value.isoformat()!r})"
        if cls in _REDUCIBLE:
            return self.call(self.text(cls), *value.__reduce__()[1])
        return self._by_name(value) or self._instance(value)

    def call(self, callee: str, /, *arguments: Any, **keywords: Any) -> str:
        named = ((name, self.text(value)) for name, value in keywords.items())
        return call_text(callee, map(self.text, arguments), named)

    def imported(self, module: str, name: str | None, alias: str | None = None) -> str:
        if not all(part.isidentifier() for part in module.split(".")) or module == "__main__":
            raise Unprintable(f"{name or 'a name'} is in {module!r}, which cannot be imported")
        if (key := ("import", module, name)) not in self._bound:
            alias = self._bound[key] = self.fresh(alias or name or module.rpartition(".")[2])
            line = f"from {module} import {name}" if name else f"import {module}"
            self.imports.add(line if alias == (name or module) else f"{line} as {alias}")
        return self._bound[key]

    def _by_name(self, value: Any) -> str | None:
        if value is Group:
            return self.imported("pyspark.resultiterable", "ResultIterable")
        if isinstance(value, types.MethodDescriptorType | types.WrapperDescriptorType):
            return f"{self.text(value.__objclass__)}.{value.__name__}"
        owner = getattr(value, "__self__", None) if inspect.isroutine(value) else None
        if owner is not None and not isinstance(owner, types.ModuleType):
            return f"({self.text(owner)}).{value.__name__}"
        if not callable(value) or not hasattr(value, "__qualname__"):
            return None
        module, path = _PUBLIC_MODULES.get(value.__module__, value.__module__), value.__qualname__
        first, dot, rest = path.partition(".")
        if "<" in path or not hasattr(sys.modules.get(module), first):
            raise Unprintable(f"{value.__name__} cannot be imported from where it is defined")
        if module == "builtins":
            return str(path)
        if module in sys.stdlib_module_names:
            return f"{self.imported(module, None)}.{path}"
        return f"{self.imported(module, first)}{dot}{rest}"

    def _instance(self, value: Any) -> str:
        cls = type(value)
        if isinstance(value, tuple) and hasattr(cls, "_fields"):
            return self.call(self.text(cls), *value)
        if dataclasses.is_dataclass(value) and not is_ours(cls.__module__):
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            return self.call(self.text(cls), **fields)
        raise Unprintable(f"it holds a {cls.__name__}, which has no source text")

    # Functions

    def named(self, value: Any, wish: str, avoid: Collection[str] = ()) -> str:
        """Return a name, or a path of names, that stands for `value`."""
        if (variable := self.variable_for(value, wish)) is not None:
            return variable
        text = self.text(value)
        if all(map(str.isidentifier, text.split("."))) and text.partition(".")[0] not in avoid:
            if callable(value) or isinstance(value, types.ModuleType):
                return text
        return self.defined(text, wish, avoid)

    def defined(self, text: str, wish: str, avoid: Collection[str] = ()) -> str:
        """Return a name that is bound to the expression `text`."""
        if (key := ("lambda" if text.startswith("lambda") else wish, text)) not in self._bound:
            name = self._bound[key] = self.fresh(wish, avoid)
            match ast.parse(text, mode="eval").body:
                case ast.Lambda(arguments, body):
                    header = f"def {name}({ast.unparse(arguments)}):"
                    self._define(name, f"{header}\n    return {ast.unparse(body)}")
                case _:
                    self._define(name, f"{name} = {text}")
        return self._bound[key]

    def helper(self, wish: str, template: str, **parts: str) -> str:
        """Return the name of a definition of ours, whose text has `{name}` and `parts` in it."""
        if (key := ("helper", template)) not in self._bound:
            self._bound[key] = self.fresh(wish)
            self.definitions.append(template.format(name=self._bound[key], **parts))
        return self._bound[key]

    def _define(self, name: str, text: str) -> None:
        if mentioned_names(ast.parse(text)) & self._locals:
            self._locals.add(name)
            self.local_definitions.append(ast.unparse(ast.parse(text)))
        else:
            self.definitions.append(text)

    def _function(self, value: Any) -> str:
        function, owner = _code_and_owner(value)
        key = id(function), id(owner)
        if key in self._bound:
            return self._bound[key]
        original = source.syntax_of(function)
        if original is None:
            raise Unprintable(f"the source of {function_name(value)} is missing or has changed")
        self._alive += (function, owner)
        node = copy.deepcopy(original)
        is_ours_and_short = is_ours(function.__module__) and _only_result(node) is not None
        if isinstance(node, ast.Lambda) or is_ours_and_short:
            self._bind(node, function, owner)
            if isinstance(node, ast.FunctionDef):
                return ast.unparse(ast.Lambda(node.args, _only_result(node)))  # type: ignore[arg-type]
            text = _text(node, original, function)
            return ast.unparse(node) if "\n" in text else text
        wish = node.name if node.name != "__call__" else _snake_case(type(owner).__name__)
        # A recursive function meets its own name while it is printed.
        node.name = self._bound[key] = self.fresh(wish)
        self._bind(node, function, owner)
        text = _text(node, original, function)
        same = "def", text.replace(f"def {node.name}(", f"def {wish}(", 1)
        if same in self._bound:
            self._taken.remove(node.name)
            self._bound[key] = self._bound[same]
        else:
            self._bound[same] = node.name
            self._define(node.name, text)
        return self._bound[key]

    def _bind(self, node: source.FunctionNode, function: Any, owner: Any) -> None:
        """Make `node` stand by itself: all that it reads is given a name of this namespace."""
        if any(isinstance(part, ast.Global | ast.Nonlocal) for part in ast.walk(node)):
            raise Unprintable(f"{function.__name__} assigns to a variable outside it")
        _strip(node, everything=is_ours(function.__module__))
        arguments = node.args
        bound = bound_names(node)
        renamed = {}
        for name, value in captured(function):
            if isinstance(value, Dataset):
                raise Unprintable(f"{function.__name__} reads the dataset {name} from outside")
            if name in mentioned_names(node):
                renamed[name] = self.named(value, name, bound - {name})
                if name in bound and renamed[name] != name:
                    raise Unprintable(f"{name} has two meanings in {function.__name__}")
        me = (arguments.posonlyargs or arguments.args).pop(0).arg if owner is not None else None

        def field(value: Any, name: str) -> str:
            is_literal = type(value) in SCALARS or (type(value) is tuple and not value)
            found = self.variable_for(value, name if is_literal else None)
            is_method = isinstance(value, types.MethodType)
            wish = value.__name__ if is_method else name
            is_short = is_literal or (type(value) is dict and not value)
            return found or (self.text(value) if is_short else self.named(value, wish, bound))

        _Substitution(renamed, me, owner, field).visit(node)

        def default(value: Any, written: ast.expr | None) -> Any:
            if written is None or not mentioned_names(written):
                return written
            wish = written.id if isinstance(written, ast.Name) else ""
            return _expression(self.variable_for(value, wish) or self.text(value))

        given = function.__kwdefaults__ or {}
        arguments.defaults = list(map(default, function.__defaults__ or (), arguments.defaults))
        arguments.kw_defaults = list(
            map(default, (given.get(x.arg) for x in arguments.kwonlyargs), arguments.kw_defaults)
        )


class _Substitution(ast.NodeTransformer):
    """Renames variables, and puts the fields of a method's owner in place of `self.field`."""

    def __init__(
        self, renamed: dict[str, str], me: str | None, owner: Any, field: Callable[[Any, str], str]
    ) -> None:
        self.renamed, self.me, self.owner, self.field = renamed, me, owner, field

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id == self.me or (node.id == "super" and self.me):
            raise Unprintable(f"a method of {type(self.owner).__name__} uses its object as a whole")
        return _expression(self.renamed[node.id]) if node.id in self.renamed else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        path = ast.unparse(node).split(".")
        if path[0] != self.me or not all(map(str.isidentifier, path)):
            return self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            raise Unprintable(f"{type(self.owner).__name__} keeps state in {'.'.join(path)}")
        value, name, rest = self.owner, "", path[1:]
        while rest and (value is self.owner or _is_object(value)):
            if not hasattr(value, name := rest.pop(0)):
                raise Unprintable(f"{'.'.join(path)} is set only while the program runs")
            value = getattr(value, name)
        return _expression(".".join([f"({self.field(value, name)})", *rest]))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.args = [x for x in node.args if ast.unparse(x) != "*()"]
        node.keywords = [x for x in node.keywords if ast.unparse(x) != "**{}"]
        return node


def is_same(a: Any, b: Any) -> bool:
    return type(a) is type(b) and repr(a) == repr(b)


def _is_object(value: Any) -> bool:
    return hasattr(value, "__dict__") and not isinstance(value, enum.Enum | types.ModuleType | dict)


def _code_and_owner(value: Any) -> tuple[Any, Any]:
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    call = inspect.getattr_static(type(value), "__call__", None)
    return (call, value) if isinstance(call, types.FunctionType) else (value, None)


def _has_source(value: Any) -> bool:
    """Return whether `value` is printed by its text. A library's function is imported."""
    function, owner = _code_and_owner(value)
    if isinstance(value, type) or not isinstance(function, types.FunctionType):
        return False
    return owner is not None or is_user_function(function) or is_ours(function.__module__)


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _only_result(node: source.FunctionNode) -> ast.expr | None:
    if isinstance(node, ast.FunctionDef):
        match node.body[ast.get_docstring(node) is not None :]:
            case [ast.Return(result)]:
                return result
    return None


def _strip(node: source.FunctionNode, everything: bool) -> None:
    """Drop decorators, which have done their work, and annotations that would need imports."""
    if isinstance(node, ast.FunctionDef):
        node.decorator_list = []
    for part in ast.walk(node):
        name = {ast.arg: "annotation", ast.FunctionDef: "returns"}.get(type(part))
        hint = getattr(part, name) if name else None
        if name and hint and (everything or mentioned_names(hint) - vars(builtins).keys()):
            setattr(part, name, None)


def _text(node: source.FunctionNode, original: source.FunctionNode, function: Any) -> str:
    """Return the user's own text, with its comments, unless the function had to be changed."""
    is_indented = isinstance(original, ast.FunctionDef) and original.col_offset > 0
    if not is_indented and ast.dump(node) == ast.dump(original):
        lines = linecache.getlines(function.__code__.co_filename, function.__globals__)
        own = [line.encode() for line in lines[original.lineno - 1 : original.end_lineno]]
        own[-1] = own[-1][: original.end_col_offset]
        text = b"".join(own)[original.col_offset :].decode()
        # A `def` that is one logical line, as a Meteor script's is, reads better as a block.
        if isinstance(node, ast.Lambda) or "\n" in text.replace("\\\n", ""):
            return text
    return ast.unparse(node)
