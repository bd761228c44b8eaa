"""Gives each run the same random values, so that two runs can agree."""

import itertools
import random
import re
import sys
import tempfile
import uuid

from flowlaw.diff.platform.inventions import Inventor

DRAWS = re.compile(r"\bimport random\b|\bfrom random\b|\.random\.\w|\bFaker\(")
LABEL = "the seed of random values"
_ID = uuid.UUID("00000000-0000-4000-8000-000000000000")
_is_seeded = _has_temporary_files = False


def install(inventor: Inventor) -> None:
    """It lasts as long as this process, which is the sandbox of one job."""
    global _is_seeded, _has_temporary_files
    _has_temporary_files = "tempfile" in inventor.text
    if _is_seeded := bool(DRAWS.search(inventor.text)):
        inventor.note(LABEL, 0)
    # The id of a run may be constant. That of a row may have to be unique.
    if "uuid4(" in inventor.text and not re.search(r"udf\b|\.rdd\b", inventor.text):
        vars(uuid)["uuid4"] = lambda: _ID
        inventor.note("uuid4()", str(_ID))


def restart() -> None:
    if _has_temporary_files:
        vars(tempfile)["_name_sequence"] = map("{:08}".format, itertools.count())
    if _is_seeded:
        random.seed(0)
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(0)
