"""The part of Spark's SQL that is read. sqlglot takes much more, and passes over stray words.

Spark lets almost any keyword be a name. Here those are reserved that sqlglot would read otherwise.
Forms to which the two give different meanings are left out, such as `a = b IS NULL`.
"""

import functools
import re
from collections.abc import Iterator

from flowlaw.spec.sql.recogniser import Grammar, Token

_RULES = """
text: statement ';'*
statement: query | common? change | create | other
other: (ALTER | ANALYZE | DESC | DESCRIBE | EXPLAIN | SET | SHOW) token*
  | DROP (TABLE | VIEW | DATABASE | SCHEMA | NAMESPACE) (IF EXISTS)? path (PURGE | CASCADE)?
  | TRUNCATE TABLE path partition? | USE word? path
  | CACHE LAZY? TABLE path (OPTIONS properties)? (AS? query)? | UNCACHE TABLE (IF EXISTS)? path

change: insert query | FROM sources (insert select_clause lateral* clauses ending)+
  | DELETE FROM path table_alias? where? | UPDATE path table_alias? assignments where?
  | MERGE INTO path table_alias? USING (path | '(' query ')') table_alias? ON expr merge_clause*
insert: INSERT (INTO | OVERWRITE) TABLE? path partition? (IF NOT EXISTS)? (BY NAME | names)?
partition: PARTITION '(' (name ('=' '-'? constant)?), ')'
assignments: SET (path '=' expr),
merge_clause: WHEN MATCHED (AND expr)? THEN (DELETE | UPDATE SET '*' | UPDATE assignments)
  | WHEN NOT MATCHED (BY TARGET)? (AND expr)? THEN INSERT ('*' | '(' path, ')' VALUES '(' expr, ')')
  | WHEN NOT MATCHED BY SOURCE (AND expr)? THEN (DELETE | UPDATE assignments)

create: CREATE (DATABASE | SCHEMA | NAMESPACE) if_new? path
    ((COMMENT | LOCATION) string | WITH (DBPROPERTIES | PROPERTIES) properties)*
  | CREATE (OR REPLACE)? (GLOBAL? (TEMP | TEMPORARY))? VIEW if_new? path view_body
  | CREATE (OR REPLACE TABLE | (TEMP | TEMPORARY)? EXTERNAL? TABLE if_new?) path table_body
if_new: IF NOT EXISTS
view_body: ('(' (name comment?), ')')?
    (comment | WITH SCHEMA word+ | TBLPROPERTIES properties)* AS query
  | ('(' column, ')')? USING path (OPTIONS properties)?
table_body: ('(' (column | constraint), ')')? (USING path)? table_clause* (AS? query)?
table_clause: comment | LOCATION string | STORED AS name | (OPTIONS | TBLPROPERTIES) properties
  | PARTITIONED BY '(' (column | expr), ')' | (CLUSTER | CLUSTERED | SORTED) BY names
  | INTO number BUCKETS
column: word type (NOT NULL | comment | DEFAULT expr | GENERATED word* brackets? | constraint)*
constraint: (CONSTRAINT name)? (CHECK '(' expr ')' | (PRIMARY KEY | UNIQUE) names?
  | (FOREIGN KEY names)? REFERENCES path names?)
brackets: '(' (word | number | expr)* ')'
comment: COMMENT string
properties: '(' ((path | string) '='? (string | number | TRUE | FALSE)), ')'

query: common? term (operation term | '|>' step)* ending
common: WITH RECURSIVE? (word names? (MAX RECURSION LEVEL number)? AS? '(' query ')'),
operation: (UNION | INTERSECT | EXCEPT | MINUS) (ALL | DISTINCT)?
term: select_clause (FROM sources)? lateral* clauses | TABLE path | values | '(' query ')'
  | FROM sources (select_clause lateral* clauses)?
select_clause: SELECT hint* (ALL | DISTINCT)? item,
hint: '/*+' ((word ('(' primary, ')')?) ','?)+ '*/'
clauses: where? groups? (HAVING expr)? windows? (QUALIFY expr)? windows?
where: WHERE expr
groups: GROUP BY (ALL | (expr | sets), | expr, (WITH (ROLLUP | CUBE) | sets))
sets: (ROLLUP | CUBE | GROUPING SETS) '(' (sets | expr | '(' ')'), ')'
windows: WINDOW (name AS window),
ending: (ORDER BY (sort_key, | ALL direction))? (CLUSTER BY expr,)? (DISTRIBUTE BY expr,)?
  (SORT BY sort_key,)? windows? (LIMIT (ALL | expr))? (OFFSET expr)?
sort_key: expr direction
direction: (ASC | DESC)? (NULLS (FIRST | LAST))?
step: select_clause windows? | EXTEND item, | assignments | DROP path, | AS name | where
  | pivot | sample | join | operation term | ending | AGGREGATE item,? (GROUP BY item,)?

sources: (source (join | pivot)*), lateral* pivot?
source: LATERAL? (path ('(' argument,? ')')? | '(' (query | source (join | pivot)*) ')')
  sample? table_alias? | values
values: VALUES expr, table_alias?
table_alias: (AS word | alias) names?
sample: TABLESAMPLE '(' token* ')' (REPEATABLE '(' number ')')?
join: (join_kind | CROSS | LEFT? (SEMI | ANTI))? JOIN source (ON expr | USING names)?
  | NATURAL join_kind? JOIN source
join_kind: INNER | (LEFT | RIGHT | FULL) OUTER?
lateral: LATERAL VIEW OUTER? path '(' expr,? ')' (name (AS? name,)? | AS name,)
pivot: PIVOT '(' item, FOR (name | names) IN '(' item, ')' ')'
  | UNPIVOT ((INCLUDE | EXCLUDE) NULLS)?
    '(' (name | names) FOR name IN '(' item, ')' ')' (AS? name)?

item: expr (AS word | alias | AS names | '(' name, ')')?
names: '(' word, ')'
path: name ('.' word)*
expr: test ((AND | OR) test)*
test: (NOT | '!')* (EXISTS '(' query ')' | value (predicate | comparisons))
comparisons: (('<' | '<=' | '>' | '>=') value)* (('=' | '==' | '<>' | '!=' | '<=>') value)*
predicate: IS NOT? (NULL | TRUE | FALSE | UNKNOWN | DISTINCT FROM value)
  | NOT? (BETWEEN value AND value | IN '(' (expr, | query) ')' | (RLIKE | REGEXP) value
  | (LIKE | ILIKE) (value (ESCAPE string)? | (ANY | SOME | ALL) '(' expr, ')'))
value: operand (sign operand)*
sign: '+' | '-' | '*' | '/' | '%' | DIV | '||' | '&' | '|' | '^' | '<' '<' | '>' '>' '>'?
operand: ('+' | '-' | '~')* primary ('[' value ']' | '.' word | '::' type)*
primary: constant | name | (path '.')? '*' (EXCEPT '(' path, ')')?
  | '(' (query | expr | item ',' item,) ')'
  | CASE expr? (WHEN expr THEN expr)+ (ELSE expr)? END | (name | names) '->' expr | special | call
constant: NULL | TRUE | FALSE | number | name? string+ | '?' | ':' word | INTERVAL amount+
amount: ('+' | '-')? (number | string) name (TO name)?
special: (CAST | TRY_CAST) '(' expr AS type ')' | EXTRACT '(' word FROM value ')'
  | (SUBSTR | SUBSTRING) '(' value (FROM | ',') value ((FOR | ',') value)? ')'
  | TRIM '(' (BOTH | LEADING | TRAILING)? value? FROM value ')' | POSITION '(' value IN value ')'
  | OVERLAY '(' value PLACING value FROM value (FOR value)? ')'
  | (FIRST | LAST | ANY_VALUE) '(' expr IGNORE NULLS ')'
call: (path | LEFT | RIGHT) '(' ((ALL | DISTINCT)? argument,)? ')'
  (WITHIN GROUP '(' ORDER BY sort_key, ')')? (FILTER '(' where ')')? ((IGNORE | RESPECT) NULLS)?
  (OVER window)?
argument: (name '=>')? expr (AS word)?
window: name | '(' name ')'
  | '(' ((PARTITION | DISTRIBUTE) BY expr,)? ((ORDER | SORT) BY sort_key,)? frame? ')'
frame: (ROWS | RANGE) (bound | BETWEEN bound AND bound)
bound: CURRENT ROW | (UNBOUNDED | number | INTERVAL amount+) (PRECEDING | FOLLOWING)
type: ARRAY '<' type '>' | MAP '<' type ',' type '>' | INTERVAL (name (TO name)?)?
  | STRUCT ('<>' | '<' (word ':'? type (NOT NULL)? comment?),? '>') | name ('(' number, ')')?
"""
_TOKEN = re.compile(
    r"""(?P<blank>\s+ | --(?:\\\n|[^\r\n])* | /\*(?!\+))
    | (?P<string>[rR](?:'[^']*'|"[^"]*") | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*")
    | (?P<number>(?i:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?:bd|[lsydf])?)(?!\w))
    | (?P<word>[A-Za-z_][A-Za-z_0-9]* | `(?:[^`]|``)*`)
    | /\*\+ | \*/ | <=> | [<>!=]= | <> | \|[|>] | [-=]> | :: | \w+ | .""",
    re.VERBOSE | re.DOTALL,
)
_RESERVED = frozenset(
    """ALL AND AS BETWEEN CASE CROSS DISTINCT ELSE EXCEPT FROM FULL HAVING IN INNER INTERSECT INTO
    IS JOIN LATERAL NATURAL NOT ON OR OUTER SELECT TABLE THEN UNION USING WHEN WHERE WITH""".split()
)
# These are names, but not as an alias without AS.
_NO_ALIASES = frozenset(
    """ANTI ASOF DIV EXCLUDE FETCH ILIKE ISNULL LEFT LIKE LIMIT MINUS NOTNULL NULL OFFSET PIVOT
    QUALIFY RIGHT RLIKE SEMI TABLESAMPLE UNPIVOT""".split()
)


def _tokens(text: str) -> Iterator[Token]:
    place = depth = 0
    while found := (re.compile(r"/\*|\*/").search if depth else _TOKEN.match)(text, place):
        word, kind, place = found[0].upper(), found.lastgroup, found.end()
        if depth or word == "/*":  # comments nest
            depth += 1 if word == "/*" else -1
        elif kind != "blank":
            labels = {word, kind or "token", "token"}
            if kind == "word" and word not in _RESERVED:
                labels |= {"name"} if word in _NO_ALIASES else {"name", "alias"}
            yield Token(frozenset(labels), found.start())


@functools.cache
def _grammar() -> Grammar:
    return Grammar(_RULES)


def misfit(text: str) -> int | None:
    """Return where in `text` the grammar gives up, if it does."""
    tokens = list(_tokens(text))
    place = _grammar().misfit("text", tokens)
    return None if place is None else [*(token.start for token in tokens), len(text)][place]
