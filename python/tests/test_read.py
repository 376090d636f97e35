"""Tests reading, and the installed command, against the command that Go builds. That must be on PATH."""

import concurrent.futures
import enum
import gzip
import json
import mmap
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import typing
import unittest
import unittest.mock
from pathlib import Path

import dwarfgen
from dwarfgen import results

ROOT = Path(__file__).resolve().parents[2]
CODE_OBJECT = ROOT / "testdata/amdgpu/calls-gfx90a-O2-dw5/calls.hsaco"
CUBIN = ROOT / "testdata/nvidia/saxpy/full.cubin"
CUDA_DUMP = ROOT / "dump/testdata/cuda/crash.nvcudmp.gz"
AMD_CODE, AMD_CORE = ROOT / "dump/testdata/amd/d5.hsaco", ROOT / "dump/testdata/amd/gfx90a.core"
INSTALLED = [os.environ["INSTALLED_COMMAND"]] if "INSTALLED_COMMAND" in os.environ else [sys.executable, "-m", "dwarfgen"]


def command(*args, text=b"", program=("dwarfgen",)):
    done = subprocess.run([*program, *args], input=text, capture_output=True, check=False, timeout=60)
    return done.returncode, done.stdout, done.stderr


def objects(*args, text=b""):
    return [json.loads(line) for line in command(*args, "--json", text=text)[1].splitlines()]


class SameAsTheCommand(unittest.TestCase):
    def assert_typed(self, value, kind):
        """Checks that every key of a result is declared, and that every required key is there."""
        if isinstance(value, list) and typing.get_origin(kind) is list:
            for item in value:
                self.assert_typed(item, typing.get_args(kind)[0])
        elif hasattr(kind, "__required_keys__"):
            self.assertLessEqual(kind.__required_keys__, value.keys())
            self.assertLessEqual(value.keys(), kind.__annotations__.keys())
            for key, item in value.items():
                spelled = kind.__annotations__[key].__forward_arg__
                if "|" not in spelled:  # which Python 3.9 cannot evaluate
                    self.assert_typed(item, eval(spelled, vars(results)))
        elif kind in (int, str, bool):
            self.assertIs(type(value), kind)

    def test_explain(self):
        for got, want in [
            (dwarfgen.explain(CUDA_DUMP), objects("explain", CUDA_DUMP)),
            (dwarfgen.explain([CUDA_DUMP, AMD_CORE]), objects("explain", CUDA_DUMP, AMD_CORE)),
            (dwarfgen.explain(gzip.decompress(CUDA_DUMP.read_bytes())), objects("explain", CUDA_DUMP)),
            (dwarfgen.explain(CUDA_DUMP, thread=(37, 0), demangle=True), objects("explain", CUDA_DUMP, "--thread=37,0", "--demangle")),
            (dwarfgen.explain(AMD_CORE, AMD_CODE.read_bytes(), lane=[0, 2]), objects("explain", AMD_CODE, AMD_CORE, "--lane=0,2")),
        ]:
            self.assertTrue(want)
            self.assertEqual(got, want)
            self.assert_typed(got, list[results.Group])

    def test_lookup(self):
        for binary in (CODE_OBJECT, CUBIN, ROOT / "testdata/amdgpu/calls-gfx90a-O0-dw5/calls.o"):
            kernel = dwarfgen.list_images(binary)[0]["kernels"][0]
            queries = [*range(0, 0x3000, 4), *(f"{kernel}+{i}" for i in range(0, 0x800, 8)), kernel, "calls.cl:10", 'no "such', " 16 "]
            text = "\n".join(hex(query) if isinstance(query, int) else query for query in queries).encode()
            for options, flags in [({}, []), ({"demangle": True, "load_bias": 16}, ["--demangle", "--load-bias=16"])]:
                want = objects("lookup", binary, *flags, text=text)
                self.assertEqual(len(want), len(queries))
                self.assertEqual(dwarfgen.lookup(binary, queries, **options), want)
                self.assertEqual(dwarfgen.lookup(binary, iter(queries * 2), **options), want * 2)
                self.assert_typed(want, list[results.Answer])
        self.assertEqual(dwarfgen.lookup(CUBIN.read_bytes(), []), [])

    def test_verify_and_list(self):
        for binary in (CODE_OBJECT, CUBIN):
            self.assertEqual([dwarfgen.verify(binary)], objects("verify", binary))
            self.assertEqual([dwarfgen.verify(bytearray(binary.read_bytes()))], objects("verify", "-", text=binary.read_bytes()))
            self.assertEqual(dwarfgen.list_images(str(binary), image=1), objects("list", binary))
            self.assert_typed(dwarfgen.verify(binary), results.Report)
            self.assert_typed(dwarfgen.list_images(binary), list[results.Image])

    def test_pack(self):
        with self.assertWarnsRegex(dwarfgen.Warning, "tkinfo"):
            self.assertEqual(dwarfgen.pack(CUBIN, strip_debug=True), command("pack", CUBIN, "--strip-debug", "-o", "-")[1])
        bare = dwarfgen.pack(CODE_OBJECT, strip_debug=True)
        want = command("pack", "-", "--debug", CODE_OBJECT, "-o", "-", text=bare)[1]
        self.assertEqual(dwarfgen.pack(bare, debug=[CODE_OBJECT.read_bytes()]), want)
        unchanged = {"version": 1, "kernels": []}
        for form in (unchanged, json.dumps(unchanged), json.dumps(unchanged).encode()):
            moved = dwarfgen.pack(bare, debug=CODE_OBJECT, map=form)
            self.assertEqual(dwarfgen.lookup(moved, ["blend+4"]), dwarfgen.lookup(CODE_OBJECT, ["blend+4"]))

    def test_arguments_in_any_form(self):
        arch = enum.Enum("Arch", {"HOPPER": "sm_90"}, type=str).HOPPER
        self.assertEqual(dwarfgen.list_images(CUBIN, arch=arch), objects("list", CUBIN))
        self.assertEqual(dwarfgen.explain(CUDA_DUMP, block=range(1), lane=iter([5])), dwarfgen.explain(CUDA_DUMP, block=0, lane=5))
        self.assertEqual(dwarfgen.explain([CUDA_DUMP.read_bytes()] * 2)[0]["dumps"], ["<dump 1>", "<dump 2>"])
        with CODE_OBJECT.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            self.assertEqual(dwarfgen.pack(mapped, debug=mapped), dwarfgen.pack(CODE_OBJECT, debug=CODE_OBJECT))

    def test_every_flag_is_an_option(self):
        for name, options, only_printing in [
            ("explain", dwarfgen.ExplainOptions, {"--all", "--source-dir"}),
            ("lookup", dwarfgen.LookupOptions, set()),
            ("verify", dwarfgen.VerifyOptions, {"--strict"}),
            ("pack", dwarfgen.PackOptions, {"--debug", "--map", "--split-debug"}),
            ("list", dwarfgen.ListOptions, {"--extract"}),
        ]:
            usage = command(name, "--help")[1].decode().partition("Flags:")[2]
            flags = {line.split()[0] for line in usage.splitlines() if line.strip().startswith("--")}
            self.assertEqual(flags - only_printing - {"--json"}, {"--" + key.replace("_", "-") for key in options.__annotations__})

    def test_bad_input_has_the_commands_message(self):
        for function, args in [
            (dwarfgen.explain, ["explain"]),
            (dwarfgen.list_images, ["list"]),
            (lambda path: dwarfgen.lookup(path, [0]), ["lookup"]),
        ]:
            for path in (ROOT / "LICENSE", ROOT / "no such file"):
                with self.subTest(args), self.assertRaises(dwarfgen.Error) as caught:
                    function(path)
                self.assertEqual(f"dwarfgen: {caught.exception}", command(*args, path)[2].decode().splitlines()[0])
        for error, call in [
            (dwarfgen.Error, lambda: dwarfgen.verify(CUBIN, allow="nothing")),
            (dwarfgen.Error, lambda: dwarfgen.lookup(CUBIN, ["1\n2"])),
            (dwarfgen.Error, lambda: dwarfgen.lookup(CUBIN, [""])),
            (dwarfgen.Error, lambda: dwarfgen.Binary(b"")),
            (dwarfgen.Error, lambda: dwarfgen.lookup(CUBIN, ["\ud800"])),
            (TypeError, lambda: dwarfgen.explain({"version": 1})),
            (TypeError, lambda: pickle.dumps(dwarfgen.Binary(CUBIN))),
            (TypeError, lambda: dwarfgen.lookup(CUBIN, "saxpy")),
            (TypeError, lambda: dwarfgen.lookup(CUBIN, [1.5])),
            (TypeError, lambda: dwarfgen.list_images(3)),
            (TypeError, lambda: dwarfgen.list_images(CUBIN, image="1")),
        ]:
            self.assertRaises(error, call)


class OpenBinaries(unittest.TestCase):
    def test_threads_and_a_forked_child_share_one(self):
        queries = ["calls+0", "blend+4"]
        want = dwarfgen.lookup(CODE_OBJECT, queries)

        def ask(binary):
            assert binary.lookup(queries) == want

        def read_everything(binary):
            ask(binary)
            assert dwarfgen.explain(CUDA_DUMP) and dwarfgen.verify(CUBIN) and dwarfgen.list_images(CUBIN)

        for source in (os.path.relpath(CODE_OBJECT), CODE_OBJECT.read_bytes()):
            with dwarfgen.Binary(source) as binary, concurrent.futures.ThreadPoolExecutor(4) as threads:
                busy = [threads.submit(ask, binary) for _ in range(200)]
                self.assert_in_child(lambda: read_everything(binary))
                for call in busy:
                    call.result()
            self.assertRaisesRegex(dwarfgen.Error, "closed", binary.lookup, queries)

    def assert_in_child(self, check):
        child = multiprocessing.get_context("fork").Process(target=check)
        child.start()
        child.join(60)
        child.kill()
        self.assertEqual(child.exitcode, 0)

    def test_a_child_never_answers_from_other_files(self):
        want = dwarfgen.lookup(CODE_OBJECT, ["blend+4"])
        self.addCleanup(os.chdir, os.getcwd())
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            os.mkdir("symbols")
            command("pack", CODE_OBJECT, "-o", "k", "--split-debug", "symbols/k.debug")
            binary = dwarfgen.Binary("k", debug_dir="symbols")
            os.chdir("/")
            self.assert_in_child(lambda: self.assertEqual(binary.lookup(["blend+4"]), want))
            command("pack", CUBIN, "-o", Path(scratch, "k"))
            self.assert_in_child(lambda: self.assertRaisesRegex(dwarfgen.Error, "changed", binary.lookup, [0]))
            self.assertEqual(binary.lookup(["blend+4"]), want)

    def test_closing_during_a_lookup_leaves_no_session(self):
        def queries():
            binary.close()
            yield 0

        binary = dwarfgen.Binary(CUBIN)
        with unittest.mock.patch("dwarfgen._library.call", wraps=dwarfgen._library.call) as call:
            binary.lookup(queries())
        self.assertEqual([each.args[0] for each in call.call_args_list], [b"lookup", b"close"])

    def test_dropping_one_closes_its_file(self):
        dwarfgen.Binary(CUBIN)
        before = len(os.listdir("/proc/self/fd"))
        for _ in range(20):
            dwarfgen.Binary(CUBIN)
        self.assertEqual(len(os.listdir("/proc/self/fd")), before)


class InstalledCommand(unittest.TestCase):
    def test_it_is_the_go_command(self):
        for args, text in [
            (["explain", CUDA_DUMP], b""),
            (["lookup", CODE_OBJECT], b"calls+4\nnothing\n"),
            (["pack", "-", "--strip-debug", "-o", "-"], CUBIN.read_bytes()),
            (["verify", b"\xff"], b""),
            (["nothing"], b""),
            (["run", "sh", "-c", "read x; echo $x; kill -PIPE $$"], b"input\n"),
        ]:
            with self.subTest(args[0]):
                self.assertEqual(command(*args, text=text, program=INSTALLED), command(*args, text=text))

    def test_version_is_the_packages(self):
        self.assertRegex(command("--version", program=INSTALLED)[1], rb"^dwarfgen version \d+\.\d+\.\d+\n$")

    def test_run_explains_a_dump(self):
        with tempfile.TemporaryDirectory() as dumps:
            # As the driver does, it puts its process id in place of %p.
            script = 'f=$CUDA_COREDUMP_FILE; gzip -dc "$0" > "${f%[%]p*}$$${f##*%p}"; exit 3'
            status, _, said = command("run", "--dump-dir", dumps, "sh", "-c", script, CUDA_DUMP, program=INSTALLED)
        self.assertEqual(status, 3)
        self.assertIn(b"crash.cu:4", said)

    def test_run_passes_signals_on(self):
        # Under nohup, the command would rightly go on ignoring SIGHUP.
        self.addCleanup(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_DFL))
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
            with subprocess.Popen(
                [*INSTALLED, "run", "sh", "-c", "echo; exec sleep 60"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
            ) as job:
                job.stdout.readline()
                job.send_signal(number)
                self.assertEqual(job.wait(30), 128 + number)
