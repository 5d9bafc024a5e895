"""The summary's arithmetic, on times that can be checked by hand."""

# RUN: env PYTHONPATH=%root/bench %python %s

import unittest
from dataclasses import replace

from conv import Conv
from gemm import Gemm

from harness import report
from harness.results import IREE, OURS, TRITON, TRITON_SPLIT, TUNED, Failure, Result, Timing
from harness.summary import mean, progress
from harness.workload import Row
from peers.problems import Attention, Convolution, Matmul

verdicts = Gemm().verdicts
FAILED = Failure("out of luck")


def result(group, ours, others=None, busy=None, chip="gfx942"):
    """The floor is 90 microseconds."""
    outcomes = {OURS: ours if ours is FAILED else Timing(ours, 90, busy)}
    outcomes |= {name: t if t is FAILED else Timing(t) for name, t in (others or {}).items()}
    return Result(chip, Row(group, Matmul(1, 2, 3)), outcomes)


def verdict(words, *results):
    (found,) = (each for each in verdicts(results) if words in each.target)
    return found.figure, found.met


class Summary(unittest.TestCase):
    def test_means_are_geometric(self):
        self.assertAlmostEqual(mean([2, None, 8]), 4)
        self.assertIsNone(mean([None]))
        rows = result("deep", 90), result("deep", 360)
        self.assertEqual(verdict("deep: 75%", *rows), ("50.0%", False))

    def test_large_rows_need_more_of_the_floor(self):
        self.assertEqual(verdict("medium: 75%", result("medium", 100)), ("90.0%", True))
        self.assertEqual(verdict("large: 92%", result("large", 100)), ("90.0%", False))

    def test_busy_loops_are_asked_of_cdna_only(self):
        self.assertEqual(verdict("busy", result("large", 90, busy=0.99)), ("99.0%", True))
        self.assertEqual(verdict("busy", result("large", 90, busy=0.97)), ("97.0%", False))
        self.assertEqual(len(list(verdicts([result("large", 90, chip="gfx1100")]))), 1)

    def test_a_ratio_is_met_by_itself_or_near_the_floor(self):
        self.assertAlmostEqual(progress(result("deep", 300, {IREE: 600}), 2, IREE), 1)
        self.assertAlmostEqual(progress(result("deep", 100, {IREE: 100}), 2, IREE), 1)
        self.assertAlmostEqual(progress(result("deep", 200, {IREE: 300}), 2, IREE), 0.75)
        self.assertAlmostEqual(progress(result("deep", 125, {IREE: 125}), 2, IREE), 0.8)

    def test_the_ratio_pools_three_classes(self):
        rows = [result("skinny", 200, {IREE: 1600}), result("deep", 200, {IREE: 200})]
        rows += [result("medium", 200, {IREE: 90})]
        expected = "141.4% of that (2.83x; 1 of 2 rows meet it)"
        self.assertEqual(verdict("2x IREE", *rows), (expected, True))

    def test_split_k_counts_for_the_best_peer_but_not_the_ratio(self):
        row = result("deep", 208, {TRITON: 900, TRITON_SPLIT: 200})
        self.assertTrue(verdict("2x Triton", row)[1])
        self.assertFalse(verdict("best peer", row)[1])
        self.assertTrue(verdict("best peer", result("deep", 204, {TRITON_SPLIT: 200}))[1])

    def test_our_failure_misses_every_target(self):
        others = {IREE: 900, TUNED: 90}
        rows = [result("deep", 90, others), result("deep", FAILED, others)]
        self.assertEqual([each.met for each in verdicts(rows[:1])], [True] * 4)
        self.assertEqual([each.met for each in verdicts(rows)], [False] * 4)

    def test_a_peers_failure_is_shown_and_earns_nothing(self):
        rows = [result("deep", 300, {IREE: 300}), result("deep", 300, {IREE: FAILED})]
        expected = "50.0% of that (1.00x; 0 of 1 rows meet it)"
        self.assertEqual(verdict("2x IREE", *rows), (expected, False))
        self.assertIn("30.0% (1 missing)", report.classes({"gfx942": rows}))
        self.assertIn("| IREE | out of luck |", report.failures({"gfx942": rows}))

    def test_the_default_against_the_tuned_config(self):
        self.assertTrue(verdict("tuned", result("deep", 104, {TUNED: 100}))[1])
        self.assertFalse(verdict("tuned", result("deep", 106, {TUNED: 100}))[1])

    def test_a_convolution_against_our_gemm_and_irees_compile_time(self):
        row = replace(result("unet", 120), yardstick=Timing(100), compiles={IREE: (0.1, 0.4)})
        _, gemm, compiling = Conv().verdicts([row])
        self.assertEqual((gemm.figure, gemm.met), ("120.0%", False))
        self.assertEqual(compiling.figure, "4.0x (measured: 0.100 s and 0.400 s)")
        self.assertTrue(compiling.met)

    def test_the_floor_counts_useful_work_only(self):
        # A stride of 2 reads 3x4 of the 5x8 pixels, and their gradient is written for all.
        forward = Convolution(1, 5, 8, 10, 100, window=1, stride=2, result="f16")
        backward = replace(forward, direction="data_gradient")
        self.assertEqual([forward.operations, backward.operations], [2 * 12 * 1000] * 2)
        self.assertEqual(forward.compulsory_bytes, 2 * (120 + 1000 + 1200))
        self.assertEqual(backward.compulsory_bytes, 2 * (400 + 1000 + 1200))
        # Three queries see 3, 4 and 5 keys.
        self.assertEqual(Attention(1, 1, 1, 3, 5, 4, 6, causal=True).operations, 2 * 12 * 10)


unittest.main()
