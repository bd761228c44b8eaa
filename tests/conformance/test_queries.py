"""Drawn queries must give the schemas, rows and errors that real Spark and PostgreSQL give.

FLOWLAW_QUERIES=FIRST:LAST draws the batches of other seeds than CI's.
"""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections import Counter
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import need

import flowlaw
from flowlaw import FlowlawError
from flowlaw.generators.programs.queries import Drawer
from flowlaw.generators.programs.spark_queries import CallDrawer, FrameDrawer, WideDrawer
from flowlaw.semantics.relations.choices import Choices
from flowlaw.semantics.relations.queries import Queries
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.frontends.columns.window import Window
from flowlaw.spec.functions.casts import EXACT
from flowlaw.spec.relations.failures import PySparkException
from flowlaw.spec.relations.settings import ANSI, ZONE, Settings
from flowlaw.spec.sql.parser import parsed
from flowlaw.spec.sql.queries import Converter

BATCH = 20
OURS = {"F": SimpleNamespace(**functions.NAMES), "Window": Window}
POSTGRES_TYPES = {16: "boolean", 20: "bigint", 21: "smallint", 23: "int", 25: "string"}
POSTGRES_TYPES |= {701: "double", 1082: "date", 1700: "numeric"}


def seeds(count):
    return range(*map(int, os.environ.get("FLOWLAW_QUERIES", f"0:{count}").split(":")))


class Postgres:
    """The model of PostgreSQL, with these tables."""

    def __init__(self, tables):
        self.frames = {name: self.frame(text) for name, text in tables.items()}

    def frame_named(self, parts):
        return self.frames[parts[0]]

    def registered_function(self, name, args):
        return None

    def environment(self):
        return Environment(Settings(dialect="postgres"))

    def frame(self, text):
        return Converter(self, "postgres").query(parsed(text, "postgres")[0]).exposed

    def outcome(self, text):
        try:
            frame = self.frame(text)
            rows = Queries(lambda _: [], Choices).rows(frame.relation)
        except PySparkException:
            return "error"
        kinds = ["numeric" if kind.is_decimal else kind for kind in frame.schema.parts]
        return result(frame.names, kinds, rows, text)


class Spark:
    """Real Spark or the stand-in, with the tables and the settings of one seed."""

    def __init__(self, session, names, drawer, seed):
        self.session, self.names = session, dict(names)
        session.conf.set(ANSI, seed % 2 == 0)
        session.conf.set(ZONE, "America/New_York" if seed % 3 == 1 else "UTC")
        for name, text in drawer.tables().items():
            self.names[name] = session.sql(text)
            self.names[name].createOrReplaceTempView(name)

    def outcome(self, text):
        try:
            frame = eval(text, self.names) if ".toDF(" in text else self.session.sql(text)
            kinds = [field.dataType.simpleString() for field in frame.schema]
            return result(frame.columns, kinds, frame.collect(), text)
        except FlowlawError:
            raise
        except Exception as error:
            if not hasattr(error, "getCondition") and not hasattr(error, "java_exception"):
                raise
            found = re.search(r"\[([A-Z]+_[A-Z_]+)[].]", str(error))  # some errors have no name
            return found[1] if found else "error"


def cell(value):
    if isinstance(value, float):
        return f"{value + 0.0:.10g}"
    if isinstance(value, list | tuple | dict):
        parts = sorted(value.items(), key=repr) if isinstance(value, dict) else value
        return f"[{', '.join(map(cell, parts))}]"
    return f"{EXACT.plus(value.normalize(EXACT)):f}" if isinstance(value, Decimal) else repr(value)


def result(names, kinds, rows, text):
    is_sorted = " LIMIT " in text.rpartition(")")[2] or text.endswith(".limit(3)")
    shown = list(map(cell, rows))
    return [*map("{} {}".format, names, kinds)], shown if is_sorted else sorted(shown)


def compare(texts, model, real, counts):
    """Yield each query on which the model is wrong."""
    for text in texts:
        try:
            ours = model(text)
        except FlowlawError:
            counts["refused"] += 1
            continue
        theirs = real(text)
        counts["differs" if ours != theirs else "error" if isinstance(ours, str) else "rows"] += 1
        if ours != theirs:
            yield f"{text}\n  ours   {ours}\n  theirs {theirs}"


def batch(drawer):
    return [drawer.query() for _ in range(BATCH)]


def require_agreement(wrong, counts):
    print(dict(counts))
    assert not wrong, "\n".join(wrong)
    assert counts["rows"] > 0.6 * counts.total()


@pytest.mark.parametrize("kind", [WideDrawer, FrameDrawer, CallDrawer])
def test_spark_agrees(spark_session, kind):
    theirs = {"F": need("pyspark.sql.functions"), "Window": need("pyspark.sql").Window}
    wrong, counts = [], Counter()
    for seed in seeds(2):
        model = Spark(flowlaw.spark_session(), OURS, kind(seed), seed)
        real = Spark(spark_session, theirs, drawer := kind(seed), seed)
        for fault in compare(batch(drawer), model.outcome, real.outcome, counts):
            wrong.append(f"seed {seed}: {fault}")
            print(wrong[-1], flush=True)  # a long run may be stopped early
    require_agreement(wrong, counts)


@pytest.fixture
def postgres():
    """A connection to a new server, which listens on loopback alone."""
    psycopg = need("psycopg")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (initdb := shutil.which("initdb") or next(reversed(debian), None)):
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # the server will not run as root
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        probe.bind(("127.0.0.1", 0))
        port, password = probe.getsockname()[1], os.urandom(12).hex()
        probe.close()
        Path(folder, "password").write_text(password)
        run("initdb", "-N", "-Utest", "-EUTF8", "--locale=C", "-Apassword", "--pwfile=password")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F -c jit=off")
        try:
            address = {"host": "127.0.0.1", "port": port, "user": "test", "password": password}
            with psycopg.connect(dbname="postgres", autocommit=True, **address) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.mark.engine
def test_postgres_agrees(postgres):
    def real(text):
        try:
            cursor = postgres.execute(text)
        except postgres.Error:
            return "error"
        kinds = [POSTGRES_TYPES.get(column.type_code) for column in cursor.description]
        return result([c.name for c in cursor.description], kinds, cursor.fetchall(), text)

    wrong, counts = [], Counter()
    for seed in seeds(20):
        drawer = Drawer(seed, "postgres")
        for name, text in (tables := drawer.tables()).items():
            postgres.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} AS {text}")
        faults = compare(batch(drawer), Postgres(tables).outcome, real, counts)
        wrong += [f"seed {seed}: {fault}" for fault in faults]
    require_agreement(wrong, counts)
