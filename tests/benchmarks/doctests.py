"""Run the doctests of the installed PySpark's DataFrame API on the stand-in.

    python tests/benchmarks/doctests.py [-v] [NAME ...]

A doctest is right, refused by name or wrong, by its first example that does not pass.
"""

import doctest
import sys
from collections import Counter

import flowlaw
from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.jobs.spark_imports import imports_redirected

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.IGNORE_EXCEPTION_DETAIL


class Runner(doctest.DebugRunner):
    def report_failure(self, out, test, example, got):
        if "not modelled" in got or "cannot be modelled" in got:
            raise FlowlawError(got.strip().splitlines()[-1])
        super().report_failure(out, test, example, got)


def texts():
    """Return the docstrings that have examples, by their group and name."""
    import pyspark.sql
    import pyspark.sql.functions as real

    owners = ("DataFrame", "Column", "GroupedData", "Window")
    found = {
        (owner, name): getattr(getattr(pyspark.sql, owner), name).__doc__
        for owner in owners
        for name in dir(getattr(pyspark.sql, owner))
        if name[0] != "_"
    }
    modelled = (name for name in functions.NAMES if name[0].islower() and hasattr(real, name))
    found |= {("functions", name): getattr(real, name).__doc__ for name in modelled}
    parse = doctest.DocTestParser().get_examples
    return {
        key: text
        for key, text in found.items()
        if any(not example.options.get(doctest.SKIP) for example in parse(text or ""))
    }


def outcome(name, text):
    spark = flowlaw.spark_session()
    spark.conf.set("spark.sql.timeType.enabled", True)  # as it is in PySpark's own tests
    token = RUNNING.set(spark._session)
    try:
        with imports_redirected():
            names = {"spark": spark, "sc": spark.sparkContext, "sys": sys, "__file__": __file__}
            exec(
                "from pyspark.sql import *; from pyspark.sql.types import *",
                names,
            )
            if name[0] == "functions":
                exec("from pyspark.sql.functions import *", names)
            test = doctest.DocTestParser().get_doctest(text, names, name[1], None, 0)
            Runner(optionflags=FLAGS, verbose=False).run(test)
    except FlowlawError as refusal:
        return "refused", str(refusal)
    except doctest.DocTestFailure as failure:
        return "wrong", f"{failure.example.source}{failure.example.want}{failure.got}"
    except doctest.UnexpectedException as failure:
        error = failure.exc_info[1]
        error = error.error if isinstance(error, Refused) else error
        if isinstance(error, FlowlawError):
            return "refused", str(error).splitlines()[0]
        return "wrong", f"{failure.example.source}{type(error).__name__}: {error}"
    finally:
        RUNNING.reset(token)
    return "right", ""


def outcomes(only=()):
    chosen = {key: text for key, text in texts().items() if not only or {*key} & {*only}}
    return {key: outcome(key, text) for key, text in chosen.items()}


if __name__ == "__main__":
    found = outcomes([word for word in sys.argv[1:] if word != "-v"])
    for (group, name), (verdict, detail) in found.items():
        if verdict != "right":
            print(f"{verdict} {group}.{name}", detail if "-v" in sys.argv else "")
    for group in dict.fromkeys(group for group, _ in found):
        print(group, dict(Counter(v for (own, _), (v, _) in found.items() if own == group)))
    print("all", dict(Counter(verdict for verdict, _ in found.values())))
