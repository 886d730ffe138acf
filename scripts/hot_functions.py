#!/usr/bin/env python3
"""Lists the functions that a host runs, so that the linker can put them side by side.

    CARGO_PROFILE_RELEASE_STRIP=false cargo build --release && scripts/hot_functions.py target/release/keepon

It runs a few short sessions with a breakpoint on every function, and rewrites crates/keepon/hot_functions.txt. It
needs Linux on x86-64, git and nm. The list holds for other processors too, and one that is out of date only saves less.
"""

import argparse
import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

LIST = Path(__file__).resolve().parent.parent / "crates/keepon/hot_functions.txt"
BREAKPOINT = b"\xcc"
HASH = re.compile(r"(?<=17h)[0-9a-f]{16}E.*")
# A lower share makes the list shorter and slower to age, and lets in more code that does not run.
HOT_SHARE = 0.75
# What Linux maps around a function that is left where it was.
FAULT_AROUND = 64 << 10

# What a session mostly does.
CALLS: list[tuple[str, dict[str, str]]] = [
    ("bash", {"command": "seq 200 | tee notes.txt"}),
    ("read_file", {"path": "notes.txt"}),
    ("edit_file", {"path": "notes.txt", "old_text": "200", "new_text": "two hundred"}),
    ("bash", {"command": "git status --short"}),
]

# From <sys/ptrace.h> and <sys/user.h>.
TRACEME, PEEKUSER, POKEUSER, CONT, SETOPTIONS = 0, 3, 6, 7, 0x4200
FOLLOW_ALL = 0x2 | 0x4 | 0x8 | 0x10 | 0x100000
EVENT_EXEC = 4
RIP = 16 * 8
WAIT_ALL = 0x40000000

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


class Function(NamedTuple):
    # Without the hashes that change from build to build.
    name: str
    size: int


def functions(binary: Path) -> dict[int, Function]:
    """By address."""
    table = subprocess.run(["nm", "-S", "--defined-only", binary], check=True, capture_output=True, text=True).stdout
    return {
        int(address, 16): Function(re.sub(r"Cs[0-9A-Za-z]{9,11}_", "Cs*_", HASH.sub("", name)), int(size, 16))
        for address, size, name in re.findall(r"(?m)^([0-9a-f]+) ([0-9a-f]+) [tT] (\S+)$", table)
    }


def starts(name: str) -> Iterator[str]:
    return (name[: end + 1] for end in range(len(name)))


def sizes_by_start(group: Iterable[Function]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for name, size in group:
        for start in starts(name):
            sizes[start] += size
    return sizes


def prefixes(every: Iterable[Function], called: list[Function]) -> list[str]:
    """For each function that was called, the shortest start of its name under which most of the code was."""
    hot, whole = sizes_by_start(called), sizes_by_start(every)
    chosen = []
    for name, count in Counter(name for name, _ in called).items():
        start = next((start for start in starts(name) if hot[start] >= HOT_SHARE * whole[start]), name)
        # The copies of a generic function share a name, and may take more room than they save.
        if start != name or whole[name] - hot[name] < count * FAULT_AROUND:
            chosen.append(start)
    return list(dict.fromkeys(chosen))


class Tracer:
    def __init__(self, binary: Path) -> None:
        self.binary, self.functions = binary, functions(binary)
        self.first_bytes: dict[int, bytes] = {}
        # In the order of their first calls.
        self.called: dict[int, None] = {}

    def base(self, pid: int) -> int | None:
        """Where the program is loaded in this process, if it is."""
        with Path(f"/proc/{pid}/maps").open() as maps:
            return next((int(line.split("-")[0], 16) for line in maps if line.endswith(f" {self.binary}\n")), None)

    def set_breakpoints(self, pid: int, base: int) -> None:
        low, high = min(self.functions), max(self.functions) + 1
        with Path(f"/proc/{pid}/mem").open("r+b", buffering=0) as memory:
            code = bytearray(os.pread(memory.fileno(), high - low, base + low))
            for address in self.functions.keys() - self.called.keys():
                self.first_bytes[address] = bytes(code[address - low : address - low + 1])
                code[address - low] = BREAKPOINT[0]
            os.pwrite(memory.fileno(), code, base + low)

    def pass_breakpoint(self, pid: int, base: int) -> None:
        at = ptrace(PEEKUSER, pid, RIP, 0) - 1
        with Path(f"/proc/{pid}/mem").open("r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), self.first_bytes[at - base], at)
        ptrace(POKEUSER, pid, RIP, at)
        self.called[at - base] = None

    def on_stop(self, pid: int, status: int) -> int:
        """Returns the signal to pass on."""
        cause, event = os.WSTOPSIG(status), status >> 16
        if cause != signal.SIGTRAP:
            return 0 if cause == signal.SIGSTOP else cause
        if event in (0, EVENT_EXEC) and (base := self.base(pid)) is not None:
            (self.set_breakpoints if event else self.pass_breakpoint)(pid, base)
        return 0

    def follow(self, arguments: list[str], folder: Path, env: dict[str, str]) -> int:
        """Runs the program, and returns its exit status."""
        if (root := os.fork()) == 0:
            os.chdir(folder)
            ptrace(TRACEME, 0, 0, 0)
            os.execve(self.binary, ["keepon", *arguments], env)
        os.waitpid(root, 0)
        ptrace(SETOPTIONS, root, 0, FOLLOW_ALL)
        ptrace(CONT, root, 0, self.on_stop(root, EVENT_EXEC << 16 | signal.SIGTRAP << 8))
        while True:
            pid, status = os.waitpid(-1, WAIT_ALL)
            if os.WIFSTOPPED(status):
                try:
                    ptrace(CONT, pid, 0, self.on_stop(pid, status))
                except OSError:
                    # It was killed meanwhile.
                    ptrace(CONT, pid, 0, 0)
            elif pid == root:
                return os.waitstatus_to_exitcode(status)


class Model(BaseHTTPRequestHandler):
    """Makes the `CALLS` in turn, in Anthropic's Messages API."""

    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        step = len(json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]) // 2
        if step < len(CALLS):
            name, arguments = CALLS[step]
            block: dict[str, object] = {"type": "tool_use", "id": f"call_{step}", "name": name, "input": {}}
            delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
        else:
            block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}, "end_turn"
        events: dict[str, dict[str, object]] = {
            "message_start": {"message": {"usage": {"input_tokens": 5000}}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}},
            "message_stop": {},
        }
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for kind, event in events.items():
            text = f"event: {kind}\ndata: {json.dumps({'type': kind} | event)}\n\n"
            self.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())
        self.wfile.write(b"0\r\n\r\n")


def trace_sessions(tracer: Tracer, home: Path) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    settings = {
        "model": "script/main",
        "providers": {"script": {"api": "anthropic", "base_url": f"http://127.0.0.1:{server.server_port}"}},
        "models": {"script/main": {"context_window": 200_000, "price": {"input": 1, "output": 5}}},
        "permissions": {"mode": "auto"},
    }
    (home / ".config/keepon").mkdir(parents=True)
    (home / ".config/keepon/config.json").write_text(json.dumps(settings))
    project, env = home / "project", {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    subprocess.run(["git", "init", "-q", project], check=True, env=env)
    for mode in ("bypass", "auto"):
        if status := tracer.follow(["run", "Do the work.", "--mode", mode], project, env):
            sys.exit(f"a session ended with status {status}, so the list is left as it was")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="a release build with its symbols")
    tracer = Tracer(parser.parse_args().binary.resolve())
    if not tracer.functions:
        sys.exit("that build has no symbols; make it with CARGO_PROFILE_RELEASE_STRIP=false")
    with tempfile.TemporaryDirectory() as home:
        trace_sessions(tracer, Path(home))
    names = prefixes(tracer.functions.values(), [tracer.functions[address] for address in tracer.called])
    LIST.write_text("".join(f"{name}\n" for name in names))
    print(f"{len(tracer.called)} of {len(tracer.functions)} functions ran, under {len(names)} names")


if __name__ == "__main__":
    main()
