"""The compilers' cache, from outside."""

import fcntl
import os
from pathlib import Path

from llm_sandbox import SandboxSession
from support import processes_with, require_program, wait_until

TOOLS = {"cpp": "g++", "java": "javac", "go": "go"}
SOURCES = {
    "cpp": "int main() {}",
    "java": "class A { public static void main(String[] a) {} }",
    "go": "package main\nfunc main() { x }",
}
LANDMARKS = {"cpp": "vector.h", "java": "javac.jsa", "go": "go-cache"}


def cache_path():
    return Path(os.environ["XDG_CACHE_HOME"], "llm-sandbox", "compilers")


def makers():
    """Return the ids of the processes that are filling this cache, or waiting to."""
    found = set()
    for pid in processes_with("llm-sandbox-precompiler\0"):
        try:
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        except OSError:
            continue
        if f"XDG_CACHE_HOME={os.environ['XDG_CACHE_HOME']}".encode() in variables:
            found.add(pid)
    return found


def await_makers():
    wait_until(lambda: not makers(), "the cache is filled", timeout=540)


_filled = {}


def filled(lang):
    """Return the directory of a language's entry in the suite's cache, once that is there."""
    require_program(TOOLS[lang])
    cache_path().parents[1].mkdir(parents=True, exist_ok=True)
    with open(cache_path().parents[1] / f"{lang}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if lang not in _filled:
            with SandboxSession(backend="native", lang=lang) as session:
                session.run(SOURCES[lang])
                await_makers()
                session.run(SOURCES[lang] + "\n")
            found = [path.parent for path in cache_path().glob(f"ready/*/{LANDMARKS[lang]}")]
            assert found, f"no entry for {lang}; remove {cache_path()} to have it made at once"
            _filled[lang] = max(found, key=lambda entry: entry.stat().st_mtime_ns)
    return _filled[lang]
