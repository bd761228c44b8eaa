"""Random walks that fire a transition, or a stretch of the walk, many times at once."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

from flowlaw.proofs.nets.system import Goal, Reached, Run, System, Weights

METHOD = "random walk"
LOOK_BACK = 400  # steps


class Walk:
    def __init__(self, system: System) -> None:
        self.system = system
        self.marking = list(system.initial)
        self.enabled = {t for t in system.transitions if system.enables(self.marking, t)}
        self.run: list[int | tuple[Run, int]] = []
        self.recent: list[tuple[int, int]] = []  # transitions and counts, since the last repeat
        self.is_crowded = any(tokens > 1 for tokens in self.marking)

    def _move(self, effect: Weights, times: int) -> None:
        for p, gain in effect.items():
            self.marking[p] += gain * times
            self.is_crowded |= self.marking[p] > 1
        for t in {t for p in effect for t in self.system.consumers[p]}:
            if self.system.enables(self.marking, t):
                self.enabled.add(t)
            else:
                self.enabled.discard(t)

    def _most_times(self, need: Weights, effect: Weights) -> int | None:
        """Return how often something that just fired, or can fire, can go on; None if for ever."""
        limits = (
            (self.marking[p] - need[p]) // -gain + 1 for p, gain in effect.items() if gain < 0
        )
        return min(limits, default=None)

    def fire(self, t: int, greedily: bool) -> None:
        effect = self.system.effects[t]
        times = (self._most_times(self.system.consumes[t], effect) or 1) if greedily else 1
        self._move(effect, times)
        self.run.append(t if times == 1 else ((t,), times))
        self.recent.append((t, times))

    def repeat(self, wants_pump: bool) -> Reached | None:
        """Repeat the recent stretch that can go on longest, or return one that pumps."""
        need: Weights = defaultdict(int)
        effect: Weights = defaultdict(int)
        best: tuple[int, int, Weights] = 3, 0, {}
        del self.recent[:-LOOK_BACK]
        for steps, (t, count) in enumerate(reversed(self.recent), 1):
            own = self.system.effects[t]
            for p, gain in own.items():
                effect[p] += gain * count
                need[p] = max(need[p] - gain * count, 0)
            for p, weight in self.system.consumes[t].items():
                need[p] = max(need[p], weight + (count - 1) * max(-own.get(p, 0), 0))
            times = self._most_times(need, effect)
            if times is None:
                if wants_pump and any(effect.values()):
                    return Reached(METHOD, self.run[:-steps], self.run[-steps:])
            elif times > best[0]:
                best = times, steps, dict(effect)
        times, steps, gains = best
        if steps:
            self._move(gains, times)
            self.run[-steps:] = [(self.run[-steps:], times + 1)]
            self.recent.clear()
        return None

    def meets(self, goal: Goal) -> bool:
        if goal.kind == "dead":
            return not self.enabled and tuple(self.marking) != goal.marking
        if goal.kind == "marking":
            return tuple(self.marking) == goal.marking
        return goal.kind == "crowded" and self.is_crowded


def wander(system: System, goal: Goal, steps: int, random: Random) -> Reached | None:
    """Look for `goal` on walks of several styles, of about `steps` steps in all."""
    longest = max(steps // 10, 1)
    while steps > 0:
        walk = Walk(system)
        greed = random.choice((0, 0.5, 1))
        # Uneven odds starve parts of the net, which fair walks seldom do.
        skew = random.choice((0, 2, 8))
        odds = [random.uniform(0.05, 1) ** skew for _ in system.transitions]
        for step in range(1, longest + 1):
            if not walk.enabled or walk.meets(goal):
                break
            steps -= 1
            choices = sorted(walk.enabled)
            (t,) = random.choices(choices, [odds[t] for t in choices])
            walk.fire(t, random.random() < greed)
            if step % 100 == 0 and not walk.meets(goal):
                if pump := walk.repeat(goal.kind == "pump"):
                    return pump
        if walk.meets(goal):
            return Reached(METHOD, walk.run)
        steps -= 10
    return None


def schedule(system: System, counts: Sequence[int], steps: int, random: Random) -> Run | None:
    """Look for a run that fires each transition as often as `counts` says."""
    # A place for each transition holds the firings that it has left.
    first = len(system.places)
    rationed = System(
        [*system.places, *map(str, system.transitions)],
        (*system.initial, *counts),
        [{**takes, first + t: 1} for t, takes in enumerate(system.consumes)],
        system.produces,
    )
    end = [
        tokens + sum(counts[t] * gain for t, gain in row.items())
        for tokens, row in zip(system.initial, system.changers, strict=True)
    ]
    found = wander(rationed, Goal("marking", (*end, *[0] * len(counts))), steps, random)
    return found.run if found else None
