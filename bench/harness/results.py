"""What the benchmark finds for a row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from harness.workload import Row

OURS = "ck-mlir"
TUNED = "ck-mlir tuned"
IREE = "IREE"
TRITON = "Triton"
#: The better of Triton's configs that split k and those that do not.
TRITON_SPLIT = "Triton with split-K"
PEERS = (IREE, TRITON, TRITON_SPLIT)


@dataclass(frozen=True)
class Timing:
    """Modelled, for all of a program's launches."""

    microseconds: float
    #: Known only for code objects that have a launch plan.
    floor: float | None = None
    #: The share of the longest kernel's main loop for which the matrix units are busy.
    matrix_busy: float | None = None
    config: str = ""


@dataclass(frozen=True)
class Failure:
    reason: str


Outcome = Timing | Failure


def microseconds(outcome: Outcome) -> float:
    return outcome.microseconds if isinstance(outcome, Timing) else math.inf


@dataclass(frozen=True)
class Result:
    chip: str
    row: Row
    #: By compiler.
    outcomes: Mapping[str, Outcome]

    def time(self, compiler: str) -> float:
        """Infinite after a failure."""
        return microseconds(self.outcomes[compiler])

    @property
    def floor(self) -> float | None:
        """One for all compilers. Its clock is the one modelled for this project's kernel."""
        ours = self.outcomes[OURS]
        return ours.floor if isinstance(ours, Timing) else None

    @property
    def matrix_busy(self) -> float | None:
        ours = self.outcomes[OURS]
        return ours.matrix_busy if isinstance(ours, Timing) else None
