"""Prints the symbol that each descriptor's entry offset, and each s_getpc sequence, leads to."""

import re
import subprocess
import sys


def run(*command):
    return subprocess.run(
        [*command, sys.argv[1]], capture_output=True, text=True, check=True
    ).stdout


symbols = {int(line.split()[0], 16): line.split()[2] for line in run("llvm-nm").splitlines()}
rows = re.findall(r"^ +(\w+) ((?:\w+ )+)", run("llvm-objdump", "-s", "-j", ".rodata"), re.MULTILINE)
start, constants = int(rows[0][0], 16), bytes.fromhex("".join(data for _, data in rows))

for address, name in sorted(symbols.items(), key=lambda symbol: symbol[1]):
    if name.endswith(".kd"):
        offset = constants[address - start + 16 :][:8]
        print(name, "->", symbols[address + int.from_bytes(offset, "little", signed=True)])

SEQUENCE = r"s_getpc_b64.*\n.*s_add_u32.*// (\w+): \w+ (\w+)\n.*s_addc_u32.*// \w+: \w+ (\w+)"
for after, low, high in re.findall(SEQUENCE, run("llvm-objdump", "-d")):
    print("code ->", symbols[(int(after, 16) + int(high + low, 16)) % 2**64])
