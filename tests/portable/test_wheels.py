"""What is in the cross-built wheels. Nothing here can run a Mac's programs, so it reads them."""

import importlib.metadata
import re
import struct
import subprocess
import zipfile

import pytest

from support.rigs.wine import wheel

pytestmark = pytest.mark.wheels

PLATFORMS = ["linux_x86_64", "win_amd64", "macosx_11_0_x86_64", "macosx_11_0_arm64"]
ELF_MACHINES = {"x86_64": 62, "aarch64": 183}
MACH_CPUS = {"x86_64": 0x01000007, "arm64": 0x0100000C}
SYMBOL_TABLE, LOAD_LIBRARY, SIGNATURE, BUILD_VERSION = 0x2, 0xC, 0x1D, 0x32
OF_NO_LIBRARY = (0, 0xFE)  # Linkers differ in which they write.


def binaries(platform):
    with zipfile.ZipFile(wheel(platform)) as archive:
        found = {}
        for entry in archive.infolist():
            name = entry.filename.removeprefix("llm_sandbox/")
            if re.match(r"llm-sandbox|_native\.(abi3\.so|pyd)$", name):
                assert entry.external_attr >> 16 & 0o111 == 0o111, name
                found[name] = archive.read(entry)
        return found


@pytest.mark.parametrize("platform", PLATFORMS)
def test_each_has_its_entry_points_and_their_modules(platform):
    (package,) = importlib.metadata.distributions(path=[str(wheel(platform))])
    assert {(entry.group, entry.name) for entry in package.entry_points} == {
        ("console_scripts", "llm-sandbox"),
        ("console_scripts", "llm-sandbox-mcp"),
        ("inspect_ai", "llm_sandbox"),
    }
    for entry in package.entry_points:
        assert package.locate_file(entry.module.replace(".", "/") + ".py").is_file()


@pytest.mark.parametrize("platform", PLATFORMS)
def test_each_has_a_static_agent_for_both_cpus(platform):
    found = binaries(platform)
    if platform.startswith("linux"):
        found["llm-sandbox-agent-x86_64"] = found.pop("llm-sandbox-agent")
    for cpu, machine in ELF_MACHINES.items():
        agent = found[f"llm-sandbox-agent-{cpu}"]
        assert agent[:4] == b"\x7fELF" and struct.unpack_from("<H", agent, 18) == (machine,)
        (start,), (size, count) = (
            struct.unpack_from("<Q", agent, 32),
            struct.unpack_from("<HH", agent, 54),
        )
        segments = {struct.unpack_from("<I", agent, start + n * size)[0] for n in range(count)}
        assert 1 in segments and 3 not in segments  # It is loaded, and by no interpreter.


def test_windows_needs_only_its_own_libraries_and_python(tmp_path):
    own = {"kernel32", "ntdll", "msvcrt", "shell32", "bcrypt", "advapi32", "ws2_32"}
    programs = {n: data for n, data in binaries("win_amd64").items() if data.startswith(b"MZ")}
    assert {"_native.pyd", "llm-sandbox.exe", "llm-sandbox-cleaner.exe"} <= programs.keys()
    for name, data in programs.items():
        (tmp_path / name).write_bytes(data)
        dump = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", tmp_path / name])
        needed = set(re.findall(r"dll name: (\S+)\.dll", dump.decode().lower()))
        assert needed - own == ({"python3"} if name == "_native.pyd" else set())


def load_commands(data):
    at = 32
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        kind, size = struct.unpack_from("<II", data, at)
        yield kind, data[at + 8 : at + size]
        at += size


def external_symbols(data, table):
    """Each name, with the number of the library that has it, or with None if it is defined here."""
    start, count, strings, _ = struct.unpack("<4I", table)
    for name, kind, _, description, _ in struct.iter_unpack("<IBBHQ", data[start:][: 16 * count]):
        if kind in (0x01, 0x0F):
            text = data[strings + name : data.index(b"\0", strings + name)].decode()
            yield text, description >> 8 if kind == 0x01 else None


@pytest.mark.parametrize("cpu", MACH_CPUS)
@pytest.mark.parametrize("name", ["_native.abi3.so", "llm-sandbox", "llm-sandbox-cleaner"])
def test_a_mac_needs_only_its_system_library_and_python(cpu, name):
    data, is_module = binaries(f"macosx_11_0_{cpu}")[name], name.endswith(".so")
    magic, machine, _, kind = struct.unpack_from("<4I", data)
    assert (magic, machine, kind) == (0xFEEDFACF, MACH_CPUS[cpu], 6 if is_module else 2)
    commands = list(load_commands(data))
    libraries = [body[16:].rstrip(b"\0") for kind, body in commands if kind == LOAD_LIBRARY]
    assert libraries == [b"/usr/lib/libSystem.B.dylib"]
    assert struct.unpack_from("<II", dict(commands)[BUILD_VERSION]) == (1, 11 << 16)  # macOS 11
    assert cpu != "arm64" or SIGNATURE in dict(commands)  # Those Macs run nothing unsigned.
    symbols = dict(external_symbols(data, dict(commands)[SYMBOL_TABLE]))
    assert symbols["_posix_spawn"] == 1
    others = {symbol for symbol, library in symbols.items() if library not in (None, 1)}
    assert bool(others) == is_module
    for symbol in others:
        assert re.match("__?Py", symbol) and symbols[symbol] in OF_NO_LIBRARY
    assert ("_PyInit__native" in symbols) == is_module
