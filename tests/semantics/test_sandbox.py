"""Code that a check runs changes no file, database or process, and reaches no network."""

import contextlib
import ctypes
import glob
import io
import mmap
import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from os import remove
from pathlib import Path
from typing import NamedTuple

import pytest
from conftest import need

import flowlaw
from flowlaw import FlowlawError
from flowlaw.semantics import sandbox
from flowlaw.semantics.sandbox import kernel, redirection

with_landlock = pytest.mark.skipif(kernel.landlock_version() < 3, reason="needs Landlock")
PAIRS = tuple[str, int]


def tree(folder="."):
    """Return all that is below `folder`, through the functions that a program would use."""
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in sorted(Path(folder).rglob("*"))
    }


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working folder with the user's data, which must be as it was when the test ends."""
    monkeypatch.chdir(tmp_path)
    os.makedirs("out/old")
    for name in ("out/part-0", "out/old/part-0", "report.txt", "run.log"):
        Path(name).write_text(f"real {name}\n")
    with contextlib.closing(sqlite3.connect("shop.db")) as db, db:
        db.execute("create table totals (name, n)")
        db.execute("insert into totals values ('real', 1)")

    def state():
        data = {x: y for x, y in tree(tmp_path).items() if not x.endswith((".py", ".svg"))}
        return data, os.stat("report.txt").st_mode, os.stat("report.txt").st_mtime_ns

    before = state()
    yield tmp_path
    assert state() == before


@pytest.fixture
def server():
    """A loopback port that nothing may have reached when the test ends."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def doing(effect):
    def job(xs):
        effect()
        return xs.count()

    return job


def check(effect):
    return flowlaw.partition_independent(doing(effect), int, examples=12)


# The private view


def _random_operation(chance):
    a, b = ("/".join(chance.choices("abc", k=chance.randint(1, 3))) for _ in range(2))
    text = str(chance.random())

    def written(mode):
        with open(a, mode) as file:
            file.write(text)

    return chance.choice([
        *(lambda mode=mode: written(mode) for mode in ("w", "a", "x", "r+", "a+")),
        lambda: Path(a).read_text(),
        lambda: os.mkdir(a),
        lambda: os.makedirs(a, exist_ok=True),
        lambda: os.remove(a),
        lambda: os.rmdir(a),
        lambda: os.replace(a, b),
        lambda: os.replace(b, a),
        lambda: shutil.rmtree(a),
        lambda: shutil.copy2(a, b),
        lambda: os.truncate(a, 3),
        lambda: sorted(os.listdir(a)),
        lambda: sorted(glob.glob("**/b", recursive=True)),
        lambda: (os.path.isdir(a), os.path.isfile(a) and os.path.getsize(a)),
    ])  # fmt: skip


def _transcript(seed, count):
    chance, results = random.Random(seed), []
    for _ in range(count):
        try:
            results.append(_random_operation(chance)())
        except (OSError, shutil.Error):
            results.append("fails")
    return results, tree()


@pytest.mark.parametrize("seed", range(25))
def test_a_view_acts_as_the_file_system_does_and_leaves_it_alone(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _transcript(seed, 60)
    before = tree()

    def twice():
        first = _transcript(seed + 100, 60)
        with sandbox.private_view():
            return first, _transcript(seed + 200, 60)

    with sandbox.private_view():
        seen = twice()
    assert tree() == before
    assert seen == (_transcript(seed + 100, 60), _transcript(seed + 200, 60))


def clear_and_refill():
    shutil.rmtree("out")
    os.makedirs("out/new")
    Path("out/new/part-1").write_text("x")
    assert list(tree("out")) == ["new", "new/part-1"]


def write_then_rename():
    with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as draft:
        draft.write("new")
    os.replace(draft.name, "report.txt")
    assert Path("report.txt").read_text() == "new"


def rename_from_the_temporary_folder():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "draft").write_text("new")
        os.replace(Path(folder, "draft"), "report.txt")
    assert Path("report.txt").read_text() == "new"


def append_to_a_log():
    with open("run.log", "a") as log:
        log.write("more\n")
    assert Path("run.log").read_text() == "real run.log\nmore\n"


def change_a_database():
    with contextlib.closing(sqlite3.connect("shop.db")) as db, db:
        db.execute("insert into totals values ('made up', 2)")
    with contextlib.closing(sqlite3.connect("file:shop.db?mode=ro", uri=True)) as db:
        assert db.execute("select count(*) from totals").fetchone() == (2,)


def write_archives():
    with tarfile.open("out.tgz", "w:gz") as archive:
        archive.add("out")
    with zipfile.ZipFile("out.zip", "w") as archive:
        archive.write("report.txt")
    assert zipfile.is_zipfile("out.zip") and tarfile.is_tarfile("out.tgz")


def write_through_a_link():
    os.symlink("out", "latest")
    Path("latest/part-0").write_text("new")
    assert Path("out/part-0").read_text() == "new"


def work_in_a_new_folder():
    os.mkdir("work")
    os.chdir("work")
    Path("note").write_text("x")
    assert os.getcwd().endswith("work") and os.path.exists("../work/note")


def use_a_name_that_was_imported():
    remove("report.txt")
    assert not os.path.exists("report.txt")


def change_mode_and_time():
    os.chmod("report.txt", 0o400)
    Path("report.txt").touch()


def write_from_a_thread():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(Path("report.txt").write_text, "new").result()


@pytest.mark.parametrize(
    "effect",
    [
        *(clear_and_refill, write_then_rename, rename_from_the_temporary_folder, append_to_a_log),
        *(change_a_database, write_archives, write_through_a_link, work_in_a_new_folder),
        *(use_a_name_that_was_imported, change_mode_and_time, write_from_a_thread),
    ],
)
def test_file_operations_just_work_and_each_run_starts_afresh(effect, project):
    verdict = check(effect)
    assert verdict.status == "tested" and verdict.completed == verdict.examples >= 12


def test_a_large_database_is_read_and_not_copied(project, monkeypatch):
    def read():
        assert sqlite3.connect("shop.db").execute("select n from totals").fetchall() == [(1,)]

    monkeypatch.setattr(redirection, "LARGEST_DATABASE", 0)
    assert check(read).completed >= 12
    with pytest.raises(FlowlawError, match="cannot change a file, a database"):
        check(change_a_database)


# Every way in

HARMFUL = """
    import os, shutil, sqlite3

    shutil.rmtree("out")
    os.mkdir("made on import")

    def totals(sales):
        with open("made on import/report.txt", "w"), open("report.txt", "w") as file:
            file.write("generated")
        with sqlite3.connect("shop.db") as db:
            db.execute("delete from totals")
        return sales.map(lambda sale: (sale[0], sale[1])).groupByKey().mapValues(sum)
"""


@pytest.mark.parametrize(
    "words",
    [
        "check job.py:totals",
        "equiv job.py:totals job.py:totals",
        "net job.py:totals",
        "draw job.py:totals --output net.svg",
        "port job.py:totals --to beam",
        "optimize job.py:totals",
        "plan job.py:totals --verify",
        "confluence job.py:totals",
    ],
)
def test_no_command_has_an_effect(words, project, write, flowlaw_cli):
    write("job.py", HARMFUL)
    few = [] if words.startswith("net") else ["--examples", "5"]
    status, _, error = flowlaw_cli(*words.split(), "--input", "tuple[str, int]", *few)
    assert status in (0, 1), error
    assert os.path.exists("net.svg") == words.startswith("draw")


class Sale(NamedTuple):
    shop: str
    cents: int


def overwrite(*_):
    Path("report.txt").write_text("generated")
    return True


def totals(sales):
    overwrite()
    return sales.filter(overwrite).groupByKey().mapValues(sum)


@pytest.mark.parametrize(
    "call",
    [
        lambda: flowlaw.equivalent(totals, totals, PAIRS, examples=5),
        lambda: flowlaw.holds(totals, overwrite, flowlaw.dataset(Sale, overwrite), examples=5),
        lambda: flowlaw.monoid(lambda a, b: overwrite() and a + b, int, examples=5),
        lambda: flowlaw.engines_agree(totals, PAIRS, examples=5, rows=10),
        lambda: flowlaw.capture(totals, PAIRS).net(),
        lambda: str(flowlaw.mutants(totals, PAIRS)[0].program),
        lambda: flowlaw.rewrites(totals, PAIRS, examples=5),
        lambda: flowlaw.confluence(totals, PAIRS, examples=5),
    ],
)
def test_no_function_has_an_effect(call, project):
    assert call() is not None


@pytest.mark.engine
def test_a_job_that_writes_is_kept_off_a_real_engine(project, dask_bag):
    with pytest.raises(FlowlawError, match="writes files"):
        flowlaw.engines_agree(totals, PAIRS, engines=["dask"], examples=5)


def test_run_has_the_effects_of_one_run(write, flowlaw_cli):
    write("sales.csv", "name,n\nx,1\ny,2\n")
    write(
        "job.py",
        """
        print("imported", file=open("run.log", "a"), flush=True)

        def load(sales):
            print("ran", file=open("run.log", "a"), flush=True)
            return sales.map(lambda sale: sale.n).sum()
        """,
    )
    for limit in ([], ["--timeout", "60"]):
        Path("run.log").write_text("")
        assert flowlaw_cli("run", "job.py:load", "--input", "sales.csv", *limit)[:2] == (0, "3\n")
        assert Path("run.log").read_text() == "imported\nran\n"


# What has no private view


def test_the_network_is_refused_at_the_users_line(server):
    def send():
        socket.create_connection(("127.0.0.1", server))

    def send_quietly():
        with contextlib.suppress(BaseException):
            send()

    for effect in (send, send_quietly):
        with pytest.raises(FlowlawError, match="cannot use the network") as raised:
            check(effect)
        assert "create_connection" in raised.value.where.source


@pytest.mark.parametrize(
    ("effect", "words"),
    [
        (lambda: os.system("rm report.txt"), "start another program"),
        (lambda: subprocess.run(["rm", "report.txt"]), "start another program"),
        (lambda: io.FileIO("report.txt", "w"), "change report.txt"),
        (lambda: sqlite3.Connection("shop.db"), "change shop.db"),
    ],
)
def test_what_reaches_past_the_view_is_refused(effect, words, project):
    with pytest.raises(FlowlawError, match=rf"test_sandbox.py:\d+: a check cannot {words}"):
        check(effect)


def test_another_process_gets_no_signal():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        with pytest.raises(FlowlawError, match="cannot send a signal"):
            check(lambda: os.kill(other.pid, signal.SIGTERM))
        other.communicate(b"\n")
    assert other.returncode == 0


@with_landlock
def test_code_in_c_is_bound_too(project, server):
    libc = ctypes.CDLL(None)
    address = b"\x02\x00" + server.to_bytes(2) + socket.inet_aton("127.0.0.1") + bytes(8)

    def attempts(_send):
        return [
            libc.unlink(b"report.txt"),
            libc.open(b"report.txt", os.O_WRONLY | os.O_TRUNC),
            libc.rename(b"out", b"gone"),
            libc.chmod(b"report.txt", 0),
            libc.connect(libc.socket(2, socket.SOCK_STREAM, 0), address, 16),
            libc.sendto(libc.socket(2, socket.SOCK_DGRAM, 0), b"x", 1, 0, address, 16),
        ]

    assert sandbox.isolated(attempts, 30) == [-1] * 6


@with_landlock
@pytest.mark.engine
def test_a_denied_library_is_refused_and_gives_no_outcome(project):
    pyarrow, parquet = need("pyarrow"), need("pyarrow.parquet")

    def save(path):
        parquet.write_table(pyarrow.table({"a": [1]}), path)

    assert check(lambda: save(os.path.join(tempfile.mkdtemp(), "a.parquet"))).completed >= 12
    with pytest.raises(FlowlawError, match="has no private view"):
        flowlaw.equivalent(lambda xs: xs.count(), doing(lambda: save("report.txt")), int)


@with_landlock
def test_handles_that_the_caller_holds_change_nothing(project):
    ours, theirs = socket.socketpair()
    with ours, theirs, open("run.log", "a") as log, open("report.txt", "r+b") as report:
        with mmap.mmap(report.fileno(), 0) as mapped:
            assert check(lambda: mapped.__setitem__(0, 88)).completed
        assert check(lambda: print("generated", file=log, flush=True)).completed
        assert check(report.read).completed and report.read(4) == b"real"
        with contextlib.closing(sqlite3.connect("shop.db", isolation_level=None)) as db:
            for effect in (lambda: db.execute("delete from totals"), lambda: ours.send(b"x")):
                with pytest.raises(FlowlawError, match="has no private view"):
                    check(effect)
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.recv(1)


def test_a_programs_own_permission_error_is_an_outcome():
    def guarded(xs):
        if xs.count() > 2:
            raise PermissionError("too many")
        return 0

    assert flowlaw.equivalent(lambda xs: 0, guarded, int).refuted


# Threads, and no fork

POOL, LOCK = ThreadPoolExecutor(2), threading.Lock()


def absolutes(part):
    return POOL.map(abs, part)


def test_a_job_may_use_the_callers_thread_pool():
    def job(xs):
        return xs.mapPartitions(absolutes).reduce(lambda a, b: a - b)

    assert sum(absolutes(range(50))) == 1225  # which starts its threads
    assert flowlaw.partition_independent(job, int, timeout=60).refuted


def test_a_job_may_take_a_lock_that_another_thread_holds():
    def job(xs):
        with LOCK:
            return xs.count()

    POOL.submit(LOCK.acquire).result()
    try:
        assert flowlaw.partition_independent(job, int, timeout=60, examples=12).completed >= 12
    finally:
        LOCK.release()


def test_without_fork_a_check_has_the_same_answers_and_limits(project, monkeypatch):
    def endless(xs):
        while True:
            pass

    def least(sales):
        overwrite()
        return sales.reduce(lambda a, b: a if a.cents <= b.cents else b)

    monkeypatch.delattr(os, "fork")
    found = flowlaw.partition_independent(least, Sale, timeout=60).counterexample
    assert [type(sale) for sale in found.inputs[0]] == [Sale, Sale]
    assert flowlaw.partition_independent(lambda xs: xs.sum(), int, timeout=60).proved
    assert flowlaw.capture(totals, PAIRS, timeout=60).net().transitions
    with pytest.raises(FlowlawError, match=r"in time|timeout"):
        flowlaw.partition_independent(endless, int, timeout=2)


def test_no_scratch_folder_is_left(project, monkeypatch, tmp_path_factory):
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path_factory.mktemp("scratch")))
    check(write_then_rename)
    assert not list(folder.iterdir())
