"""Tests the bundle's judgement, with shell scripts in place of pipe."""

import math
import shutil
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import parts
import run
from parts import COMPILED, EAGER, PIPE, Part, Schedule
from perform import Result, perform
from report import report

WARNING = "[WARN] falling back to the own kernel: op=conv"


class BundleTest(unittest.TestCase):
    def setUp(self) -> None:
        self.work = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.work)
        self.schedule = Schedule(self.work, self.work, small=False)

    def fake_pipe(self, script: str) -> None:
        (self.work / "pipe").write_text(f"#!/bin/sh\n{script}\n")
        (self.work / "pipe").chmod(0o700)

    def test_a_fallback_fails_a_part_that_exits_well(self) -> None:
        part = Part("run", 10, [self.schedule.pipe])
        self.fake_pipe("echo fine >&2")
        self.assertEqual(perform(part, math.inf).outcome, "ok")
        self.fake_pipe(f"echo '{WARNING}' >&2")
        self.assertIn(WARNING, perform(part, math.inf).failure)

    def test_a_library_that_is_not_installed_fails(self) -> None:
        self.fake_pipe("echo cuda:0 cuBLASLt 13.1.0")
        self.assertEqual(perform(self.schedule.timings()[0], math.inf).failure, "there is no cuDNN")

    def test_a_profile_must_save_times(self) -> None:
        part = self.schedule.profile(self.schedule.workloads[0])
        self.fake_pipe('echo header >"$PIPE_LIBRARIES_KERNEL_TIMES"')
        self.assertEqual(perform(part, math.inf).failure, "kernels-resnet.csv has no rows")
        self.fake_pipe('echo row >>"$PIPE_LIBRARIES_KERNEL_TIMES"')
        self.assertEqual(perform(part, math.inf).outcome, "ok")

    def test_a_fallback_that_the_conformance_checker_drops_still_fails(self) -> None:
        self.fake_pipe(f"echo '{WARNING}' >&2")
        shutil.copy(parts.HERE / "logged-pipe", self.work)
        (self.work / "conformance").mkdir()
        checker = "import subprocess, sys; subprocess.run(sys.argv[1], capture_output=True, check=True)"
        (self.work / "conformance" / "check").write_text(checker)
        with mock.patch.object(parts, "HERE", self.work):
            _, through_libraries = self.schedule.conformance()
        self.assertIn(WARNING, perform(through_libraries, math.inf).failure)

    def test_every_net_is_timed_three_ways_before_any_check(self) -> None:
        (self.work / "version").write_text("1")
        with (
            mock.patch("run.HERE", self.work),
            mock.patch("subprocess.run"),
            mock.patch("builtins.print"),
            mock.patch("sys.argv", ["run.py", f"--out={self.work}"]),
            mock.patch("run.perform", side_effect=lambda part, *_: Result(part)) as performed,
        ):
            self.assertEqual(run.main(), 0)
        titles = [call.args[0].title for call in performed.call_args_list]
        nets = ["resnet, bfloat16", "unet, bfloat16", "cnn, tf32", "gpt, bfloat16"]
        timings = {f"{net}, {name}" for net in nets for name in (PIPE, EAGER, COMPILED)}
        self.assertLessEqual(timings, set(titles[: titles.index("self-test")]))

    def test_the_sanitizer_sees_both_16_bit_types(self) -> None:
        flags = {flag for part in self.schedule.sanitized() for flag in part.command}
        self.assertLessEqual({"--set=device.precision=float16", "--set=device.precision=bfloat16"}, flags)

    def test_the_report_judges_the_goal_and_ranks_the_kernels(self) -> None:
        resnet, unet, *_ = self.schedule.workloads
        speeds = {
            (resnet.title, PIPE): 130,
            (resnet.title, EAGER): 100,
            (unet.title, PIPE): 11,
            (unet.title, EAGER): 10,
        }
        results = [Result(Part(", ".join(key), 1, [sys.executable]), speed=speed) for key, speed in speeds.items()]
        self.schedule.kernel_times(resnet).write_text(
            "program,layer,op,implementation,bytes,flops,microseconds\n"
            "train,a,map,quick,1000,0,10\ntrain,b,map,slow,60000000,0,30\npredict,b,map,other,1000,0,50\n"
        )
        text = report("title", self.schedule, results)
        self.assertRegex(text, r"resnet, bfloat16 .* 1\.30× .* met")
        self.assertRegex(text, r"unet, bfloat16 .* 1\.10× .* missed")
        self.assertRegex(text, r"cnn, tf32 .* not measured")
        self.assertRegex(text, r"\| 30\.0 \| 75\.0% \| 2,000 \|.* slow \|\n.* quick ")
