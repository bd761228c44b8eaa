"""Statements that stop both revisions here, and errors that a job hides."""

import pytest
from repositories import FRAMES, found, statuses

SPARK = "from pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"
FILTER = "    return df.where('n {} 1')\n"


def slipped(text):
    return [(FRAMES + text).replace("{}", x) for x in (">", ">=")]


@pytest.mark.campaign
def test_a_line_that_fails_only_here_is_passed_over(change, diff):
    bodies = {
        "parsed": "    hours = int(window[:2])\n",
        "guarded": "    if len(window) != 3:\n        raise ValueError('three letters')\n",
        "library": "    import pytest\n    pytest.of_another_version()\n",
        "broken": "    hours = int('two')\n",
        "of_rows": "    if df.count() < 1000:\n        raise ValueError('too few rows')\n",
    }
    pairs = {f"{x}.py": slipped(f"def job(df, window):\n{y}{FILTER}") for x, y in bodies.items()}
    # These differ only on a value that both reject.
    guard = f"{FRAMES}def job(df, side):\n    if len(side) != 1:\n        raise ValueError(side)\n"
    pairs["rejected.py"] = [f"{guard}    return df.where(df.k == {x})" for x in ("side", "side[0]")]
    assert statuses(change, diff, pairs) == {
        **dict.fromkeys(("parsed", "guarded", "library"), "refuted"),
        **dict.fromkeys(("broken", "of_rows", "rejected"), "skipped"),
    }


@pytest.mark.campaign
def test_an_error_that_a_script_catches_is_mended_or_named(change, diff):
    script = SPARK + (
        "import json\ntry:\n    table = START\n"
        "    spark.table(table).where('n {} 1').write.saveAsTable('b')\n"
        "except Exception:\n    pass\n"
    )
    starts = {"a.py": "json.load(open('/etc/shop/job.json'))['table']", "b.py": "{'a': 1}['b']"}
    pairs = {x: slipped(script.replace("START", y)) for x, y in starts.items()}
    change(*({x: y[i] for x, y in pairs.items()} for i in (0, 1)))
    jobs = diff()[1]
    assert jobs["a.py"]["status"] == "refuted"
    assert "b.py:6: it raises KeyError: 'b', and catches that" in jobs["b.py"]["reason"]


@pytest.mark.campaign
def test_the_place_that_glue_gives_for_a_table_is_that_table(change, diff):
    start = f"{FRAMES}import boto3\ndef job(df):\n    df.write.format('delta').mode('overwrite')"
    place = "boto3.client('glue').get_table(DatabaseName='d', Name='{}')['Table']"
    place = f"{start}.save({place}['StorageDescriptor']['Location'])"
    pairs = {f"{x}.py": [f"{start}.saveAsTable('d.same')", place.format(x)] for x in ("same", "b")}
    assert statuses(change, diff, pairs) == {"same": "tested", "b": "refuted"}


def test_a_temporary_folder_has_one_name_in_both_revisions(change, diff):
    job = (
        "import tempfile\ndef job(df):\n    df.where('n {} 1').write.csv(tempfile.mkdtemp() + '/a')"
    )
    assert statuses(change, diff, {"a.py": slipped(job)}) == {"a": "refuted"}


def test_a_text_that_stands_alone_is_a_comment(change):
    job = f"{FRAMES}def job(df):\n    df = df.distinct()\n    '{{}}'\n    return df\n'{{}}'\n"
    change({"a.py": job.format("a", "b")}, {"a.py": job.format("c", "d")})
    assert found() == {}
