"""Which names and texts of a job have to do with its change, so that those are varied first."""

import difflib
import functools
import itertools
import re

from flowlaw.diff.discovery.recognition import OF_A_FRAME

CONTEXT, LONGEST_EDIT, MOST_TOKENS = 2, 8, 2_000
_TOKEN = re.compile(r"'[^'\n]*'|\w+|\S")
_SETS = re.compile(r" *(?:for )?([\w., ()]+?)(?:: [^=]*?)?(?: [-+*|&]?= | in )(.*)")
_STEP = rf"(?<!')\.({OF_A_FRAME})"
_ITEM = r"'[^'\\\n]*'"
_VALUE = rf"(?:: (?:{_ITEM}|[^,'\n]|\([^()\n]*\))+?)?"
_COLLECTION = re.compile(rf"(?<![\w\])])[\[({{]({_ITEM}{_VALUE}(?:, {_ITEM}{_VALUE})+)[\])}}]")


def _words(text: str) -> set[str]:
    return {*re.findall(r"\w+", text)}


class Vicinity:
    def __init__(self, texts: tuple[str, str]) -> None:
        self._sides = ours, theirs = [x.splitlines() for x in texts]
        self._changed = {*ours} ^ {*theirs}
        self._lines = {x: _words(x) for x in (*ours, *theirs)}
        self.words = _words("\n".join(self._changed))
        self.is_reached_by = functools.cache(self._is_reached_by)  # which each run may ask
        self.is_plain = not re.search(rf"\bF\.|\bcol\(|{_STEP}", "\n".join(self._changed))

    @functools.cached_property
    def _edited(self) -> set[str]:
        """The tokens of each small edit, and those beside them."""
        own = ("\n".join(x for x in side if x in self._changed) for side in self._sides)
        old, new = (_TOKEN.findall(x)[:MOST_TOKENS] for x in own)
        edits = (
            x for x in difflib.SequenceMatcher(None, old, new).get_opcodes() if x[0] != "equal"
        )
        spans = (x for _, a, b, c, d in edits for x in ((old, a, b), (new, c, d)))
        small = (x for x in spans if x[2] - x[1] <= LONGEST_EDIT)
        return {x for side, a, b in small for x in side[max(a - CONTEXT, 0) : b + CONTEXT]}

    @functools.cached_property
    def _guards(self) -> str:
        """The changed lines, and the heads of the blocks that hold them or a call of them."""
        found: list[str] = []
        for side in self._sides:
            heads: dict[int, str] = {}
            calls: list[tuple[str, list[str]]] = []
            for line in side:
                depth = len(line) - len(line.lstrip())
                heads = {x: y for x, y in heads.items() if x < depth} | {depth: line}
                found += heads.values() if line in self._changed else ()
                calls.append((line, [*heads.values()]))
            names = re.findall(r"(?m)^def (\w+\()", "\n".join(found))
            found += (x for line, own in calls if any(y in line for y in names) for x in own)
        return "\n".join(found)

    def nearest_first(self, texts: list[str]) -> list[str]:
        tests = "".join(re.findall(r"(?m)^ *(?:if|elif|case) .*", self._guards))
        return sorted(texts, key=lambda x: (repr(x) not in self._edited, repr(x) not in tests))

    def holds(self, word: str) -> bool:
        return word in _words(self._guards)

    def has_changed(self, code: str) -> bool:
        return any(code in x for x in self._changed)

    def is_edited(self, text: str) -> bool:
        return repr(text) in self._edited

    def siblings(self, text: str) -> list[str]:
        """Return the texts that a list has beside this one, or a dict beside this key."""
        lists = (x for line in self._lines if repr(text) in line for x in _COLLECTION.findall(line))
        each = (re.findall(rf"(?:^|, )({_ITEM})", x) for x in lists)
        found = itertools.chain(*(x for x in each if repr(text) in x))
        return self.nearest_first([x[1:-1] for x in dict.fromkeys(found) if x != repr(text)])

    def _is_reached_by(self, name: str) -> bool:
        """Return whether a changed line may use a value, also under another name."""
        names, size = {name}, 0
        while size < len(names):
            size = len(names)
            for line in (x for x, words in self._lines.items() if names & words):
                names |= self._takers(line, names)
        return bool(names & self.words)

    def _takers(self, line: str, names: set[str]) -> set[str]:
        """A DataFrame passes no value on, or else every later line would be reached."""
        found = set()
        if (sets := _SETS.fullmatch(line)) and not re.search(_STEP, line):
            found |= _words(sets[1]) - {"self"} if names & _words(sets[2]) else set()
        for callee, given in re.findall(r"(?<!def )\b(\w+)\((?=([^()]*))", line):
            for declared in self._parameters.get(callee, ()):
                pairs = zip(declared, given.split(", "), strict=False)
                found |= {x for x, y in pairs if "=" not in y and names & _words(y)}
                found |= {x for x, y in re.findall(r"(\w+)=([^,]*)", given) if names & _words(y)}
        return found

    @functools.cached_property
    def _parameters(self) -> dict[str, list[list[str]]]:
        found: dict[str, list[list[str]]] = {}
        for name, listed in re.findall(r"def (\w+)\((.*)\)", "\n".join(self._lines)):
            own = re.findall(r"(?:^|, )(\w+)", re.sub(r"\[[^=]*?\]+", "", listed))
            found.setdefault(name, []).append([x for x in own if x not in ("self", "cls")])
        return found
