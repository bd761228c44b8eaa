"""Builds the net of a DataFrame job from its steps."""

from collections.abc import Sequence

from flowlaw.checkers.surveys.frame_steps import FrameStep
from flowlaw.spec.nets.flow import Item
from flowlaw.spec.nets.net import Place, Transition
from flowlaw.spec.nets.rolling import Roller


def flow_of(steps: Sequence[FrameStep]) -> tuple[dict[str, Place], list[Item]]:
    """Return a place for each step, and a transition for each but the sources, in their loops."""
    names = {step: f"d{number}" for number, step in enumerate(steps)}
    places = {
        name: Place(name, label=x.target or x.method, type=x.columns, is_output=x.is_output)
        for x, name in names.items()
    }
    transitions, sites = [], {}
    for step in (step for step in steps if step.operands):
        name, operands = f"t{names[step]}", tuple(names[x] for x in step.operands)
        transitions.append(
            Transition(name, {}, {names[step]: 1}, step.method, step.where, operands)
        )
        sites[name] = step.site
    return places, Roller(places, sites, transitions).roll_repeats(transitions)
