"""Compiles the same LLVM IR for a GPU and for the host, and requires the same bits from both.

    against_host.py CHIP [LLC OPTION...]

Each operation runs on values that differ by lane, for the vector ALU, and on values that a whole
workgroup shares, for the scalar one.
"""

import itertools
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROWS = 1024
UNIFORM_ROWS = 512
FLOATS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
SCALARS = ["i8", "i16", "i32", "i64", *FLOATS]
VECTORS = ["<4 x i8>", "<2 x i16>", "<2 x half>", "<2 x float>"]

# An operation is a sequence of steps on %a, %b and %c, of type T. %1 is its first step's result,
# and the last step's is the one compared. B is i1 in T's shape, and K(n) a constant T.
SHIFT = "and T %b, K(WIDTH)"
DIVISOR = "lshr T %b, K(2); or T %1, K(1); xor T %2, %2; sub T %3, %2; add T %4, K(-1)"
INTEGER_OPERATIONS = [
    *(f"{op} T %a, %b" for op in ["add", "sub", "mul", "and", "or", "xor"]),
    *(
        f"{op} T %a, K({n})"
        for op in ["add", "mul", "xor", "udiv", "sdiv", "srem"]
        for n in (7, -100)
    ),
    *(f"{SHIFT}; {op} T %a, %1" for op in ["shl", "lshr", "ashr"]),
    *(f"{DIVISOR}; {op} T %a, %5" for op in ["sdiv", "srem"]),
    *(f"or T %b, K(1); {op} T %a, %1" for op in ["udiv", "urem"]),
    *(f"@{op}(T %a, T %b)" for op in ["smin", "smax", "umin", "umax"]),
    *(f"@{op}.sat(T %a, T %b)" for op in ["sadd", "uadd", "ssub", "usub"]),
    *(f"@{op}(T %a, i1 0)" for op in ["abs", "ctlz", "cttz"]),
    *(f"@{op}(T %a)" for op in ["ctpop", "bitreverse"]),
    *(f"@{op}(T %a, T %b, T %c)" for op in ["fshl", "fshr"]),
    *(
        f"icmp {test} T %a, %b; select B %1, T %c, T K(5)"
        for test in ["eq", "ne", "slt", "sle", "sgt", "ult", "uge"]
    ),
    *(
        f"{first} T %a, %b; {second} T %1, %c"
        for first, second in itertools.product(
            ["add", "mul", "and", "or", "xor"], ["add", "or", "xor"]
        )
    ),
    *(
        f"@{first}(T %a, T %b); @{second}(T %1, T %c)"
        for sign in "su"
        for first, second in itertools.product((f"{sign}min", f"{sign}max"), repeat=2)
    ),
    "@smax(T %a, T K(-9)); @smin(T %1, T K(50))",
    "shl T %a, K(3); add T %1, %b",
    "lshr T %a, K(2); and T %1, K(15)",
    "shl T %a, K(2); ashr T %1, K(5)",
    "xor T %a, K(-1); and T %1, %b; and T %a, %c; or T %2, %3",
]
WORD_OPERATIONS = [
    "@bswap(T %a)",
    "and T %a, 16777215; and T %b, 16777215; mul T %1, %2; add T %3, %c",
    "ashr T %a, 8; ashr T %b, 8; mul T %1, %2; add T %3, %c",
    "lshr T %a, 16; and T %b, 255; add T %1, %2",
    "and T %a, 65280; lshr T %b, 24; shl T %c, 16; or T %1, %2; or T %4, %3",
    *(
        f"{extend} T %a to i64; {extend} T %b to i64; mul i64 %1, %2; lshr i64 %3, {shift}; "
        "trunc i64 %4 to T"
        for extend in ("zext", "sext")
        for shift in (9, 32)
    ),
]
FLOAT_OPERATIONS = [
    *(f"{op} T %a, %b" for op in ["fadd", "fsub", "fmul"]),
    *(f"{op} T %a, K({n})" for op in ["fadd", "fmul"] for n in ("-4.0", "0.5", "3.0")),
    "fneg T %a; @fabs(T %b); fmul T %1, %2",
    *(f"@{op}(T %a)" for op in ["floor", "ceil", "trunc", "roundeven", "round"]),
    *(f"@{op}(T %a, T %b)" for op in ["minimum", "maximum", "copysign"]),
    # Which zero these give, and what a signalling NaN does to them, is left open.
    *(f"fadd T %a, K(0.0); fadd T %b, K(0.0); @{op}(T %1, T %2)" for op in ["minnum", "maxnum"]),
    "@maximum(T %a, T %b); @maximum(T %1, T %c)",
    "@maximum(T %a, T %b); @minimum(T %1, T %c)",
    *(
        f"fcmp {test} T %a, %b; select B %1, T %c, T K(1.0)"
        for test in ["oeq", "one", "olt", "oge", "ord", "uno", "une", "ule", "ugt"]
    ),
    "fdiv T %a, %b",
    "@sqrt(T %a)",
]
# A host may round a narrower fused product twice.
WIDE_FLOAT_OPERATIONS = [
    "@fma(T %a, T %b, T %c)",
    "@fma(T %a, T K(3.0), T %c)",
    "@fma(T %a, T %b, T K(3.0))",
]
CLASS_OPERATIONS = [
    f"call i1 @llvm.is.fpclass(T %a, i32 {classes}); select B %1, T K(1.0), T K(2.0)"
    for classes in (0x90, 0x204, 0x109, 0x22)
]


def element(type_):
    return type_.strip("<>").split()[-1]


def bits(type_):
    count = int(type_[1]) if type_.startswith("<") else 1
    return count * (FLOATS.get(element(type_)) or int(element(type_)[1:]))


def operations():
    """Yields the operand type, the steps, and the result type."""
    for type_ in SCALARS + VECTORS:
        if type_ == "bfloat":  # Its arithmetic is that of float.
            continue
        chosen = FLOAT_OPERATIONS if element(type_) in FLOATS else INTEGER_OPERATIONS
        chosen = chosen + WORD_OPERATIONS * (type_ == "i32")
        chosen += WIDE_FLOAT_OPERATIONS * (element(type_) in ("float", "double"))
        chosen += CLASS_OPERATIONS * (type_ in ("half", "float", "double"))
        yield from ((type_, steps, type_) for steps in chosen)
    for narrow in ("half", "bfloat"):
        yield narrow, "fpext T %a to float", "float"
        yield "float", f"fptrunc T %a to {narrow}", narrow
        yield "<2 x float>", f"fptrunc T %a to <2 x {narrow}>", f"<2 x {narrow}>"
        widen = "; ".join(f"fpext T %{name} to float" for name in "abc")
        yield narrow, f"{widen}; call float @llvm.fma(float %1, float %2, float %3)", "float"
    yield "float", "fpext T %a to double", "double"
    yield "double", "fptrunc T %a to float", "float"
    for integer, real in itertools.product(SCALARS[:4], ("half", "float", "double")):
        for sign in "su":
            yield integer, f"{sign}itofp T %a to {real}", real
            yield real, f"call {integer} @llvm.fpto{sign}i.sat(T %a)", integer


def expand(number, type_, steps, result):
    """The IR of one operation, which stores its result's bits to slot `number` of %out."""
    name = f"%op{number}."
    vector = type_.startswith("<")
    lines = []
    for operand in "abc":
        lines.append(
            f"{name}{operand}.in = load T, ptr addrspace(SPACE) %{operand}.{element(type_)}"
        )
    for index, step in enumerate(steps.split("; "), 1):
        step = re.sub(r"^@", "call T @llvm.", step)
        step = re.sub(r"%([abc])\b", rf"{name}\1.in", re.sub(r"%(\d)", rf"{name}\1", step))
        lines.append(f"{name}{index} = {step}")
    value = f"{name}{index}"
    if element(result) in FLOATS:  # All NaNs count as one value.
        word = result.replace(element(result), f"i{bits(element(result))}")
        lines.append(f"{name}nan = fcmp uno {result} {value}, {value}")
        lines.append(f"{name}bits = bitcast {result} {value} to {word}")
        lines.append(
            f"{name}tidy = select B {name}nan, {word} {constant(word, -1)}, {word} {name}bits"
        )
        result = word
        value = f"{name}tidy"
    lines.append(f"{name}to = getelementptr i64, ptr addrspace(SPACE) %out, i32 {number}")
    lines.append(f"store {result} {value}, ptr addrspace(SPACE) {name}to")
    text = "\n".join(lines).replace("WIDTH", str(bits(element(type_)) - 1))
    text = re.sub(r"K\((.*?)\)", lambda match: constant(type_, match[1]), text)
    return re.sub(r"\bT\b", type_, re.sub(r"\bB\b", f"<{type_[1]} x i1>" if vector else "i1", text))


def constant(type_, value):
    return f"splat ({element(type_)} {value})" if type_.startswith("<") else value


def function(space, cases):
    """Computes row %row. A row of input holds 8 bytes of each scalar type for each operand."""
    lines = [
        f"define internal void @row(ptr addrspace({space}) noalias %inputs, "
        f"ptr addrspace({space}) noalias %outputs, i32 %row) alwaysinline {{",
        f"%in = getelementptr [{3 * len(SCALARS)} x i64], ptr addrspace(SPACE) %inputs, i32 %row",
        f"%out = getelementptr [{len(cases)} x i64], ptr addrspace(SPACE) %outputs, i32 %row",
    ]
    for slot, (type_, operand) in enumerate(itertools.product(SCALARS, "abc")):
        lines.append(
            f"%{operand}.{type_} = getelementptr i64, ptr addrspace(SPACE) %in, i32 {slot}"
        )
    for number, case in enumerate(cases):
        lines.append(expand(number, *case))
    return "\n".join([*lines, "ret void\n}\n"]).replace("SPACE", str(space))


KERNEL = """
define amdgpu_kernel void @{name}(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) {{
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, 64
  %varying = add i32 %first, %lane
  %uniform = add i32 %group, 0
  call void @row(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %{name})
  ret void
}}
"""

HOST = """
@in = global [{inputs} x i8] zeroinitializer, align 8
@out = global [{outputs} x i8] zeroinitializer, align 8
declare i64 @read(i32, ptr, i64)
declare i64 @write(i32, ptr, i64)
define i32 @main() {{
entry:
  call i64 @read(i32 0, ptr @in, i64 {inputs})
  br label %loop
loop:
  %row = phi i32 [0, %entry], [%next, %loop]
  call void @row(ptr @in, ptr @out, i32 %row)
  %next = add i32 %row, 1
  %more = icmp ult i32 %next, {rows}
  br i1 %more, label %loop, label %done
done:
  call i64 @write(i32 1, ptr @out, i64 {outputs})
  ret i32 0
}}
"""


def values(type_, generator):
    """Rows of 8 bytes: the edges of the type's range, ordinary values, and random bits."""
    width = bits(type_)
    word = np.dtype(f"u{width // 8}")
    shape = (ROWS, 64 // width)
    noise = generator.integers(0, 2**width, shape, word)
    top = 2 ** (width - 1)
    if type_ in FLOATS:
        unit = 2 ** {"half": 10, "bfloat": 7, "float": 23, "double": 52}[type_]
        one = (top - unit) // 2 // unit * unit
        edges = [0, 1, unit - 1, unit, one, one - unit, one + unit // 2, top - unit - 1, top - unit]
        edges += [top - 1, one + 2**15 % unit, one + 2**12 % unit]
        edges += [edge + top for edge in edges]
        ordinary = (noise & word.type(top + 8 * unit - 1)) + word.type(one - 2 * unit)
    else:
        edges = [0, 1, 2, 7, top - 1, top, top + 1, 2 * top - 1, 2 * top - 2, 2 ** (width // 2)]
        ordinary = noise >> generator.integers(0, width, shape, word)
    kinds = [generator.choice(np.array(edges, word), shape), ordinary, noise]
    return np.choose(generator.integers(0, 3, shape), kinds).view(np.uint64)


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, **options)


def without_bfloat_hardware(type_, steps, result):
    """Some hosts have an instruction that narrows to bfloat, and it flushes denormals."""
    if element(result) == "bfloat":
        word, half = (type_.replace("float", name) for name in ("i32", "i16"))
        steps = (
            f"bitcast T %a to {word}; lshr {word} %1, {constant(word, 16)}; "
            f"and {word} %2, {constant(word, 1)}; add {word} %3, {constant(word, 0x7FFF)}; "
            f"add {word} %1, %4; lshr {word} %5, {constant(word, 16)}; fcmp uno T %a, %a; "
            f"select B %7, {word} {constant(word, -1)}, {word} %6; trunc {word} %8 to {half}; "
            f"bitcast {half} %9 to {result}"
        )
    return type_, steps, result


def on_host(cases, inputs, folder):
    cases = [without_bfloat_hardware(*case) for case in cases]
    sizes = {"inputs": inputs.nbytes, "outputs": ROWS * len(cases) * 8, "rows": ROWS}
    (folder / "host.ll").write_text(function(0, cases) + HOST.format(**sizes))
    inputs.tofile(folder / "in")
    with (folder / "in").open("rb") as source, (folder / "out").open("wb") as sink:
        run("lli", "-O1", folder / "host.ll", stdin=source, stdout=sink)
    return np.fromfile(folder / "out", np.uint64).reshape(ROWS, -1)


def run_kernel(source, kernel, groups, block, inputs, outputs, folder, chip, options):
    """Compiles a kernel in LLVM IR, and returns `outputs` as it leaves them."""
    (folder / "gpu.ll").write_text(source)
    target = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={chip}", *options]
    run("llc", *target, "-filetype=obj", "gpu.ll", "-o", "gpu.o", cwd=folder)
    run("ld.lld", "-shared", "gpu.o", "-o", "gpu.hsaco", cwd=folder)
    np.save(folder / "in.npy", inputs)
    np.save(folder / "out.npy", outputs)
    launch = [f"--kernel={kernel}", f"--grid={groups},1,1", f"--block={block},1,1"]
    arguments = ["--device=sim", "--arg=in.npy", "--arg=out.npy:out.npy"]
    run("ck-run", "gpu.hsaco", *launch, *arguments, cwd=folder, stdout=subprocess.DEVNULL)
    return np.load(folder / "out.npy")


def on_simulator(cases, inputs, folder, kernel, chip, options):
    rows, block = (ROWS, 64) if kernel == "varying" else (UNIFORM_ROWS, 1)
    source = function(1, cases) + KERNEL.format(name=kernel)
    outputs = np.zeros((rows, len(cases)), np.uint64)
    return run_kernel(source, kernel, rows // block, block, inputs, outputs, folder, chip, options)


def main(chip, *options):
    generator = np.random.default_rng(0)
    cases = list(operations())
    inputs = np.hstack([values(type_, generator) for type_ in SCALARS for _ in "abc"])
    wrong = 0
    with tempfile.TemporaryDirectory() as name:
        expected = on_host(cases, inputs, Path(name))
        for kernel in ("varying", "uniform"):
            found = on_simulator(cases, inputs, Path(name), kernel, chip, options)
            differs = found != expected[: len(found)]
            for number in np.flatnonzero(differs.any(0)):
                row, (type_, steps, _) = differs[:, number].argmax(), cases[number]
                slot = 3 * SCALARS.index(element(type_))
                operands = " ".join(f"{word:x}" for word in inputs[row, slot : slot + 3])
                print(f"{kernel} {type_} `{steps}` of {operands}", end=" ")
                print(f"gives {found[row, number]:x}, not {expected[row, number]:x}")
                wrong += 1
    print(f"{len(cases)} operations, {wrong} wrong")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
