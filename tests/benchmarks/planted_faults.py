"""Plants faults in the lifter and the folds, one at a time, and sees what catches each.

Arguments, such as `sums`, keep only the faults in modules whose names hold them.
"""

import gc
import importlib
import os
import sys
from pathlib import Path
from types import FunctionType

import pytest

from flowlaw.spec.python.source import nested_code

TESTS = Path(__file__).resolve().parents[1]
NUMBERS, COMPARISONS, BAGS = (f"spec.symbolic.{x}" for x in ("numbers", "comparisons", "bags"))
SUMS, NODES, FOLD = "proofs.folds.sums", "proofs.plans.nodes", "proofs.folds.fold"
# A module, a piece of its text, and what is put in its place.
FAULTS = [
    (NUMBERS, 'if op == "floordiv" else t.mod(x, y))', 'if op == "floordiv" else t.mod(y, x))'),
    (NUMBERS, "m.raise_if(is_zero(y), ZeroDivisionError)", "pass"),
    (NUMBERS, "t.sub(t.const(-1), x)", "t.sub(t.const(0), x)"),
    (NUMBERS, "t.ite(t.le(x, zero), t.sub(zero, x), x)", "t.ite(t.le(zero, x), t.sub(zero, x), x)"),
    (NUMBERS, "t.ite(odd_tie, t.sub(near, t.ONE), near)", "near"),
    (NUMBERS, "t.ite(t.lt(x, t.zero_like(x)), up, down)", "down"),
    (NUMBERS, "for _ in range(exponent):", "for _ in range(exponent + 1):"),
    (NUMBERS, "t.const(1 << y.data)", "t.const(2 << y.data)"),
    (COMPARISONS, "t.le if or_equal else t.lt", "t.le"),
    (COMPARISONS, "t.or_(before, t.and_(equal(m, x, y), result))", "t.or_(before, result)"),
    (COMPARISONS, "precedes(m, b.value, a.value, or_equal)", "precedes(m, a.value, b.value, or_equal)"),
    (BAGS, "total(m, items.rows, lambda _: t.ONE)", "total(m, items.rows[:1], lambda _: t.ONE)"),
    (BAGS, "t.and_(t.le(t.ZERO, i), t.lt(i, length))", "t.and_(t.le(t.ONE, i), t.lt(i, length))"),
    ("spec.symbolic.values", "t.ite(condition, as_term(value, like), result)", "t.ite(condition, result, as_term(value, like))"),
    ("spec.symbolic.admission", "return v.with_parts(value, [admit(part", "return v.with_parts(value, [admit(0 and part"),
    (SUMS, "return t.plus(offset, gains)", "return gains"),
    (SUMS, "        return [adjust(total)]", "        return [total]"),
    (FOLD, "v.choose([(some, field), (t.not_(some), zero)])", "field"),
    (NODES, "self._unmatched(right, left) if node.keep_right else ()", "()"),
    (NODES, "found if matched else t.not_(found)", "found"),
]  # fmt: skip
CATCHERS = {
    "drawn programs": "conformance/test_meaning.py::test_terms_the_reference_and_the_denotation_agree",
    "the lifter's catalogue": "spec/test_lifter.py",
}


def plant(name, old, new):
    module = importlib.import_module(f"flowlaw.{name}")
    text = Path(module.__file__).read_text("utf-8")
    assert old in text, f"{name} has no {old}"
    changed = compile(text.replace(old, new, 1), module.__file__, "exec")
    codes = {(code.co_qualname, code.co_firstlineno): code for code in nested_code(changed)}
    for item in gc.get_objects():
        if isinstance(item, FunctionType) and item.__code__.co_filename == module.__file__:
            item.__code__ = codes[item.__code__.co_qualname, item.__code__.co_firstlineno]


def fails(fault, tests):
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        plant(*fault)
        os._exit(pytest.main(["-x", "--tb=no", "-p", "no:cacheprovider", str(TESTS / tests)]))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == pytest.ExitCode.TESTS_FAILED


def main():
    os.environ.setdefault("FLOWLAW_PROGRAMS", "150")
    faults = [x for x in FAULTS if any(word in x[0] for word in sys.argv[1:] or [""])]
    caught = 0
    for fault in faults:
        assert fault[1] in Path(importlib.import_module(f"flowlaw.{fault[0]}").__file__).read_text()
        by = next((name for name, tests in CATCHERS.items() if fails(fault, tests)), None)
        caught += by is not None
        print(f"{by or 'MISSED':24}{fault[0]}: {fault[1].strip()}", flush=True)
    print(f"{caught} of {len(faults)} caught")
    return caught < len(faults)


if __name__ == "__main__":
    sys.exit(main())
