"""Profiles a few instructions, wrapped in a kernel as launch.py does it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "Inputs"))

from launch import assemble, wave_size


def profile(body, chip="gfx942", waves=4, groups=1, size=1 << 32, options=()):
    """What the model says of the kernel. `in` and `out` each hold `size` bytes of zeros."""
    with tempfile.TemporaryDirectory() as folder:
        assemble(body, chip, Path(folder))
        shape = [f"--grid={groups}", f"--block={waves * wave_size(chip)}"]
        command = ["ck-run", "test.hsaco", "--device=sim", "--kernel=test", "--profile=json"]
        command += [*shape, f"--arg=zeros={size}", f"--arg=zeros={size}", *options]
        return json.loads(subprocess.check_output(command, cwd=folder))["kernels"][0]


def loop(body, trips=1000, counter="s20"):
    label = f".L{counter}"
    return f"""
        s_mov_b32 {counter}, {trips}
        {label}:
        {body}
        s_sub_u32 {counter}, {counter}, 1
        s_cmp_lg_u32 {counter}, 0
        s_cbranch_scc1 {label}
    """
