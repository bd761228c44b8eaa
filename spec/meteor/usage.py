"""What a script does with the cells of its csv files."""

from collections.abc import Iterator

from flowlaw.spec.inputs import cells
from flowlaw.spec.inputs.columns import Columns
from flowlaw.spec.meteor.syntax import Node, text_of

_TEXT_FUNCTIONS = ("split", "replace", "substring", "like")
_NUMBER_CASTS = ("int", "decimal", "double")


class Usage:
    """Cells are respelled, as from `1.234,5` to `1234.5`, unless the script may count on them."""

    def __init__(self) -> None:
        self._minds_spelling = False
        self._cast_fields: set[str] = set()

    def texts(self, columns: Columns, index: int, name: str) -> list[str]:
        """Return the cells of one column as the script is to see them."""
        is_cast = name in self._cast_fields
        if self._minds_spelling and not is_cast:
            return columns.texts(index)
        return columns.plain_texts(index, despite_strays=is_cast)

    def note(self, statement: Node) -> None:
        for node in statement.iter_subtrees():
            match node.data, node.children:
                case "using", _:
                    self._minds_spelling = True
                case "name" | "method", [name, *_]:
                    self._minds_spelling |= name in _TEXT_FUNCTIONS
                case "string", [token]:
                    self._minds_spelling |= cells.is_local(text_of(token))
                case ("prefix_cast", [cast, operand]) | ("suffix_cast", [operand, cast]):
                    last = operand.children[-1] if operand.data == "path" else operand
                    if cast.strip("()").strip() in _NUMBER_CASTS and last.data.endswith("field"):
                        self._cast_fields.add(str(last.children[0]))


def required_fields(node: Node, alias: str) -> Iterator[Node]:
    """Yield the name in each `alias.name` within `node`, also where `alias` is a group."""
    for path in node.find_data("path"):
        start, *steps = path.children
        step = next((x for x in steps if x.data not in ("index", "each", "slice")), start)
        if start.data == "variable" and start.children[0] == alias and step.data == "field":
            yield step.children[0]
