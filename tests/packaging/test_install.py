"""What `meson install` gives to a C programmer and to a user of the command."""

import os
import shlex
import subprocess

import pytest

from support import ROOT, require_program

pytestmark = pytest.mark.slow


def output_of(*argv, **variables):
    done = subprocess.run(argv, env={**os.environ, **variables}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def prefix(tmp_path):
    """An installation whose build directory is gone."""
    meson = require_program("meson")
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    options = ["--prefix", prefix, "--libdir=lib", "--buildtype=plain", "-Dpython=false"]
    output_of(meson, "setup", build, ROOT, *options)
    output_of(meson, "install", "-C", build)
    output_of("rm", "-r", build)
    return prefix


def test_the_library_the_command_and_its_page_work(prefix, tmp_path):
    """One test, since each worker that had a part of it would build the project."""
    query = [require_program("pkg-config"), "--cflags", "--libs", "llmsandbox"]
    flags = shlex.split(output_of(*query, PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig")))
    strict = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    output_of("cc", *strict, ROOT / "examples/hello.c", *flags, "-o", tmp_path / "hello")
    assert output_of(tmp_path / "hello", LD_LIBRARY_PATH=str(prefix / "lib")) == "42\n"

    (tmp_path / "link").symlink_to(prefix / "bin/llm-sandbox")
    assert output_of(tmp_path / "link", "run", "-c", "print(6 * 7)") == "42\n"
    assert "/run_code" in output_of(tmp_path / "link", "serve", "--help")

    page = output_of(require_program("man"), "-M", prefix / "share/man", "llm-sandbox")
    assert "EXIT STATUS" in page
