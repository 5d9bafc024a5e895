"""The shapes to benchmark."""

import csv
from dataclasses import dataclass
from pathlib import Path

from peers.problems import Matmul

CHIPS = ["gfx942", "gfx950", "gfx1100", "gfx1201"]


@dataclass(frozen=True)
class Row:
    group: str
    problem: Matmul

    def __str__(self) -> str:
        p = self.problem
        return f"{p.m}x{p.n}x{p.k} {p.dtype} {p.layout}"


def read_workload(path: Path) -> list[Row]:
    lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
    rows = []
    for row in csv.DictReader(lines):
        if row["type"] not in ("f16", "bf16"):
            raise ValueError(f"the type must be f16 or bf16, not {row['type']}")
        m, n, k = (int(row[size]) for size in "mnk")
        rows.append(Row(row["class"], Matmul(m, n, k, row["type"], row["type"], row["layout"])))
    if not rows:
        raise ValueError(f"{path} has no rows")
    return rows
