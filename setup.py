"""Installs the five parts under the `flowlaw` name, and `api/` as `flowlaw` itself."""

from pathlib import Path

from setuptools import setup

PARTS = {"flowlaw": "api"} | {
    f"flowlaw.{part}": part for part in ("checkers", "proofs", "generators", "semantics", "spec")
}

folders = {
    ".".join([package, *marker.parent.relative_to(root).parts]): marker.parent.as_posix()
    for package, root in PARTS.items()
    for marker in sorted(Path(root).rglob("__init__.py"))
}

setup(
    packages=list(folders),
    package_dir=folders,
    package_data={"flowlaw": ["py.typed"], "flowlaw.spec.meteor": ["*.lark"]},
)
