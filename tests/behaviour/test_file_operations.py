"""Looking at, moving and removing files, reading parts of them, and what a copy leaves out."""

import asyncio
import os
import random
import subprocess
import time

import pytest

from llm_sandbox import AsyncSandboxSession, ResourceError, SecurityError
from support import output_of

every_backend = pytest.mark.every_backend


def test_stat_tells_each_kind_and_follows_no_link(session):
    output_of(session.execute_command("printf abc >f; chmod 4751 f; touch -d @1000.5 f"))
    output_of(session.execute_command("mkdir d; ln -s nowhere l; ln -s d to-d; mkfifo p"))
    info = session.stat("f")
    assert (info.kind, info.size, info.mode, info.modified, info.target) == (
        "file",
        3,
        0o4751,
        1000.5,
        None,
    )
    assert [session.stat(name).kind for name in ("d", ".", "l", "p")] == [
        "directory",
        "directory",
        "link",
        "other",
    ]
    assert session.stat("l").target == "nowhere"
    assert abs(session.stat("d").modified - time.time()) < 600
    assert [session.exists(name) for name in ("l", "no", "no/such", "f/x")] == [
        True,
        False,
        False,
        False,
    ]
    with pytest.raises(SecurityError):
        session.exists("to-d/x")


def test_making_renaming_and_removing(session):
    session.make_dir("a/b")
    session.make_dir("a/b")
    session.write_file("a/b/f", "one")
    session.write_file("g", "two")
    session.rename("g", "a/b/f")
    session.rename("a", "new/place")
    assert (session.list_files(), session.read_file("new/place/b/f")) == (["new/place/b/f"], b"two")
    with pytest.raises(OSError, match="recursive"):
        session.remove("new")
    with pytest.raises(NotADirectoryError):
        session.make_dir("new/place/b/f")
    for action in (lambda: session.remove("no", True), lambda: session.rename("no", "made/no")):
        with pytest.raises(FileNotFoundError):
            action()
    for action in (lambda: session.remove(".", True), lambda: session.rename("/tmp", "t")):
        with pytest.raises(ValueError, match="needs"):
            action()
    with pytest.raises(ValueError, match="ends in a slash"):
        session.rename("new/place/b/f", "backup/")
    session.remove("new/place/b/f")
    session.remove("new/place/b")
    session.remove("new", recursive=True)
    assert output_of(session.execute_command("ls -A")) == ""


def test_changes_act_on_a_link_and_never_through_it(local_session, tmp_path):
    (tmp_path / "canary").write_text("safe")
    output_of(local_session.execute_command(["ln", "-s", tmp_path, "out"]))
    local_session.write_file("f", "")
    for action in (
        lambda: local_session.remove("out/canary"),
        lambda: local_session.rename("out/canary", "taken"),
        lambda: local_session.rename("f", "out/canary"),
        lambda: local_session.make_dir("out/new"),
        lambda: local_session.remove("/usr/bin/env"),
    ):
        with pytest.raises(SecurityError):
            action()
    local_session.rename("out", "moved")
    local_session.remove("moved", recursive=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("canary", "safe")]


def test_a_part_of_a_file_can_be_read_however_large_it_is(session):
    output_of(
        session.execute_command(
            "printf 0123456789 >f; truncate -s 1T big; printf end >>big; ln -s big l"
        )
    )
    parts = [(0, None), (3, None), (3, 2), (8, 9), (10, 1), (99, None), (2, 0)]
    for offset, size in parts:
        assert session.read_file("f", offset=offset, size=size) == b"0123456789"[offset:][:size]
    assert session.read_file("big", offset=(1 << 40) - 2) == b"\0\0end"
    assert session.read_file("l", offset=1 << 40, size=2, follow_links=True) == b"en"
    with pytest.raises(ResourceError, match="size"):
        session.read_file("big")
    for keywords in ({"offset": -1}, {"size": -1}, {"offset": "x"}):
        with pytest.raises(ValueError):
            session.read_file("f", **keywords)


@every_backend
def test_links_lead_only_where_they_would_for_the_program(session, tmp_path):
    (tmp_path / "secret").write_text("secret")
    line = 'echo inside >/tmp/f; ln -s /tmp d; ln -s /bin/sh sh; ln -s "$0" host'
    output_of(session.execute_command("mkfifo p; ln -s loop loop; ln -s /proc/self/stat s"))
    output_of(session.execute_command(["sh", "-c", line, tmp_path / "secret"]))
    with pytest.raises(SecurityError):
        session.read_file("d/f")
    assert session.read_file("d/f", follow_links=True) == b"inside\n"
    assert session.read_file("sh", size=4, follow_links=True) == b"\x7fELF"
    for name, error in [
        ("host", FileNotFoundError),
        ("d", IsADirectoryError),
        ("p", SecurityError),
        ("s", SecurityError),
        ("loop", OSError),
    ]:
        with pytest.raises(error):
            session.read_file(name, follow_links=True)


@every_backend
def test_a_write_that_follows_links_goes_where_the_programs_would(session, tmp_path):
    canary = tmp_path / "canary"
    canary.write_text("safe")
    line = 'echo longer >/tmp/f; ln -s /tmp d; ln -s d/f l; ln -s "$0" host; ln -s loop loop'
    output_of(session.execute_command(["sh", "-c", line + "; mkfifo p", canary]))
    with pytest.raises(SecurityError):
        session.write_file("l", "new")
    for name, content in [("l", b"new"), ("d/a/$b\n", bytes(range(256)) * 9000), ("empty", b"")]:
        session.write_file(name, content, follow_links=True)
        assert session.read_file(name, follow_links=True) == content
    assert (session.stat("l").kind, session.read_file("/tmp/f")) == ("link", b"new")
    for name, error in [
        ("host", FileNotFoundError),
        ("d", IsADirectoryError),
        ("l/below", NotADirectoryError),
        ("p", SecurityError),
        ("/dev/null", SecurityError),
        ("loop", OSError),
        ("/proc/self/exe", (OSError, SecurityError)),  # as the kernel or we refuse it
    ]:
        with pytest.raises(error, match=name):
            session.write_file(name, bytes(1 << 20), follow_links=True)
    assert canary.read_text() == "safe"


@pytest.mark.parametrize("keep_processes", [False, True])
def test_following_links_gives_the_programs_rights(
    local_backend, open_session, tmp_path, keep_processes
):
    for name in ("in", "out"):
        (tmp_path / name).mkdir(0o755)
        (tmp_path / name / "f").write_text("old")
        (tmp_path / name / "f").chmod(0o666)  # so that only the mount refuses
    session = open_session(
        local_backend,
        keep_processes=keep_processes,
        read_only_mounts={"/in": tmp_path / "in"},
        writable_mounts={"/out": tmp_path / "out"},
        file_size_limit=1000,
    )
    output_of(session.execute_command("echo old >locked; chmod -w locked"))
    assert session.read_file("/in/f", follow_links=True) == b"old"
    with pytest.raises(FileNotFoundError):
        session.read_file(tmp_path / "in/f", follow_links=True)
    session.write_file("/out/f", "new", follow_links=True)
    for name, reason in [("/in/f", "Read-only"), ("locked", "denied"), ("big", "too large")]:
        with pytest.raises(OSError, match=reason):
            session.write_file(name, bytes(1001), follow_links=True)
    assert [(tmp_path / name / "f").read_text() for name in ("in", "out")] == ["old", "new"]


def test_a_write_that_follows_links_reports_a_full_disk(open_session):
    session = open_session("native", disk_limit_bytes="1M")
    with pytest.raises(ResourceError, match="No space"):
        session.write_file("f", bytes(2 << 20), follow_links=True)


def test_var_tmp_is_the_sessions_own_unless_something_else_is_there(local_backend, open_session):
    session = open_session(local_backend, python_executable="/usr/bin/python3")
    if not any(path.startswith("/var/tmp/") for path in session.info()["grants"]):
        assert output_of(session.execute_command("echo a >/var/tmp/f; cat /tmp/f")) == "a\n"
    for workdir in ("/var", "/var/tmp", "/var/tmp/work"):
        session = open_session(local_backend, workdir=workdir)
        assert output_of(session.execute_command("ls -A; pwd -P")) == workdir + "\n"


def test_a_command_can_have_more_than_a_mebibyte_of_arguments(session):
    count, word = ["sh", "-c", "echo $#", "sh"], "x" * (64 << 10)
    assert output_of(session.execute_command(count + [word] * 23)) == "23\n"
    with pytest.raises(ResourceError, match=r"1\.5 MiB"):
        session.execute_command(count + [word] * 24)


def test_exclude_takes_lines_as_they_were_saved(open_session):
    session = open_session("native")
    output_of(session.execute_command("touch .env a b c 'c '"))
    assert session.list_files(exclude=["\ufeff.env\n", "a\r\n", "b  ", "c\\ \n"]) == ["c"]
    for pattern in ("\n", "[[:digit:]]"):
        with pytest.raises(ValueError, match="exclude"):
            session.list_files(exclude=[pattern])


def test_exclude_is_written_as_in_a_gitignore(open_session, tmp_path):
    """Seeded patterns, against git itself."""
    rng, names = random.Random(14), ["a", "b.o", "ab", "c.x"]
    files = sorted(
        {
            "/".join(rng.choices(names[::2], k=rng.randrange(3))) + "/" + rng.choice(names[1::2])
            for _ in range(60)
        }
    )
    files = sorted(name.lstrip("/") for name in files)
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    session = open_session("native")
    session.copy_to_runtime(tmp_path, ".")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    parts = [*names, "*", "*.o", "a*", "?", "?b", "[ab]*", "[!a].?", "[a-c].x", "*b*", "**"]
    for _ in range(150):
        middle = [*rng.choices(parts, k=rng.randrange(3)), rng.choice(parts[:-1])]
        pattern = rng.choice(["", "", "/"]) + "/".join(middle) + rng.choice(["", "", "/"])
        argv = ["git", "-C", tmp_path, "ls-files", "--others", f"--exclude={pattern}"]
        kept = subprocess.check_output(argv, text=True).split()
        assert session.list_files(exclude=[pattern]) == sorted(kept), pattern
    for exclude in ("*.o", [""], ["!a"], [None]):
        with pytest.raises(ValueError):
            session.list_files(exclude=exclude)


def tree_of(top):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.is_dir() or (path.read_bytes(), os.access(path, os.X_OK))

    return {str(path.relative_to(top)): describe(path) for path in top.rglob("*")}


def test_a_checkout_with_its_packages_goes_in_and_comes_out_whole(session, tmp_path):
    line = """
        mkdir -p in/node_modules/.bin in/node_modules/.pnpm/tool in/empty && cd in
        echo 'echo ran' >node_modules/.pnpm/tool/cli && chmod +x node_modules/.pnpm/tool/cli
        ln -s .pnpm/tool node_modules/tool && ln -s ../tool/cli node_modules/.bin/tool
        ln -s ./missing dangling && git init -q && git add .
        git -c user.name=test -c user.email=test@localhost commit -qm first && mkfifo odd.pipe
    """
    subprocess.run(line, shell=True, cwd=tmp_path, check=True)
    session.copy_to_runtime(tmp_path / "in", "project", exclude=["*.pipe"])
    (tmp_path / "in/odd.pipe").unlink()
    assert output_of(session.execute_command("project/node_modules/.bin/tool")) == "ran\n"
    with pytest.raises(SecurityError, match='"keep" or "skip"'):
        session.copy_from_runtime("project", tmp_path / "refused")
    for _ in range(2):
        session.copy_from_runtime("project", tmp_path / "out", links="keep")
    whole = tree_of(tmp_path / "in")
    assert tree_of(tmp_path / "out") == whole
    assert subprocess.check_output(["git", "-C", tmp_path / "out", "status", "--short"]) == b""
    session.copy_from_runtime("project", tmp_path / "some", links="skip", exclude=[".git/"])
    some = {
        name for name, what in whole.items() if not isinstance(what, str) and ".git" not in name
    }
    assert set(tree_of(tmp_path / "some")) == some


@pytest.mark.parametrize("text", ["/etc", "../..", "../../p/d", "up/..", "up/../x", "./.././.."])
def test_a_link_that_could_leave_the_copy_is_refused(open_session, tmp_path, text):
    session = open_session("native")
    output_of(
        session.execute_command(
            ["sh", "-c", 'mkdir -p p/d; ln -s .. p/d/up; ln -s "$0" p/d/l', text]
        )
    )
    with pytest.raises(SecurityError, match="outside the copy"):
        session.copy_from_runtime("p", tmp_path / "out", links="keep")
    assert not os.path.lexists(tmp_path / "out/d/l")
    session.copy_from_runtime("p", tmp_path / "out", links="keep", exclude=["l"])
    assert os.readlink(tmp_path / "out/d/up") == ".."


def test_asyncio_has_them_all(open_session):
    async def work(session):
        await session.make_dir("d")
        await session.write_file("f", "abc")
        await session.rename("f", "d/g")
        assert ((await session.stat("d/g")).size, await session.read_file("d/g", offset=1)) == (
            3,
            b"bc",
        )
        assert await session.list_files(exclude=["g"]) == []
        await session.remove("d", recursive=True)
        assert not await session.exists("d")

    asyncio.run(work(AsyncSandboxSession(open_session("native"))))
