"""Meteor scripts: their results, their errors, and their proofs."""

import json
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import flowlaw
from flowlaw import FlowlawError
from flowlaw.generators.programs.pipelines import compiled
from flowlaw.spec.meteor.job import MeteorJob, require_alike_files

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SUMS = """\
$sales = [{shop: 1, eur: 5}, {shop: 1, eur: 7}, {shop: 2, eur: 1}, {shop: 2, eur: 0}];
$paid = filter $s in $sales where $s.eur > 0;
$sums = group $s in $paid by $s.shop into {$s[0].shop, n: count($s), eur: sum($s[*].eur)};
write $sums to 'sums.json';
"""
NAMED = """\
cents = fn(x) { x * 100 };
$sums = read from 'sums.json';
$shops = [{id: 1, city: 'Oslo'}, {id: 3, city: 'Rome'}];
$named = join $t in $sums, $s in $shops where $t.shop == $s.id
    into {$s.city, total: cents($t.eur)};
write $named to 'named.json';
"""
BOTH = """\
$a = [1, 1, 2, 3]; $b = [3, 4];
$only = subtract $a, $b; $both = union all $only, $b;
write $both to 'both.json';
"""
STREAMS = """
$x = [{k: 1, a: 'p'}, {k: 2, a: 'q'}]; $y = [{k: 2, b: 5}, {k: 2, b: 6}, {k: 3, b: 7}];
$z = [{b: 6}]; $o = [{a: 1, b: [2]}, {b: [2], a: 1}, {a: 2}, ['object', []], {}];
"""


@pytest.fixture
def script(tmp_path):
    def save(text, name="query.meteor"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def bag(records):
    return sorted(json.dumps(record, sort_keys=True) for record in records)


def test_run_writes_the_files_of_three_scripts(script, flowlaw_cli, tmp_path):
    expected = {
        "sums": (SUMS, [{"shop": 1, "n": 2, "eur": 12}, {"shop": 2, "n": 1, "eur": 1}]),
        "named": (NAMED, [{"city": "Oslo", "total": 1200}]),
        "both": (BOTH, [1, 2, 3, 4]),
    }
    for name, (text, records) in expected.items():
        assert flowlaw_cli("run", str(script(text)))[0] == 0
        assert bag(json.loads((tmp_path / f"{name}.json").read_text())) == bag(records)


def test_the_api_writes_nothing_and_reads_back_a_write(script, tmp_path):
    result = flowlaw.run(script(SUMS + NAMED))
    assert list(result) == ["sums.json", "named.json"]
    assert result["named.json"] == [{"city": "Oslo", "total": 1200}]
    assert not list(tmp_path.glob("*.json"))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("join $x, $y where $y.k == $x.k into [$x.a, $y.b]", [["q", 5], ["q", 6]]),
        ("join $x, $y where $x.k + 1 < $y.k into [$x.a, $y.b]", [["p", 7]]),
        ("join $x, $y where $x.k in $y.k into $x.a", ["q"]),
        ("join $x, $y where $x.k not in $y.k", [{"k": 1, "a": "p"}]),
        ("join $x, $y where $x.k not in $y.k and $y.b > 6 into $x.a", ["p", "q"]),
        ("join $x, $y preserve $x where $x.k == $y.k && $y.b > 5 into $y.b", [None, 6]),
        ("join $x, $y preserve $y where $x.k > $y.k into [$x.a, $y.b]",
         [[None, 5], [None, 6], [None, 7]]),
        ("join $x, $y preserve $x, $y where $x.k == $y.k into [$x.k, $y.k]",
         [[1, None], [2, 2], [2, 2], [None, 3]]),
        ("join $x, $z, $y where $x.k == $y.k and $z.b == $y.b into {$x.*, $z.b}",
         [{"k": 2, "a": "q", "b": 6}]),
        ("join $x, $z, $y preserve $y where $x.k == $y.k and $z.b == $y.b into [$x.a, $y.b]",
         [[None, 5], ["q", 6], [None, 7]]),
        ("group $y into [count($y), mean($y[*].b), $y[*].b.max()]", [[3, 6.0, 7]]),
        ("group $x by $x.k, $y by $y.k into [$x[0]?.a, count($y)]",
         [["p", 0], ["q", 2], [None, 1]]),
        ("group $o by $o into count($o)", [2, 1, 1, 1]),
        ("unique $o", [{"a": 1, "b": [2]}, {"a": 2}, ["object", []], {}]),
        ("union $z, $z", [{"b": 6}]),
        ("subtract $o, $z, $o", []),
        ("intersect $o, $z", []),
        ("intersect $o, $o, $o", [{"a": 1, "b": [2]}, {"a": 2}, ["object", []], {}]),
    ],
)  # fmt: skip
def test_operators(script, call, expected):
    path = script(f"{STREAMS} $r = {call}; write $r to 'r.json';")
    assert bag(flowlaw.run(path)) == bag(expected)


def test_sort_orders_all_values(script):
    text = "$x = ['a', 2, null, [0], 1.5]; $x = sort $x on $x order 'DESCENDING'; write $x to 'o';"
    assert flowlaw.run(script(text)) == [[0], "a", 2, 1.5, None]


def test_expressions(script):
    cases = {
        "10 - 3 - 2 * 2 * 1": 3,
        "8 / 4 / 2": 1.0,
        "!(1 < 2) || 2 in [1, 2] and 3 not in [1] ? -1 : 0": -1,
        "(int) '4' + '5' as int": 9,
        "[(string) true, (decimal) 1, 'false' as bool]": ["true", 1.0, False],
        "[[1, 2, 3][-1], [1, 2, 3][0:1], [1, 2, 3][1:-1], [1][5]]": [3, [1, 2], [2, 3], None],
        "[{a: null}.a?.b, {a: 1}.b, {from:count([1])}.from]": [None, None, 1],
        "fold(map([1, 2], &twice), 0, fn(a, b) { a + b })": 6,
        "[find([1, 4], fn(n) { n > 2 }), filter([1, 4], fn(n) { n < 2 })]": [4, [1]],
        "[min([2, 1]), first([]), all([1]), sort([2, 1]), sqrt(4)]": [1, None, [1], [1, 2], 2.0],
        "concat(' a '.trim(), 1, substring('hello', 1, 3), length('ab'))": "a1el2",
        "[split('a,b', ','), replace('aa', 'a', 'b'), format('%s!', 1)]": [["a", "b"], "bb", "1!"],
        "[like('a.cd', 'a.%c_'), like('abc', 'a.c'), like('ab', '%a%b%b')]": [True, False, False],
        r"""'\'); import os # {0} \u0000\n' /* note */""": "'); import os # {0} \0\n",
    }
    text = f"twice = fn(class) {{ class * 2 }}; $x = [{', '.join(cases)}]; write $x to 'x';"
    assert repr(flowlaw.run(script(text))) == repr(list(cases.values()))


def test_csv_in_and_out(script, flowlaw_cli, tmp_path):
    script('1;"a;b"\r\n2;é\r\n', "in.txt")
    text = "$x = read csv from 'in.txt' columns ['n', 's'] delimiter ';'; write csv $x to 'o.csv';"
    assert flowlaw_cli("run", str(script(text)))[0] == 0
    assert (tmp_path / "o.csv").read_text("utf-8") == "n,s\n1,a;b\n2,é\n"


def test_a_file_that_is_read_twice_is_one_input(script):
    script("[1, 2]", "a.json")
    once = script("$x = read from 'a.json'; $z = union all $x, $x; write $z to 'z';", "a.meteor")
    twice = "$x = read from 'a.json'; $y = read from './a.json'; $z = union all $x, $y;"
    assert flowlaw.equivalent(once, script(f"{twice} write $z to 'z';"), timeout=60).proved


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (("'b'", "'a'", "'z.csv'"), "reads a here"),
        (("'a'", "'b'", "'z.csv' columns ['k']"), "gives z.csv another format or other columns"),
    ],
)
def test_scripts_that_treat_a_file_differently_are_not_compared(script, files, message):
    text = "$x = read from {}; $y = read from {}; $z = subtract $x, $y; write $z to {};"
    first = script(text.format("'a'", "'b'", "'z.csv'"), "first.meteor")
    require_alike_files([MeteorJob(first), MeteorJob(first)])
    with pytest.raises(FlowlawError, match=message):
        flowlaw.equivalent(first, script(text.format(*files)), int, int)


def test_a_failed_run_leaves_every_file_alone(script, flowlaw_cli):
    old = script("old", "a.json")
    status, _, error = flowlaw_cli(
        "run", str(script("$x = [1]; write $x to 'a.json'; write csv $x to 'b.csv';"))
    )
    assert status == 2 and "must be an object" in error and old.read_text() == "old"


def test_packages_and_includes(script, tmp_path):
    shutil.copy(EXAMPLES / "cleansing.py", tmp_path)
    assert sorted(p["id"] for p in flowlaw.run(EXAMPLES / "people.meteor")) == [1, 3]
    script("same = fn(a) { cleansing:similarity(a, 'AB') };", "common.meteor")
    text = "using cleansing; include 'common.meteor'; $x = [same('ab')]; write $x to 'x';"
    assert flowlaw.run(script(text)) == [1.0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("$x = [1,\n  +];", ":2: column 3: unexpected '+'; expected an expression"),
        ("$x = ['a];", ":1: column 7: this string does not end"),
        ("$x = [1];\n$y = filtre $x where true;", ":2: column 6: unknown operator filtre; did"),
        ("$x = [1]; $y = filter $r in $x where $x > 0;", "column 38: $x is no current record"),
        ("$x = [count(1, 2)];", "column 7: count: too many"),
        ("f = javaudf('A.b');", "column 5: javaudf is not supported"),
        ("include 'query.meteor';", "includes itself: query.meteor -> query.meteor"),
        ("using absent;", "column 7: there is no package absent"),
        ("$x = [1];", "writes nothing"),
        ("\n$x = read from 'no.json'; write $x to 'x';", ":2: cannot read"),
        ("f = fn(n) {\n 1 / n };\n$x = [0]; $x = transform $x into f($x); write $x to 'x';",
         ":2: query.meteor raises ZeroDivisionError: division by zero\n    1 / n };"),
    ],
)  # fmt: skip
def test_errors_name_the_place_and_the_cause(script, text, message):
    with pytest.raises(FlowlawError, match=re.escape(message)):
        flowlaw.run(script(text))


def test_a_query_is_proved_equivalent_to_its_pyspark_form():
    takings = compiled((EXAMPLES / "shops.py").read_text(), "takings")
    assert flowlaw.equivalent(takings, EXAMPLES / "takings.meteor", timeout=60).proved


def test_a_changed_query_is_refuted_at_its_line(script, tmp_path):
    shutil.copy(EXAMPLES / "sales.json", tmp_path)
    takings = EXAMPLES / "takings.meteor"
    changed = script(takings.read_text().replace("sum(", "max("))
    verdict = flowlaw.equivalent(takings, changed, timeout=60)
    assert verdict.refuted and "query.meteor:4  into {$s[0].shop" in str(verdict)


@pytest.mark.parametrize("command", [["net"], ["draw", "--no-check"], ["port", "--to", "spark"]])
def test_a_script_is_a_target(flowlaw_cli, command):
    status, *printed = flowlaw_cli(*command, EXAMPLES / "takings.meteor", "--timeout", "60")
    assert status == 0 and "takings.meteor" in "".join(printed)
    assert "\\\n" not in printed[0]


def test_mutated_scripts_give_a_result_or_an_error_of_ours(script):
    chance = random.Random(0)
    seeds = [re.findall(r"\$?\w+|'[^']*'|\S", text) for text in (SUMS, SUMS + NAMED, BOTH)]
    words = [word for seed in seeds for word in seed]
    words += ["preserve", "not in", "?.", "(int)", "&", "\0", "\\", "/*", "9" * 5000, "é", "\n"]
    texts = []
    for _ in range(250):
        tokens = list(chance.choice(seeds))
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(tokens))
            tokens[at : at + chance.randint(0, 2)] = chance.choices(words, k=chance.randint(0, 1))
        texts.append(" ".join(tokens))
    nests = [("(", ")"), ("[", "]"), ("-", ""), ("", "+1"), ("", "?.a"), ("{a:", "}"), ("", "[*]")]
    for depth in (20, 45, 90, 1200):
        texts += [f"$x = [{a * depth}1{b * depth}]; write $x to 'x';" for a, b in nests]
    results = 0
    for text in texts:
        try:
            results += isinstance(flowlaw.run(script(text)), list | dict)
        except FlowlawError as error:
            assert "query.meteor" in str(error)
    assert 20 < results < len(texts) - 20


def test_lark_is_imported_only_for_a_script():
    code = "import sys, flowlaw.targets; sys.exit('lark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
