"""SQL text as a program."""

from typing import Any

from flowlaw.spec.errors import FlowlawError, Location, Refused, caller_location
from flowlaw.spec.relations.failures import CLASSES
from flowlaw.spec.relations.settings import require_dialect


class Query:
    """Its statements run in turn. Its result is the last one's rows, and what they have written."""

    shared_with_tasks = True

    def __init__(
        self, text: str, dialect: str, name: str = "query", where: Location | None = None
    ) -> None:
        from flowlaw.spec.sql.parser import parsed  # loads sqlglot

        require_dialect(dialect)
        if not isinstance(text, str):
            raise FlowlawError(f"sql takes the text of a query, not {text!r}")
        self.text, self.dialect, self.__name__ = text, dialect, name
        self.where = where or caller_location()
        if not parsed(text, dialect):
            raise FlowlawError(f"{name} has no statement", self.where)

    def __call__(self, spark: Any) -> Any:
        from flowlaw.spec.sql.parser import statements_in

        if self.dialect != "spark" and not hasattr(spark, "_dialect"):
            raise FlowlawError(f"Spark cannot run the dialect {self.dialect}")
        if hasattr(spark, "_dialect"):
            spark._dialect = self.dialect
        try:
            results = [spark.sql(text) for text in statements_in(self.text, self.dialect)]
        except CLASSES["AnalysisException"] as error:  # it is wrong whatever the rows are
            raise Refused(f"in {self.__name__}: {error}", self.where) from None
        return results[-1] if results[-1].columns else None
