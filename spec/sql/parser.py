"""sqlglot's parser, kept from rewriting calls and from accepting what Spark does not."""

import functools
import itertools
import logging
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.tokens import TokenType

from flowlaw.spec.limits import LONGEST_QUERY
from flowlaw.spec.relations.failures import refuse
from flowlaw.spec.sql import grammar, spark_syntax

_SPECIAL_SYNTAX = "CAST TRY_CAST EXTRACT TRIM POSITION OVERLAY".split()
_HINTS = "BROADCAST BROADCASTJOIN MAPJOIN MERGE SHUFFLEMERGE MERGEJOIN SHUFFLE_HASH".split()
_DEPTHS = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


def _parse_extract(parser: Any) -> Any:
    """sqlglot takes some fields for calls."""
    field = parser._advance_any(ignore_reserved=True)
    is_text = field.token_type is TokenType.STRING  # or else a comma makes it a column
    if not parser._match_set((TokenType.FROM, *[TokenType.COMMA] * is_text)):
        parser.raise_error("Expected FROM")
    return exp.Extract(this=exp.var(field.text), expression=parser._parse_bitwise())


def _parse_substring(name: str, parser: Any) -> Any:
    """sqlglot drops a fourth argument."""
    start, node = parser._index, parser._parse_substring()
    kinds = [token.token_type for token in parser._tokens[start : parser._index]]
    depths = itertools.accumulate(_DEPTHS.get(kind, 0) for kind in kinds)
    if [*zip(kinds, depths, strict=True)].count((TokenType.COMMA, 0)) > 2:
        refuse(f"{name} with more than three arguments")
    node.meta["function"] = name
    return node


def _parse_mark(parser: Any) -> Any:
    """The tree does not have the order of the text, in which the marks `?` are counted."""
    node = exp.Placeholder()
    node.meta["start"] = parser._prev.start
    return node


@functools.cache
def _parser(name: str) -> Any:
    dialect = sqlglot.Dialect.get_or_raise(name)
    base: Any = dialect.parser_class
    kept = {
        word: f for word, f in base.FUNCTION_PARSERS.items() if word in _SPECIAL_SYNTAX + _HINTS
    }
    bare = {
        word: f for word, f in base.NO_PAREN_FUNCTION_PARSERS.items() if word in ("ANY", "CASE")
    }
    kept["EXTRACT"] = _parse_extract
    kept |= {x: functools.partial(_parse_substring, x.lower()) for x in ("SUBSTR", "SUBSTRING")}
    changes: dict[str, Any] = {
        "FUNCTIONS": {},
        "FUNCTION_PARSERS": kept,
        "NO_PAREN_FUNCTION_PARSERS": bare,
    }
    changes |= {"JOINS_HAVE_EQUAL_PRECEDENCE": False, "ADD_JOIN_ON_TRUE": False}
    changes["PLACEHOLDER_PARSERS"] = base.PLACEHOLDER_PARSERS | {TokenType.PLACEHOLDER: _parse_mark}
    base = spark_syntax.parser_for(base) if name == "spark" else base
    return type("Parser", (base,), changes)(dialect=dialect)


def _tokens(text: str, dialect: str) -> list[Any]:
    tokens = _parser(dialect).dialect.tokenize(text)
    found: list[Any] = tokens[:1]
    for before, token in itertools.pairwise(tokens):
        kinds = before.token_type, token.token_type
        if found[-1].token_type is TokenType.NUMBER and token.start == found[-1].start:
            found[-1].text = text[token.start : token.end + 1]  # sqlglot makes a cast of `1L`
        elif kinds == (TokenType.STRING, TokenType.STRING):
            is_doubled = text[before.end : before.end + 2] in ("''", '""')
            found[-1].text += text[before.end] * is_doubled + token.text
        else:
            found.append(token)
    grammar.check_commas(found, text)
    return found


@functools.lru_cache(maxsize=256)
def parsed(text: str, dialect: str = "spark", is_schema: bool = False) -> list[Any]:
    """Return the statements of `text`. Readers must not change them.

    A schema may have names in double quotes, since it often comes from another database.
    """
    if len(text) > LONGEST_QUERY:
        refuse(f"SQL of more than {LONGEST_QUERY:,} characters")
    log = logging.getLogger("sqlglot")
    was_off, log.disabled = log.disabled, True
    try:
        statements = _parser(dialect).parse(_tokens(text, dialect), text)
        for node in filter(None, statements) if dialect == "spark" else ():
            grammar.check_tree(node, "" if is_schema else text)
    except RecursionError:
        refuse("SQL that is nested this deeply")
    except (
        sqlglot.errors.SqlglotError,
        ValueError,
        IndexError,
        AttributeError,
        TypeError,
    ) as error:
        # Spark's grammar is wider than sqlglot's, so this need not be an error of the user's.
        (first, *_) = getattr(error, "errors", None) or [{"line": 1, "highlight": text[:40]}]
        refuse(
            f"the SQL near {first['highlight']!r} in its line {first['line']} is wrong, "
            "or is not modelled"
        )
    finally:
        log.disabled = was_off
    return [node for node in statements if node is not None and not isinstance(node, exp.Semicolon)]


@functools.lru_cache(maxsize=256)
def parsed_strictly(text: str, dialect: str) -> list[Any]:
    """As `parsed`, for text that the engine's own parser would read."""
    statements = parsed(text, dialect)
    if dialect == "spark":
        try:
            grammar.check_text(text)
        except RecursionError:
            refuse("SQL that is nested this deeply")
    return statements


def require_only(node: Any, *known: str) -> None:
    """Refuse a clause that the converter would otherwise pass over."""
    for name, value in node.args.items():
        if name not in known and value is not None and value is not False and value != []:
            refuse(f"{name.rstrip('_').upper()} in {described(node)}")


def described(node: Any) -> str:
    text = node.sql("spark", unsupported_level=sqlglot.ErrorLevel.IGNORE)
    return f"`{text[:60]}{' ...' * (len(text) > 60)}`"


@functools.lru_cache(maxsize=256)
def statements_in(text: str, dialect: str) -> list[str]:
    """Return the text of each statement."""
    if ";" not in text:
        return [text]
    tokens = _parser(dialect).dialect.tokenize(text)
    runs = itertools.groupby(tokens, lambda token: token.token_type is TokenType.SEMICOLON)
    statements = (list(run) for is_end, run in runs if not is_end)
    return [text[own[0].start : own[-1].end + 1] for own in statements]
