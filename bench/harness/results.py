"""What the benchmark finds for a row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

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
    #: Known only for this project's kernels.
    floor: float | None = None
    #: The share of the longest kernel's main loop for which the matrix units are busy.
    matrix_busy: float | None = None
    config: str = ""
    #: The longest kernel's clock.
    gigahertz: float = field(default=0, repr=False, compare=False)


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
    #: This project's time for a related problem, on the rows that a target compares with one.
    yardstick: Outcome | None = None
    #: By peer, the measured seconds that this project and the peer take to compile the row.
    compiles: Mapping[str, tuple[float, float]] = field(default_factory=dict)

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
