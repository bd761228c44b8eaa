"""The prover of relations alone: what it proves, what it must not, and what its search finds."""

import random
import time

import pytest

pytest.importorskip("sqlglot")

from query_pairs import LINKS, TABLES, family, relation, rows_of, small_tables

from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.relations import goals, search
from flowlaw.spec.errors import OutOfTime, Unsupported
from flowlaw.spec.relations.failures import PySparkException

PAIRS = 30  # tests/benchmarks/query_soundness.py draws more
NUMBERED = "(SELECT *, row_number() OVER (PARTITION BY b ORDER BY {}) n FROM {}) WHERE n = 1"
EQUAL = [
    ("SELECT q.a FROM q JOIN p ON q.b = p.a", "SELECT a FROM q WHERE b IS NOT NULL"),
    ("SELECT r.a FROM r LEFT JOIN p ON r.b = p.b", "SELECT a FROM r"),
    ("SELECT a FROM q WHERE c >= 0", "SELECT a FROM q WHERE c IS NOT NULL"),
    ("SELECT b, c FROM " + NUMBERED.format("c DESC", "r"), "SELECT b, max(c) FROM r GROUP BY b"),
    ("SELECT sum(s) FROM (SELECT sum(c) s FROM r GROUP BY a)", "SELECT sum(c) FROM r"),
    (
        "SELECT a, sum(c) OVER (PARTITION BY a) FROM q",
        "SELECT a, s FROM q JOIN (SELECT a, sum(c) s FROM q GROUP BY a) USING (a)",
    ),
    (
        "SELECT lag(c) OVER (ORDER BY a), a FROM p",
        "SELECT lead(c) OVER (ORDER BY a DESC), a FROM p",
    ),
    ("SELECT explode(array(a, b)) FROM r", "SELECT a FROM r UNION ALL SELECT b FROM r"),
    (
        "SELECT a FROM r WHERE year(date_add(DATE '2000-01-01', a)) = 2000",
        "SELECT a FROM r WHERE a BETWEEN 0 AND 365",
    ),
    ("SELECT map(1, b, 2, c)[a] FROM r", "SELECT CASE a WHEN 1 THEN b WHEN 2 THEN c END FROM r"),
    (
        "SELECT explode(filter(sequence(a, b), v -> v > c)) FROM r",
        "SELECT v FROM (SELECT c, explode(sequence(a, b)) v FROM r) WHERE v > c",
    ),
]
DIFFERENT = [
    ("SELECT q.a FROM q JOIN p ON q.b = p.a", "SELECT a FROM q"),
    ("SELECT DISTINCT b FROM p", "SELECT b FROM p"),
    ("SELECT a FROM r WHERE a * 3 > 1371", "SELECT a FROM r WHERE a >= 457"),
    ("SELECT a % 2 FROM r", "SELECT pmod(a, 2) FROM r"),
    (
        "SELECT a FROM q WHERE a NOT IN (SELECT b FROM r)",
        "SELECT a FROM q WHERE NOT EXISTS (SELECT 1 FROM r WHERE r.b = q.a)",
    ),
]


def attempt(seconds=20):
    return Attempt([], "rounded", time.monotonic() + seconds)


def equivalence(left, right, seconds=20, requires_determinism=True):
    return goals.equivalence(
        attempt(seconds),
        TABLES,
        LINKS,
        [relation(left)],
        [relation(right)],
        is_ordered=False,
        requires_determinism=requires_determinism,
    )


def independence(text, seconds=20):
    return goals.independence(attempt(seconds), TABLES, LINKS, [relation(text)], is_ordered=True)


@pytest.mark.parametrize(("left", "right"), EQUAL)
def test_equal_queries_are_proved(left, right):
    assert equivalence(left, right).steps


def test_a_proof_names_its_constraints():
    assert "q(b) is a foreign key to p(a)" in equivalence(*EQUAL[0]).assumptions


@pytest.mark.parametrize(("left", "right"), DIFFERENT)
def test_different_queries_are_told_apart(left, right):
    with pytest.raises((Unsupported, OutOfTime)):
        equivalence(left, right, seconds=1)
    a, b = relation(left), relation(right)
    found = search.candidates(TABLES, LINKS, [a], [b], 2, time.monotonic() + 20)
    assert any(rows_of(a, tables) != rows_of(b, tables) for tables in found)


def test_ties_matter_only_without_a_key():
    assert independence("SELECT c FROM " + NUMBERED.format("a", "p")).steps
    with pytest.raises(Unsupported, match="left open"):
        independence("SELECT c FROM " + NUMBERED.format("a", "r"))
    with pytest.raises(Unsupported, match="order of the result"):
        independence("SELECT a, b FROM r ORDER BY a")


def test_open_choices_may_be_the_same_on_both_sides():
    left, right = "SELECT a + 0 FROM (SELECT a FROM r LIMIT 2)", "SELECT a FROM r LIMIT 2"
    assert equivalence(left, right, requires_determinism=False).steps
    with pytest.raises(Unsupported, match="limit"):
        equivalence(left, right)


def test_rounding_is_forgiven_only_in_results():
    total = "SELECT a, sum(c * 0.1d) s FROM r GROUP BY a"
    assert any("rounding" in text for text in independence(total).assumptions)
    with pytest.raises((Unsupported, OutOfTime)):
        independence(f"SELECT a FROM ({total}) WHERE s > 1", seconds=1)
    exact = Attempt([], "ieee", time.monotonic() + 20)
    with pytest.raises(Unsupported, match="ieee"):
        goals.independence(exact, TABLES, LINKS, [relation(total)], is_ordered=False)


def contradiction(seed, seconds):
    """Return whether the pair was proved, and tables that show it wrong."""
    (first, *others), chance = family(seed), random.Random(seed)
    texts = first, chance.choice(others)
    try:
        equivalence(*texts, seconds)
    except (Unsupported, OutOfTime):
        return False, None
    left, right = map(relation, texts)
    for schedule in range(1, 150):
        tables = small_tables(chance)
        try:
            if rows_of(left, tables, schedule) != rows_of(right, tables, -schedule):
                return True, (texts, tables)
        except PySparkException:
            continue
    return True, None


@pytest.mark.campaign
def test_no_proof_of_a_drawn_pair_is_contradicted():
    outcomes = [contradiction(seed, 0.3) for seed in range(PAIRS)]
    assert [found for _, found in outcomes if found] == []
    assert any(is_proved for is_proved, _ in outcomes)
