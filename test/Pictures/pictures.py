# RUN: %python %s %root/examples
"""Each picture is well-formed, and its boxes say what the attribute or the partition means."""

import collections
import re
import subprocess
import sys
from xml.etree import ElementTree

MATMUL, DYNAMIC = f"{sys.argv[1]}/matmul.mlir", f"{sys.argv[1]}/linear_gelu.mlir"


def draw(*arguments, **options):
    return subprocess.run(["ck-draw", *arguments], capture_output=True, text=True, **options)


def tooltips(*arguments, **options):
    done = draw(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return [each.text for each in ElementTree.fromstring(done.stdout).findall(".//{*}title")]


def distributions():
    text = "wave = [d0:4*32], lane = [d0:16*2, d1:4*8], register = [d0:2*1, d1:8*1]"
    boxes = tooltips("distribution", f"#ck.distribution<{text}>")
    assert len(boxes) == 128 * 32 and "[35,9]: wave 1, lane 5, register 9" in boxes
    text = "wave = [d0:3*1], lane = [copies:32, d2:2*1], register = [d1:5*1]"
    assert "[2,4,1]: wave 2, lane 1, register 4" in tooltips(
        "distribution", f"#ck.distribution<{text}>"
    )
    boxes = tooltips("instruction", "mfma_16x16x16_f16", "--target=gfx942")
    assert len(boxes) == 3 * 256 and "[6,3]: wave 0, lane 19, register 2" in boxes[512:]


def banks():
    layout = "#ck.shared_layout<inner = 1, panel = 64, swizzle = [0, 0, 0, 0, 0, 0, 8]>"
    assert "[1,0]: byte 144, bank 4" in tooltips(
        "lds", layout, "--tile=2x64xf16", "--target=gfx942"
    )
    assert "[1,0]: byte 144, bank 36" in tooltips(
        "lds", layout, "--tile=2x64xf16", "--target=gfx950"
    )


def partitions():
    for config, counts in {
        "partition=data-parallel": {12},
        "partition=persistent,workgroups=8": {24, 36},
        "partition=split-k,splits=3": {4},
        "partition=stream-k,sharing=all,workgroups=14": {17, 18},
        "partition=stream-k,sharing=remainder,persistent=true,workgroups=8": {30},
    }.items():
        steps, loads = [], collections.Counter()
        config = f"--config=tile=128x128x32,pipeline=compute-v3,{config}"
        for box in tooltips("partition", MATMUL, "--target=gfx942", config):
            workgroup, *tile, first, last = map(int, re.findall(r"\d+", box))
            steps += [(*tile, step) for step in range(first, last + 1)]
            loads[workgroup] += last + 1 - first
        assert len(steps) == len(set(steps)) == 20 * 12, config
        assert set(loads.values()) == counts, (config, loads)


def names_stay_text():
    with open(MATMUL) as file:
        source = file.read().replace("@main", r'@"<script>&\01\FF"')
    assert tooltips("partition", "-", "--target=gfx942", input=source)


def refusals():
    huge = "#ck.distribution<wave = [], lane = [d0:64*1], register = [d1:2048*1]>"
    for arguments, message in [
        (["distribution", "42"], "expected #ck.distribution<...>"),
        (["distribution", huge], "from 1 to 65536 elements"),
        (["lds", "#ck.shared_layout<inner = 1, panel = 7>", "--tile=4x8xf16"], "must divide"),
        (["lds", "#ck.shared_layout<inner = 0, panel = 1>"], "a tile such as 32x64xf16"),
        (["instruction", "none"], "gfx942 has no instruction 'none'"),
        (["partition", DYNAMIC], "needs static sizes"),
        (["partition", MATMUL, "--kernel=other"], "name one of the kernels: main"),
    ]:
        done = draw(*arguments, "--target=gfx942")
        assert done.returncode == 1 and message in done.stderr, (arguments, done.stderr)


for check in (distributions, banks, partitions, names_stay_text, refusals):
    check()
