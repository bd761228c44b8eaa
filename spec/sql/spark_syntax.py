"""The rules of sqlglot's parser that are replaced, since it would read Spark's SQL otherwise."""

import re
from typing import Any

from sqlglot import exp
from sqlglot.tokens import TokenType

from flowlaw.spec.sql import intervals

# From the operator that binds least.
_BITWISE = (
    (TokenType.PIPE, exp.BitwiseOr),
    (TokenType.CARET, exp.BitwiseXor),
    (TokenType.AMP, exp.BitwiseAnd),
)
_CONSTRUCTOR = re.compile(r"(?i)\b(array|map|struct)\s*\(")
_PREFIXES = ("DATE", "TIME", "TIMESTAMP", "TIMESTAMP_NTZ", "TIMESTAMP_LTZ")
_SIGNS = (TokenType.PLUS, TokenType.DASH)
_AMOUNTS = (TokenType.NUMBER, TokenType.STRING)
_CLAUSES = "WHERE ORDER_BY SORT_BY DISTRIBUTE_BY CLUSTER_BY LIMIT OFFSET TABLE_SAMPLE".split()


def parser_for(base: Any) -> Any:
    return type(
        "Parser",
        (_Expressions, _Pipes, base),
        {
            "UNARY_PARSERS": base.UNARY_PARSERS | {TokenType.PLUS: _parse_plus},
            "TERM": base.TERM | {TokenType.DPIPE: exp.DPipe},
            "ARRAY_CONSTRUCTORS": {},
            "SUBQUERY_TOKENS": base.SUBQUERY_TOKENS | {TokenType.TABLE},
        },
    )


def _parse_plus(parser: Any) -> Any:
    if (operand := parser._parse_unary()) is None:
        parser.raise_error("Expected an operand")
    return exp.Anonymous(this="positive", expressions=[operand])


class _Expressions:
    def _parse_types(self: Any, *args: Any, **keywords: Any) -> Any:
        """Note how a type is spelt and where it stands, which the tree does not show."""
        before, first = self._prev, self._curr
        if (node := super()._parse_types(*args, **keywords)) is not None:  # type: ignore[misc]
            node.meta["text"] = self.sql[first.start : self._prev.end + 1]
            node.meta["is_postfix"] = bool(before) and before.token_type is TokenType.DCOLON
            node.meta["is_prefix"] = self._match(TokenType.STRING, advance=False)
        return node

    def _parse_type(self: Any, *args: Any, **keywords: Any) -> Any:
        """In `DATE '2020-01-31'::string`, the literal comes first."""
        is_prefix = self._next and self._next.token_type is TokenType.STRING
        if not (is_prefix and self._match_texts(_PREFIXES, advance=False)):
            return super()._parse_type(*args, **keywords)  # type: ignore[misc]
        kind = self._parse_types()
        return self._parse_column_ops(exp.Cast(this=self._parse_string(), to=kind))

    def _parse_is(self: Any, this: Any) -> Any:
        node = super()._parse_is(this)  # type: ignore[misc]
        if node is not None and self._prev.token_type is TokenType.UNKNOWN:
            test = node.find(exp.Is)  # it takes only a boolean
            test.set("this", exp.Not(this=test.this))
        return node

    def _parse_bitwise(self: Any, level: int = 0) -> Any:
        if level == len(_BITWISE):
            return self._parse_shifts()
        node = self._parse_bitwise(level + 1)
        while node and self._match(_BITWISE[level][0]):
            right = self._parse_bitwise(level + 1)
            node = self.expression(_BITWISE[level][1](this=node, expression=right))
        return node

    def _parse_shifts(self: Any) -> Any:
        node = self._parse_term()
        while node and self._curr and self._curr.token_type in (TokenType.LT, TokenType.GT):
            signs = (s for s in ("<<", ">>>", ">>") if self.sql.startswith(s, self._curr.start))
            if (sign := next(signs, None)) is None:
                break
            if sign != "<<" and _CONSTRUCTOR.search(self.sql, 0, self._curr.start):
                self.raise_error("After such a call, Spark may take >> for the end of a type")
            self._advance(len(sign))
            if (right := self._parse_term()) is None:
                self.raise_error("Expected an operand")
            node = exp.Anonymous(this=sign, expressions=[node, right])
        return node

    def _parse_interval(self: Any, *_args: Any, **_keywords: Any) -> Any:
        start = self._index
        if not self._match(TokenType.INTERVAL):
            return None
        parts = list(iter(self._parse_amount, None))
        if parts:
            value = intervals.of_parts(parts)
        elif self._match(TokenType.STRING):
            value = intervals.of_text(self._prev.text)
        else:
            return self._retreat(start)
        text = self.sql[self._tokens[start + 1].start : self._prev.end + 1]
        node = exp.Interval(this=exp.var(text))
        node.meta["value"] = value
        return node

    def _parse_amount(self: Any) -> intervals.Part | None:
        start = self._index
        is_negative = self._match_set(_SIGNS) and self._prev.token_type is TokenType.DASH
        amount = self._match_set(_AMOUNTS) and self._prev
        if not (amount and self._match_texts(intervals.WORDS)):
            self._retreat(start)
            return None
        first = last = self._prev.text
        if has_end := self._match_text_seq("TO"):
            last = self._advance_any(ignore_reserved=True).text
        is_text = amount.token_type is TokenType.STRING
        end = last if has_end else None
        return intervals.Part(amount.text, first, end, bool(is_negative), is_text)


class _Pipes:
    """A step after `|>` is a select from what came before, with its first word in `meta`."""

    def _parse_table_sample(self: Any, *args: Any, **keywords: Any) -> Any:
        start, node = self._index, super()._parse_table_sample(*args, **keywords)  # type: ignore[misc]
        words = {token.text.upper() for token in self._tokens[start : self._index]}
        if node and words.isdisjoint(["ROWS", "PERCENT", "BUCKET"]):
            self.raise_error("Expected ROWS or PERCENT")
        return node

    def _is_table_query(self: Any) -> bool:
        is_name = self._next and self._next.token_type in (TokenType.VAR, TokenType.IDENTIFIER)
        return bool(is_name and self._curr.token_type is TokenType.TABLE)

    def _parse_select(self: Any, *args: Any, **keywords: Any) -> Any:
        query = super()._parse_select(*args, **keywords)  # type: ignore[misc]
        may_go_on = keywords.get("consume_pipe", True) and not keywords.get("table")
        is_rows = isinstance(query, exp.Values)
        return self._parse_pipe_syntax_query(query) if may_go_on and is_rows else query

    def _parse_pipe_syntax_query(self: Any, query: Any) -> Any:
        is_bare = self._match(TokenType.PIPE_GT, advance=False) and query.key != "subquery"
        if is_bare and any(map(query.args.get, ("order", "sort", "limit", "offset"))):
            self.raise_error("A query that is sorted or limited needs brackets before |>")
        while self._match(TokenType.PIPE_GT):
            step = exp.Select(from_=exp.From(this=exp.Subquery(this=query)))
            step.meta["pipe"] = word = self._curr.text.upper()
            if self._match_set(self.SET_OPERATIONS, advance=False):
                step = self.parse_set_operation(exp.Subquery(this=query))
            elif word in ("SELECT", "EXTEND", "AGGREGATE", "SET", "DROP", "AS"):
                self._advance()
                self._parse_items(step, word)
            elif self._curr.token_type.name in _CLAUSES:
                self._parse_clauses(step)
            elif word in ("PIVOT", "UNPIVOT"):
                step.set("pivots", [self._parse_pivot()])
            else:
                step.set("joins", [self._parse_join() or self.raise_error("Expected an operator")])
            query = step
        return query

    def _parse_items(self: Any, step: Any, word: str) -> None:
        if word == "SELECT":
            step.set("hint", self._parse_hint())
            if not self._match(TokenType.ALL) and self._match(TokenType.DISTINCT):
                step.set("distinct", exp.Distinct())
        if word in ("AS", "DROP"):
            items = self._parse_csv(lambda: self._parse_id_var(any_token=False))
        else:
            items = self._parse_csv(
                self._parse_equality if word == "SET" else self._parse_expression
            )
        step.set("expressions", items)
        if word == "AGGREGATE" and self._match(TokenType.GROUP_BY):
            step.set("group", exp.Group(expressions=self._parse_expressions()))
        if word == "SELECT" and self._match(TokenType.WINDOW, advance=False):
            step.set(*self.QUERY_MODIFIER_PARSERS[TokenType.WINDOW](self))

    def _parse_clauses(self: Any, step: Any) -> None:
        first = self._curr.token_type
        step.set(*self.QUERY_MODIFIER_PARSERS[first](self))
        second = {TokenType.LIMIT: TokenType.OFFSET, TokenType.DISTRIBUTE_BY: TokenType.SORT_BY}
        if first in second and self._match(second[first], advance=False):
            step.set(*self.QUERY_MODIFIER_PARSERS[second[first]](self))
