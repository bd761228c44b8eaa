"""Drawn queries must give the schemas, rows and errors that real Spark and PostgreSQL give.

FLOWLAW_QUERIES=FIRST:LAST draws the batches of other seeds than CI's.
"""

import os
import shutil
import socket
import subprocess
import tempfile
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest
from conftest import need

from flowlaw import FlowlawError
from flowlaw.generators.programs.queries import Drawer
from flowlaw.semantics.relations.choices import Choices
from flowlaw.semantics.relations.queries import Queries
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.relations.failures import PySparkException
from flowlaw.spec.relations.settings import ANSI, Settings
from flowlaw.spec.sql.parser import parsed
from flowlaw.spec.sql.queries import Converter

BATCH = 20
POSTGRES_TYPES = {16: "boolean", 20: "bigint", 21: "smallint", 23: "int", 25: "string"}
POSTGRES_TYPES |= {701: "double", 1082: "date", 1700: "numeric"}


def seeds(count):
    return range(*map(int, os.environ.get("FLOWLAW_QUERIES", f"0:{count}").split(":")))


class Model:
    def __init__(self, tables, settings):
        self.settings = settings
        self.frames = {name: self.frame(text) for name, text in tables.items()}

    def frame_named(self, parts):
        return self.frames[parts[0]]

    def registered_function(self, name, args):
        return None

    def environment(self):
        return Environment(self.settings)

    def frame(self, text):
        dialect = self.settings.dialect
        return Converter(self, dialect).query(parsed(text, dialect)[0]).exposed

    def outcome(self, text):
        try:
            frame = self.frame(text)
            rows = Queries(lambda _: [], Choices).rows(frame.relation)
        except PySparkException as error:
            return "error" if self.settings.is_postgres else condition(error)
        kinds = frame.schema.parts
        if self.settings.is_postgres:
            kinds = ["numeric" if kind.is_decimal else kind for kind in kinds]
        return result(frame.names, kinds, rows, text)


def condition(error):
    return error.getCondition().partition(".")[0]


def result(names, kinds, rows, text):
    def cell(value):
        if isinstance(value, float):
            return f"{value + 0.0:.10g}"
        return f"{value.normalize() + 0:f}" if isinstance(value, Decimal) else repr(value)

    is_sorted = " LIMIT " in text.rpartition(")")[2]
    shown = [", ".join(map(cell, row)) for row in rows]
    return [*map("{} {}".format, names, kinds)], shown if is_sorted else sorted(shown)


def compare(drawer, model, real, counts):
    """Yield each query of one batch on which the model is wrong."""
    for _ in range(BATCH):
        text = drawer.query()
        try:
            ours = model.outcome(text)
        except FlowlawError:
            counts["refused"] += 1
            continue
        theirs = real(text)
        counts["differs" if ours != theirs else "error" if isinstance(ours, str) else "rows"] += 1
        if ours != theirs:
            yield f"{text}\n  ours   {ours}\n  theirs {theirs}"


def require_agreement(wrong, counts):
    print(dict(counts))
    assert not wrong, "\n".join(wrong)
    assert counts["rows"] > 0.7 * counts.total() and counts["error"]


def test_spark_agrees(spark_session):
    errors = need("pyspark.errors")

    def real(text):
        try:
            frame = spark_session.sql(text)
            kinds = [field.dataType.simpleString() for field in frame.schema]
            return result(frame.columns, kinds, frame.collect(), text)
        except errors.PySparkException as error:
            return condition(error)

    wrong, counts = [], Counter()
    for seed in seeds(4):
        drawer, is_ansi = Drawer(seed), seed % 2 == 0
        spark_session.conf.set(ANSI, is_ansi)
        for name, text in (tables := drawer.tables()).items():
            spark_session.sql(text).createOrReplaceTempView(name)
        for fault in compare(drawer, Model(tables, Settings(is_ansi)), real, counts):
            wrong.append(f"seed {seed}: {fault}")
            print(wrong[-1], flush=True)  # a long run may be stopped early
        print(seed, dict(counts), flush=True)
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
        faults = compare(drawer, Model(tables, Settings(dialect="postgres")), real, counts)
        wrong += [f"seed {seed}: {fault}" for fault in faults]
    require_agreement(wrong, counts)
