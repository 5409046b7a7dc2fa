"""Generates graphs by name, compares them, and shrinks those that differ."""

import traceback
from dataclasses import dataclass, field

from differential.case import Case
from differential.comparison import Difference, compare
from differential.compiled import Compiler
from differential.generators import find_generators
from differential.gradients import GRADIENT_MARK, PARTS, differentiate
from differential.graph import Graph
from differential.isolation import Crash, map_in_child
from differential.reference import Skip

_SHRINKING_ROUNDS = 3


@dataclass
class Trial:
    """A name is `module.generator.Op:seed`. That of a shrunk graph goes on with its choices: `:0,2,1`."""

    name: str
    choices: list[int] = field(default_factory=list)
    case: Case | None = None
    skipped: str = ""
    difference: Difference | None = None

    @property
    def generator(self) -> str:
        return self.name.partition(":")[0]


def _generate(name: str) -> Trial:
    generator_name, seed, *choices = name.split(":")
    replayed = [int(choice) for choice in choices[0].split(",")] if choices else None
    takes_gradients = seed.startswith(GRADIENT_MARK)
    graph = Graph(f"{generator_name}:{seed}", replayed, list(PARTS) if takes_gradients else [])
    trial = Trial(name, graph.choices)
    try:
        generator = find_generators([name.partition(".")[0]])[generator_name]
        fetches = generator.function(graph, generator.op)
        trial.case = differentiate(graph, fetches) if takes_gradients else graph.finish(fetches)
        trial.case.name = name
    except Skip as skip:
        trial.skipped = str(skip)
    except Exception:
        trial.difference = Difference("a fault in the generator", traceback.format_exc(-3))
    return trial


def run_trials(compiler: Compiler, names: list[str]) -> list[Trial]:
    trials = [
        Trial(name, skipped=f"TensorFlow got {result.reason}") if isinstance(result, Crash) else result
        for name, result in zip(names, map_in_child(_generate, names), strict=True)
    ]
    ready = [(trial, trial.case) for trial in trials if trial.case]
    for (trial, case), outcomes in zip(ready, compiler.run([case for _, case in ready]), strict=True):
        trial.difference = compare(case, outcomes)
    return trials


def _rename(trial: Trial, choices: list[int]) -> str:
    while len(choices) > 1 and choices[-1] == 0:
        choices = choices[:-1]
    return ":".join([*trial.name.split(":")[:2], ",".join(map(str, choices))])


def _measure(trial: Trial) -> tuple[int, int]:
    return sum(choice != 0 for choice in trial.choices), sum(trial.choices)


def shrink(compiler: Compiler, trial: Trial) -> Trial:
    """A round lowers each choice alone, and then combines more and more of the changes that still differ."""
    assert trial.difference is not None
    kind = trial.difference.kind

    def try_changes(changes: list[dict[int, int]]) -> list[tuple[dict[int, int], Trial]]:
        names = [
            _rename(trial, [change.get(place, choice) for place, choice in enumerate(trial.choices)])
            for change in changes
        ]
        results = zip(changes, run_trials(compiler, names), strict=True)
        return [pair for pair in results if pair[1].difference and pair[1].difference.kind == kind]

    for round_index in range(_SHRINKING_ROUNDS):
        divisor = 2 if round_index == _SHRINKING_ROUNDS - 1 else None
        lowered = {
            place: choice // divisor if divisor else 0 for place, choice in enumerate(trial.choices) if choice
        }
        alone = try_changes([{place: choice} for place, choice in lowered.items()])
        # A change moves the meaning of the choices after it, so the last ones are the safest to combine.
        kept = [pair for change, _ in reversed(alone) for pair in change.items()]
        together = try_changes([dict(kept[:count]) for count in range(2, len(kept) + 1)])
        trial = min([trial, *(result for _, result in alone + together)], key=_measure)
    return trial
