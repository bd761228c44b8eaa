"""Where tasks run, and the inverted tree that joins them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace

from flowlaw.spec.collectives.arguments import refuse, require_count, task_ids


@dataclass(frozen=True)
class Tree:
    root: int
    children: Mapping[int, Sequence[int]]  # of every task


@dataclass(frozen=True, repr=False)
class Placement:
    """The worker of each task, and the machine of each worker (one machine, if left out).

    `root` is the sink of a Reduce or Gather, and the sender of a Broadcast. Without one, it is a
    hidden task on the worker of the operator's first task. The degrees say how many workers of its
    machine, and how many other machines, send to one head.
    """

    workers: Mapping[int, int]
    machines: Mapping[int, int] = field(default_factory=dict)
    _: KW_ONLY
    root: int | None = None
    worker_degree: int = 2
    machine_degree: int = 2

    def __post_init__(self) -> None:
        for name, owner, place in ("workers", "task", "worker"), ("machines", "worker", "machine"):
            places = getattr(self, name)
            if not isinstance(places, Mapping):
                refuse(f"{name} is a dict from each {owner} to its {place}, not {places!r}")
            for key, value in places.items():
                require_count(f"the id of a {owner}", key, least=0)
                require_count(f"the {place} of {owner} {key}", value, least=0)
            object.__setattr__(self, name, dict(places))
        if not self.workers:
            refuse("a placement needs at least one task")
        if self.machines and (homeless := {*self.workers.values()} - {*self.machines}):
            refuse(f"worker {min(homeless)} is on no machine")
        if self.root is not None:
            require_count("root", self.root, least=0)
            if self.root not in self.workers:
                refuse(f"the root, task {self.root}, is on no worker")
        require_count("worker_degree", self.worker_degree)
        require_count("machine_degree", self.machine_degree)

    def __repr__(self) -> str:
        named = ((f.name, getattr(self, f.name), f.default) for f in fields(self) if f.kw_only)
        places = [repr(some) for some in (self.workers, self.machines) if some]
        changed = [f"{name}={value}" for name, value, default in named if value != default]
        return f"Placement({', '.join(places + changed)})"

    def parents(self, tasks: Iterable[int] | None = None) -> dict[int, int]:
        """Return the task that each of `tasks` (by default, all) sends to in a Reduce."""
        tree = tree_of(self, task_ids("tasks", list(self.workers) if tasks is None else tasks))
        return {child: head for head, children in tree.children.items() for child in children}


def together(tasks: Iterable[int]) -> Placement:
    return Placement(dict.fromkeys(tasks, 0))


def machine_of(placement: Placement, worker: int) -> int:
    return placement.machines.get(worker, 0)


def rooted(placement: Placement, tasks: Iterable[int]) -> Placement:
    """Return `placement` with a root: its own, or a hidden task beside the first of `tasks`."""
    if not isinstance(placement, Placement):
        refuse(f"placement is a Placement, not {placement!r}")
    if not (members := list(tasks)):
        refuse("a tree needs at least one task")
    if unplaced := {*members} - {*placement.workers}:
        refuse(f"task {min(unplaced)} is on no worker of the placement")
    if placement.root is not None:
        return placement
    hidden = max(placement.workers) + 1
    workers = {**placement.workers, hidden: placement.workers[members[0]]}
    return replace(placement, workers=workers, root=hidden)


def tree_of(placement: Placement, tasks: Sequence[int]) -> Tree:
    """Join `tasks` and the root: a star in each worker, a heap in each machine, one over all."""
    placement = rooted(placement, sorted(tasks))
    root, workers = placement.root, placement.workers
    assert root is not None
    children: dict[int, list[int]] = {task: [] for task in (root, *sorted(tasks))}

    def head_of(members: Sequence[int], degree: int) -> int:
        for position, member in enumerate(members[1:]):
            children[members[position // degree]].append(member)
        return members[0]

    def neighbours(members: Iterable[int], place: Callable[[int], int]) -> list[list[int]]:
        places: dict[int, list[int]] = {}
        for member in members:
            places.setdefault(place(member), []).append(member)
        return [places.pop(place(root)), *(places[key] for key in sorted(places))]

    by_worker = neighbours(children, workers.__getitem__)
    worker_heads = [head_of(members, len(members)) for members in by_worker]
    by_machine = neighbours(worker_heads, lambda task: machine_of(placement, workers[task]))
    machine_heads = [head_of(members, placement.worker_degree) for members in by_machine]
    return Tree(head_of(machine_heads, placement.machine_degree), children)
