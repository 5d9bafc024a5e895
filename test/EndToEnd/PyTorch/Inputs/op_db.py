"""op_db.py [options] [NAME...]: PyTorch's own operator tests, through torch.compile, beside eager.

A sample is run as it is, with its gradients, and again with edge values in its first tensor. A
result is right if it is close to eager's, or no further than eager's from the result in f64. It
prints each wrong result and each crash, and then how many samples ran wholly in our kernels.
"""

import argparse
import gc
import json
import logging
import math
import multiprocessing
import multiprocessing.connection
import random
import sys
import warnings
from collections import Counter
from functools import partial

import torch
from torch.testing._internal import common_methods_invocations
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

import ck_mlir.torch

# It hides from the generator's state that an op is random, and random numbers are not eager's.
common_methods_invocations.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)

TOLERANCES = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}
EDGES = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 6e4, -6e4, 1e-4, 100.0]
#: Their results are not defined by their inputs.
UNDEFINED = "empty empty_like empty_permuted empty_strided new_empty new_empty_strided".split()
#: These do not say which of several equal elements they pick.
TIES = "topk kthvalue median nanmedian mode sort msort".split()
#: With an infinity, these give it or NaN, by the order of their arithmetic. They get NaN alone.
NO_INFINITY = """var_mean std_mean native_layer_norm native_group_norm native_batch_norm bilinear
    _native_batch_norm_legit _batch_norm_with_update batch_norm group_norm instance_norm nll_loss
    cross_entropy""".split()
#: These have no one result for NaN either.
FINITE = (
    # C++ leaves the conversion undefined.
    "byte char short int long grid_sampler_2d grid_sampler_3d grid_sample "
    # Whether padding and masked scores are multiplied depends on the library.
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d "
    "scaled_dot_product_attention "
    # PyTorch's decomposition multiplies by a mask where its kernel skips.
    "multi_margin_loss multilabel_margin_loss"
).split()
#: The first two need sorted inputs, and eager's gradient of the last overflows.
NO_EDGES = "searchsorted bucketize soft_margin_loss".split()
#: A fused kernel rounds its weights and their gradients, which eager's plain ops do not.
ROUGH = {"nn.functional.scaled_dot_product_attention": 8}
AOT_EAGER = torch._dynamo.lookup_backend("aot_eager")
TRACING_DIFFERS = "the traced graph differs from eager with PyTorch's own kernels"


def is_core(op):
    packet = getattr(torch.ops.aten, op.aten_name or op.name.rpartition(".")[2], None)
    overloads = packet.overloads() if hasattr(packet, "overloads") else []
    return any(torch.Tag.core in getattr(packet, name).tags for name in overloads)


def is_float(x):
    return isinstance(x, torch.Tensor) and x.is_floating_point() and x.layout == torch.strided


def has_ties(x):
    return x.nan_to_num(7).unique().numel() < x.numel()


def edges_for(op):
    name = op.name.rpartition(".")[2]
    if name in NO_EDGES:
        return []
    return EDGES[3:] if name in FINITE else [math.nan, *EDGES[3:]] if name in NO_INFINITY else EDGES


def with_edges(leaves, edges, rng):
    """Half of the first tensor's elements become edge values, and a few of any other's."""
    changed, share = [], 0.5
    for x in leaves:
        if is_float(x) and x.numel() > 0:
            x = copy_of(x)
            for _ in range(math.ceil(share * min(x.numel(), 64) - rng.random() / 2)):
                x.data[tuple(map(rng.randrange, x.shape))] = rng.choice(edges)
            share = 0.1
        changed.append(x)
    return changed


def copy_of(x, dtype=None):
    """With the same strides and offset, in the whole of its storage."""
    if not isinstance(x, torch.Tensor) or x.layout != torch.strided or x.is_conj():
        return x
    whole = torch.empty(0, dtype=x.dtype).set_(x.untyped_storage().clone())
    whole = whole.to(dtype) if dtype and is_float(x) else whole
    own = whole.as_strided(x.shape, x.stride(), x.storage_offset())
    return own.detach().requires_grad_(x.requires_grad)


def outcome(function, leaves, dtype=None):
    """The results, the inputs afterwards, and their gradients."""
    inputs = [copy_of(x, dtype) for x in leaves]
    torch.manual_seed(0)
    results = function(*[x for x in inputs if isinstance(x, torch.Tensor)])
    ends = [x for x in results if is_float(x) and x.requires_grad]
    starts = [x for x in inputs if is_float(x) and x.requires_grad]
    gradients = []
    if ends and starts:
        seeds = [
            (torch.arange(x.numel()) * 7 % 9 / 4 - 0.75).view(x.shape).to(x.dtype) for x in ends
        ]
        gradients = torch.autograd.grad(ends, starts, seeds, materialize_grads=True)
    return results, [x for x in inputs if isinstance(x, torch.Tensor)] + list(gradients)


def difference(ours, eager, exact, tolerance, largest, excused):
    """Why `ours` is wrong, if it is. A sum of inputs up to `largest` may cancel."""
    if (ours.shape, ours.dtype) != (eager.shape, eager.dtype):
        return f"{ours.dtype}{list(ours.shape)} for {eager.dtype}{list(eager.shape)}"
    if eager.numel() == 0 or eager.layout != torch.strided:
        return None
    wide = torch.complex128 if eager.is_complex() else torch.float64
    got, wanted = ours.detach().to(wide), eager.detach().to(wide)
    tolerance = max(tolerance, TOLERANCES.get(eager.dtype, 0))
    scale = wanted[wanted.isfinite()].abs().median().nan_to_num().item()
    floor = tolerance * max(scale, 0.1) + largest * 2**-22
    close = {"rtol": tolerance, "atol": floor, "equal_nan": True}
    is_inexact = eager.is_floating_point() or eager.is_complex()
    is_right = torch.isclose(got, wanted, **close) if is_inexact else ours == eager
    is_right |= excused
    if not is_right.all() and (truth := exact()) is not None and truth.shape == eager.shape:
        truth = truth.detach().to(wide)
        is_right |= torch.isclose(got, truth.to(eager.dtype).to(wide), **close)
        errors = (wanted - truth).abs()
        if is_inexact and errors.isfinite().any():
            is_right |= (got - truth).abs() <= 2 * errors[errors.isfinite()].max()
    if is_right.all():
        return None
    place = tuple((~is_right).nonzero()[0].tolist())
    return f"{got[place].item()} for {wanted[place].item()} at {list(place)} of {list(eager.shape)}"


class Sample:
    """It is compiled once, for its own values and for the edge values."""

    def __init__(self, op, sample, options):
        self.op, self.options = op, options
        self.leaves, self.structure = pytree.tree_flatten(
            (sample.input, sample.args, sample.kwargs)
        )
        self.compiled = {}

    def function(self, *tensors):
        given = list(tensors)[::-1]
        filled = [given.pop() if isinstance(x, torch.Tensor) else x for x in self.leaves]
        first, args, kwargs = pytree.tree_unflatten(filled, self.structure)
        results = pytree.tree_leaves(self.op.op(first, *args, **kwargs))
        return [x for x in results if isinstance(x, torch.Tensor)]

    def compile(self, backend, tensors):
        """Dynamo would take most of the time, so it runs only to make sizes symbolic."""

        def function(*tensors):
            return self.function(*tensors)

        if self.options.dynamic:
            torch._dynamo.reset()
            whole = torch.compiler.allow_in_graph(function)
            return torch.compile(
                lambda *x: whole(*x), backend=backend, dynamic=True, fullgraph=True
            )
        graph = torch.fx.Graph()
        inputs = tuple(graph.placeholder(f"x{n}") for n in range(len(tensors)))
        graph.output(graph.call_function(function, inputs))
        return backend(torch.fx.GraphModule({}, graph), tensors)

    def through(self, backend):
        def run(*tensors):
            if backend not in self.compiled:
                self.compiled[backend] = self.compile(backend, tensors)
            return self.compiled[backend](*tensors)

        return run

    def ours(self, module, inputs):
        return ck_mlir.torch.backend(module, inputs, options={"target": self.options.target})

    def check(self, leaves, tolerance):
        """Gives what is wrong, and the fallbacks. None if eager refuses the values."""

        def exact(group, position):
            try:
                return outcome(self.function, leaves, torch.float64)[group][position]
            except Exception:
                return None

        try:
            eager = outcome(self.function, leaves)
            is_random = not torch.equal(torch.get_rng_state(), torch.manual_seed(0).get_state())
        except Exception:
            return None
        try:
            with ck_mlir.torch.report() as report:
                ours = outcome(self.through(self.ours), leaves)
        except Exception as error:
            try:
                outcome(self.through(AOT_EAGER), leaves)
            except Exception:
                return "", {"PyTorch cannot trace it": ""}
            return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}", {}
        places = [(group, position) for group in (0, 1) for position in range(len(eager[group]))]
        if self.op.name in UNDEFINED or is_random:
            places = []
        elif self.op.name in TIES and has_ties(leaves[0]):
            places = places[:1]
        floats = [x.detach().nan_to_num(0, 0, 0) for x in leaves if is_float(x) and x.numel()]
        largest = max((x.abs().max().item() for x in floats), default=0)
        # PyTorch's own kernels disagree on the gradient at a NaN.
        given = [x for x in leaves if is_float(x)]
        nans = [
            sum(y.isnan() for y in given if y.shape == x.shape) > 0
            for x in given
            if x.requires_grad
        ]
        first_gradient = sum(isinstance(x, torch.Tensor) for x in leaves)

        def first_wrong(expected):
            for group, position in places:
                pair = ours[group][position], expected[group][position]
                is_gradient = group == 1 and position >= first_gradient
                excused = nans[position - first_gradient] if is_gradient else False
                truth = partial(exact, group, position)
                if wrong := difference(*pair, truth, tolerance, largest, excused):
                    kind = "gradient" if is_gradient else ("result", "input")[group]
                    return f"{kind} {position - is_gradient * first_gradient}: {wrong}"
            return ""

        wrong = first_wrong(eager)
        # PyTorch's tracing replaces some ops before any back end sees them.
        if wrong and not first_wrong(outcome(self.through(AOT_EAGER), leaves)):
            return "", {**report.reasons, TRACING_DIFFERS: ""}
        return wrong, report.reasons


def run_op(op, options, send):
    edges = edges_for(op)
    for dtype in options.types:
        if dtype not in op.supported_dtypes("cpu"):
            continue
        rng = random.Random(f"{op.full_name} {dtype} {options.seed}")
        has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        given = list(op.sample_inputs("cpu", dtype, requires_grad=has_gradient))
        for number in sorted(rng.sample(range(len(given)), min(options.samples, len(given)))):
            sample = Sample(op, given[number], options)
            name = f"{op.full_name} {str(dtype).removeprefix('torch.')} {number}"
            cases = {name: sample.leaves}
            if dtype.is_floating_point and edges:
                cases[f"{name} edges"] = with_edges(sample.leaves, edges, random.Random(name))
            for case, leaves in cases.items():
                send({"started": case})
                if found := sample.check(leaves, TOLERANCES.get(dtype, 0) * ROUGH.get(op.name, 1)):
                    wrong, fallbacks = found
                    send(
                        {"case": case, "core": is_core(op), "wrong": wrong, "fallbacks": fallbacks}
                    )


def run_all(ops, options):
    """Each worker runs ops until one crashes it."""

    def work(pipe):
        while (index := pipe.recv()) is not None:
            run_op(ops[index], options, pipe.send)
            pipe.send({})

    def start():
        pipe, theirs = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(
            target=work, args=(theirs,), daemon=True
        ).start()
        theirs.close()
        give(pipe)

    def give(pipe):
        pipe.send(waiting[0] if waiting else None)
        if waiting:
            running[pipe] = ops[waiting.pop(0)].full_name
        else:
            running.pop(pipe, None)

    waiting, running = list(range(len(ops))), {}
    for _ in range(options.jobs):
        start()
    while running:
        for pipe in multiprocessing.connection.wait(running):
            try:
                message = pipe.recv()
            except EOFError:
                yield {"case": running.pop(pipe), "core": False, "wrong": "crash", "fallbacks": {}}
                start()
                continue
            if "started" in message:
                running[pipe] = message["started"]
            elif message:
                yield message
            else:
                give(pipe)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all ops")
    parser.add_argument("--core", action="store_true", help="only the ops of Core ATen")
    parser.add_argument("--every", type=int, default=1, help="only one op in so many")
    parser.add_argument("--samples", type=int, default=1000, help="the most for each op and type")
    parser.add_argument("--types", default="float32,float16,bfloat16")
    parser.add_argument("--dynamic", action="store_true", help="with symbolic sizes")
    parser.add_argument("--target", default="gfx942")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--log", type=argparse.FileType("w", 1), help="a line of JSON for each sample"
    )
    options = parser.parse_args()
    options.types = [getattr(torch, name) for name in options.types.split(",")]
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.set_num_threads(1)
    gc.freeze()

    ops = [op for op in op_db if not options.names or op.full_name in options.names]
    ops = [op for op in ops if is_core(op) or not options.core]
    counts = Counter()
    for result in run_all(ops[options.seed % options.every :: options.every], options):
        if options.log:
            print(json.dumps(result), file=options.log)
        if result["wrong"]:
            print(f"{result['case']}: {result['wrong']}", flush=True)
        is_ours = not result["fallbacks"] and not result["wrong"]
        counts.update(all=1, wrong=bool(result["wrong"]), ours=is_ours)
        counts.update(traced=TRACING_DIFFERS in result["fallbacks"])
        counts.update(core=result["core"], core_ours=result["core"] and is_ours)
    print(
        f"{counts['all']} samples, {counts['wrong']} wrong, {counts['ours']} wholly in our kernels"
    )
    print(f"{counts['traced']} for which {TRACING_DIFFERS}")
    print(f"Core ATen: {counts['core_ours'] / max(counts['core'], 1):.1%} of {counts['core']}")
    return bool(counts["wrong"])


if __name__ == "__main__":
    sys.exit(main())
