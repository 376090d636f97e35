"""Tests the installed package against the command. That (the one that Go builds), ptxas and nvdisasm must be on PATH."""

import array
import collections
import concurrent.futures
import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import types
import unittest
import unittest.mock
import warnings
from pathlib import Path

import dwarfgen

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SAXPY = EXAMPLES / "saxpy" / "saxpy.json"


def command(*args, text=None):
    return subprocess.run(["dwarfgen", "emit", *args, "-o", "-"], input=text, capture_output=True, check=False)


def kernel(rows=80, **keys):
    lines = [{"offset": i, "line": 2 + i} for i in range(rows)]
    only = {"name": "k", "file": "k.toy", "line": 1, "code": bytes(rows), "lines": lines}
    return {"version": 1, "target": "x86-64", "kernels": [only], **keys}


class DictsReadAsTheirJSON(unittest.TestCase):
    """A dict goes to the library marshalled, and as JSON only if that fails."""

    def outcome(self, description):
        try:
            return dwarfgen.emit(description)
        except dwarfgen.Error as error:
            return re.sub(r"^line 1, column \d+: ", "", str(error))

    def described(self, value, name="v"):
        locations = [{"constant": value}]  # which marshal writes once
        variables = [{"name": name + suffix, "type": "t", "locations": locations} for suffix in "ab"]
        description = kernel(4, types={"t": {"kind": "float" if isinstance(value, float) else "signed", "size": 8}})
        description["kernels"][0].update(code={"hex": "90909090"}, variables=tuple(variables), linkage_name=None, local=True)
        return description

    def test_plain_values_need_no_json(self):
        numbers = [0, True, False, -1, 2**31 - 1, 2**31, -(2**31), -(2**31) - 1, 2**45, 2**64 - 1, -(2**63), 0.1, -0.0, 1e22, 5e-324]
        names = ["größe😀", 'a"\\n\n', "x" * 300, "é" * 300]
        for description in [*map(self.described, numbers), *(self.described(1, name) for name in names)]:
            want = dwarfgen.emit(json.dumps(description))
            with self.subTest(description), unittest.mock.patch("dwarfgen._write._json", side_effect=AssertionError):
                self.assertEqual(dwarfgen.emit(description), want)

    def test_other_values_and_faults(self):
        values = [2**64, 2**200, -(2**63) - 1, float("nan"), float("inf"), "0x10", [], {1: 2}, signal.SIGINT]
        for description in [*map(self.described, values), *(self.described(1, name) for name in ["a\0", "\ud83d", "\ud83d\ude00"])]:
            with self.subTest(description):
                self.assertEqual(self.outcome(description), self.outcome(json.dumps(description, separators=(",", ":"))))

    def test_numpys_kinds_of_value(self):
        for value in (True, 0.5, 7):
            like = self.described(value)
            like["kernels"][0]["variables"][0]["locations"][0]["constant"] = types.SimpleNamespace(tolist=lambda value=value: value)
            like["kernels"] = collections.deque(like["kernels"])
            self.assertEqual(dwarfgen.emit(like), dwarfgen.emit(self.described(value)))

    def test_a_fault_has_a_path_and_no_line(self):
        with self.assertRaisesRegex(dwarfgen.Error, r'^kernels\["k"\]'):
            dwarfgen.emit(self.described([]))


class SameAsTheCommand(unittest.TestCase):
    def test_every_option(self):
        for options, flags in [
            ({"dwarf": None, "lines_only": False}, ""),
            ({"dwarf": 5, "lines_only": True}, "--dwarf 5 --lines-only"),
            ({"type": "rel", "compress": "none"}, "--type rel --compress none"),
            ({"base": 0x7F0000000000, "program_header": "file"}, "--base 0x7f0000000000 --program-header file"),
            ({"base": {"": 0x1000, "saxpy": 0x8000}}, "--base 0x1000 --base saxpy=0x8000"),
            ({"build_id": True, "prefix_map": {".": "/é"}}, "--build-id --prefix-map .=/é"),
        ]:
            with self.subTest(flags), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                got = dwarfgen.emit(SAXPY.read_bytes(), files_in=SAXPY.parent, **options)
                self.assertEqual(got, command(SAXPY, *flags.split()).stdout)

    def test_every_flag_is_an_option(self):
        usage = command("--help").stdout.decode().partition("Flags:")[2]
        flags = {line.split()[0] for line in usage.splitlines() if line.strip().startswith("--")}
        options = {"--" + name.replace("_", "-") for name in dwarfgen.Options.__annotations__}
        self.assertEqual(flags - {"--attach"}, options - {"--files-in"})

    def test_attaching_to_a_binary(self):
        path, cubin = EXAMPLES / "cuda" / "saxpy.json", EXAMPLES / "cuda" / "plain.cubin"
        for form in (bytes, bytearray, memoryview):
            got = dwarfgen.emit(json.loads(path.read_text()), attach=form(cubin.read_bytes()), keep=True)
            self.assertEqual(got, command(path, "--attach", cubin, "--keep").stdout)

    def test_files_by_path(self):
        path, cubin = EXAMPLES / "cuda" / "saxpy.json", EXAMPLES / "cuda" / "plain.cubin"
        self.assertEqual(dwarfgen.emit(path, attach=cubin), command(path, "--attach", cubin).stdout)
        self.assertEqual(dwarfgen.emit(SAXPY), command(SAXPY).stdout)  # which names files beside it
        self.assertRaisesRegex(dwarfgen.Error, "no such.json", dwarfgen.emit, Path("no such.json"))

    def test_attaching_to_text(self):
        ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k()\n{\nret;\n}\n"
        only = {"name": "k", "file": "k.toy", "line": 1, "instructions": [{"first": 6, "line": 2}]}
        description = json.dumps({"version": 1, "kernels": [only]})
        with tempfile.NamedTemporaryFile() as file:
            os.write(file.fileno(), ptx.encode())
            want = command("-", "--attach", file.name, text=description.encode()).stdout
        self.assertEqual(dwarfgen.emit(description, attach=ptx.encode()), want)
        self.assertEqual(dwarfgen.emit(description, attach=ptx), want.decode())

    def test_the_ptx_example_assembles(self):
        with tempfile.TemporaryDirectory() as scratch:
            ptx, cubin = Path(scratch, "saxpy.ptx"), Path(scratch, "saxpy.cubin")
            ptx.write_bytes(subprocess.check_output([sys.executable, EXAMPLES / "python" / "saxpy.py"]))
            subprocess.run(["ptxas", "-arch=sm_90", ptx, "-o", cubin], check=True)
            listing = subprocess.check_output(["nvdisasm", "-g", "-c", cubin], text=True)
        self.assertLessEqual(set("23456"), set(re.findall(r'k.toy", line (\d+)', listing)))

    def test_code_in_any_form(self):
        description = kernel()
        want = dwarfgen.emit(description)
        with tempfile.NamedTemporaryFile() as file:
            os.write(file.fileno(), bytes(80))
            for code in (bytearray(80), array.array("B", bytes(80)), memoryview(bytes(80)), {"hex": "00" * 80}, Path(file.name), file.name):
                description["kernels"][0]["code"] = code
                self.assertEqual(dwarfgen.emit(types.MappingProxyType(description)), want)
            self.assertEqual(command("-", text=json.dumps(description).encode()).stdout, want)

    def test_a_fault_has_the_commands_message(self):
        text = SAXPY.read_text().replace('"offset"', '"ofset"', 1)
        with self.assertRaisesRegex(dwarfgen.Error, r'kernels\["saxpy"\]') as caught:
            dwarfgen.emit(text)
        said = command("-", text=text.encode()).stderr.decode()
        self.assertEqual(said, f"dwarfgen: standard input: {caught.exception}\n")

    def test_a_prefix_map_takes_any_directory(self):
        description = kernel(directory="/ws/label")
        description["kernels"][0]["file"] = "/ws/label=gpu/k.toy"
        elf = dwarfgen.emit(description, prefix_map={Path("/ws/label=gpu"): "/a=b"})
        self.assertEqual(dwarfgen.lookup(elf, ["k+0"])[0]["frames"][0]["file"], "/a=b/k.toy")
        self.assertIn(b"/ws/label\0", elf)

    def test_a_warning_points_at_the_caller(self):
        with self.assertWarns(dwarfgen.Warning) as caught:
            dwarfgen.emit(kernel(files={"k.toy": {"text": "def k():"}}), dwarf=4)
        self.assertEqual(caught.filename, __file__)

    def test_wrong_calls(self):
        for error, message, description, options in [
            (TypeError, "'dwraf'", kernel(), {"dwraf": 5}),
            (TypeError, "'dwarf'", kernel(), {"dwarf": "5"}),
            (TypeError, "'dwarf'", kernel(), {"dwarf": True}),
            (TypeError, "'lines_only'", kernel(), {"lines_only": 0}),
            (TypeError, "'base'", kernel(), {"base": 4096.0}),
            (TypeError, "'base'", kernel(), {"base": {"k": "0x1000"}}),
            (TypeError, "'prefix_map'", kernel(), {"prefix_map": [("/a", "/b")]}),
            (TypeError, "'prefix_map'", kernel(), {"prefix_map": {"/a": None}}),
            (TypeError, "'files_in'", kernel(), {"files_in": b"/a"}),
            (TypeError, "'type'", kernel(), {"type": {"": "rel"}}),
            (TypeError, "type set", kernel(producer=set()), {}),
            (TypeError, "bytes-like", kernel(), {"attach": 3}),
            (dwarfgen.Error, "want one of 4, 5", kernel(), {"dwarf": 3}),
            (dwarfgen.Error, "NUL", kernel(), {"prefix_map": {"a": "b\0c"}}),
            (dwarfgen.Error, "attach: ", kernel(), {"attach": b"\x7fELF"}),
            (dwarfgen.Error, "dwarf", kernel(dwarf=float("nan")), {}),
        ]:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                dwarfgen.emit(description, **options)


def emit_for_generations(want, generations):
    """Exits with 0 if this process and a line of descendants all get want."""
    context = multiprocessing.get_context("fork")
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        calls = [threads.submit(dwarfgen.emit, kernel()) for _ in range(4)]
        if generations > 1:  # forks while the threads load the library
            child = context.Process(target=emit_for_generations, args=(want, generations - 1))
            child.start()
            child.join(30 * generations)
            child.kill()
            assert child.exitcode == 0
        assert [call.result() for call in calls] == [want] * 4


class ThreadsAndForks(unittest.TestCase):
    def test_other_threads_run_during_a_call(self):
        text = json.dumps(kernel(300_000), default=lambda code: {"hex": code.hex()}).encode()
        dwarfgen.emit(kernel())
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)  # the lock now changes hands only where it is released
        done = []
        thread = threading.Thread(target=lambda: done.append(dwarfgen.emit(text)))
        thread.start()
        time.sleep(0)
        self.assertEqual(done, [])
        thread.join()

    def test_descendants_of_a_busy_process(self):
        want, stop = dwarfgen.emit(kernel()), threading.Event()

        def keep_emitting():
            while not stop.is_set():
                self.assertEqual(dwarfgen.emit(kernel()), want)

        with concurrent.futures.ThreadPoolExecutor(2) as threads:
            busy = [threads.submit(keep_emitting) for _ in range(2)]
            try:
                for _ in range(3):
                    emit_for_generations(want, 4)
            finally:
                stop.set()
            for thread in busy:
                thread.result()

    def test_a_pool_gets_results_and_errors(self):
        want = dwarfgen.emit(kernel())
        with multiprocessing.get_context("fork").Pool(2) as pool:
            self.assertEqual(pool.map_async(dwarfgen.emit, [kernel()] * 20).get(60), [want] * 20)
            with self.assertRaises(dwarfgen.Error):
                pool.apply_async(dwarfgen.emit, [{}]).get(60)

    def test_a_child_forked_before_the_first_call(self):
        script = f"import dwarfgen, os; os.fork() and os.wait(); os.write(1, dwarfgen.emit({kernel()!r}))"
        self.assertEqual(subprocess.check_output([sys.executable, "-c", script], timeout=60), dwarfgen.emit(kernel()) * 2)
