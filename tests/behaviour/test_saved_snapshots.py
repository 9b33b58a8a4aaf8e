"""Saving and loading snapshots: the format, hostile files, and saves that are cut short."""

import contextlib
import gzip
import io
import os
import subprocess
import tarfile

import pytest

import support
from llm_sandbox import ResourceError, SecurityError, Snapshot
from support import output_of
from support.trees import EVERY_KIND, describe, sh

VERSION_1 = support.ROOT / "tests/support/data/version-1.snapshot"


def member(name, data=b"", **fields):
    header = tarfile.TarInfo(name)
    header.size, header.mode = len(data), 0o755
    for field, value in fields.items():
        setattr(header, field, value)
    return header, io.BytesIO(data)


def archive(*members, version=b"1\n"):
    head = member("llm-sandbox-snapshot", version), member("work", type=tarfile.DIRTYPE)
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=tarfile.PAX_FORMAT) as tar:
        for header, data in (*head, *members, member("end")):
            tar.addfile(header, data)
    return content.getvalue()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load these bytes. A file that is refused must leave nothing."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))

    def loaded(content):
        (tmp_path / "file").write_bytes(content)
        try:
            return Snapshot.load(tmp_path / "file")
        except Exception:
            assert not os.listdir(tmp_path / "temporary")
            raise

    return loaded


def test_every_kind_of_file_comes_back(open_session, tmp_path):
    session = open_session("native", env_vars={"TOKEN": "a-secret-option"})
    sh(
        session,
        f"{EVERY_KIND}\nmkdir -p {'long/' * 60}; touch é e\u0301; truncate -s 1M empty-hole",
    )
    session.restore(session.snapshot())
    sh(session, "rm -r deep; mkdir deep; echo new > deep/new; rm old; truncate -s +1M holes")
    session.snapshot().save(path := tmp_path / "saved")
    child = open_session("bubblewrap", snapshot=Snapshot.load(path))
    assert describe(child) == describe(session)
    assert sh(child, "cat /tmp/scratch ~/.config/rc; stat -c %h twin") == "scratch\nsettings\n2\n"
    assert output_of(child.run("import installed; print(installed.value)")) == "42\n"
    assert path.stat().st_size < 1 << 20 and b"a-secret-option" not in path.read_bytes()
    with tarfile.open(path) as tar:
        assert tar.extractfile("work/deep/new").read() == b"new\n"
        assert tar.getnames()[0] == "llm-sandbox-snapshot" and tar.getnames()[-1] == "end"


def test_a_file_of_version_1_opens(open_session):
    session = open_session("native", snapshot=Snapshot.load(VERSION_1))
    assert session.list_files() == ["data/naïve.txt", "holes", "link", "pipe", "tool", "twin"]
    assert sh(session, "cat link twin /tmp/note ~/.rc /.sandbox/env/share/note; ./tool") == (
        "text\ntext\ntmp\nhome\nenv\nran\n"
    )
    assert session.read_file("holes") == bytes(1 << 20) + b"end\n"
    assert sh(session, "stat -c '%h %a %Y' twin; stat -c %F pipe") == "2 640 1000000000\nfifo\n"


def test_a_saved_project_no_longer_needs_the_directory(open_session, tmp_path):
    (project := tmp_path / "project").mkdir()
    for name in ("kept", "removed"):
        (project / name).touch()
    with open_session("native", project_dir=project) as session:
        sh(session, "rm removed; touch added")
        session.snapshot().save(tmp_path / "saved")
    project.rename(tmp_path / "moved")
    child = open_session("native", snapshot=Snapshot.load(tmp_path / "saved"))
    assert child.list_files() == ["added", "kept"]


def test_variables_are_never_saved(plain, open_kernel, tmp_path):
    plain.run("word = 'only-in-' + 'memory'; open('file', 'w').close()")
    snapshot, path = plain.snapshot(), tmp_path / "saved"
    with pytest.raises(ValueError, match="files_only"):
        snapshot.save(path)
    snapshot.save(path, files_only=True)
    assert b"only-in-memory" not in path.read_bytes()
    child = open_kernel(snapshot=Snapshot.load(path))
    assert child.run("import os; 'word' in dir(), os.listdir()").value == "(False, ['file'])"


def test_nothing_is_written_outside(load, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "canary").write_text("untouched")
    way_out = member("work/out", type=tarfile.SYMTYPE, linkname=str(outside))
    to_canary = member("work/f", type=tarfile.SYMTYPE, linkname=str(outside / "canary"))
    for members in (
        [member(f"{outside}/new")],
        [member("work/../../../../outside/new")],
        [member("../new")],
        [member("build", type=tarfile.DIRTYPE)],
        [member("tmp", type=tarfile.SYMTYPE, linkname=str(outside)), member("tmp/new")],
        [way_out, member("work/out/new")],
        [way_out, member("work/f", type=tarfile.LNKTYPE, linkname="work/out/canary")],
        [member("work/f", type=tarfile.LNKTYPE, linkname=str(outside / "canary"))],
        [member("work/f", type=tarfile.LNKTYPE, linkname="work/../../../../outside/canary")],
        [to_canary, member("work/f", b"written")],
    ):
        with pytest.raises((SecurityError, FileExistsError)):
            load(archive(*members))
    assert os.listdir(outside) == ["canary"]
    assert (outside / "canary").read_text() == "untouched"
    assert (outside / "canary").stat().st_nlink == 1


def test_links_are_kept_and_devices_and_set_id_bits_are_not(load, open_session):
    snapshot = load(
        archive(
            member("work/device", type=tarfile.CHRTYPE, devmajor=1, devminor=3),
            member("work/link", type=tarfile.SYMTYPE, linkname="/usr/bin/env"),
            member("work/naïve", b"x", mode=0o6755),
            version=b"1\r\n",
        )
    )
    session = open_session("native", snapshot=snapshot)
    assert session.list_files() == ["link", "naïve"]
    assert (session.stat("link").target, session.stat("naïve").mode) == ("/usr/bin/env", 0o755)


def test_bombs_and_other_files_are_refused(load, tmp_path):
    sparse = {"GNU.sparse.size": str(1 << 60), "GNU.sparse.map": "0,0"}
    with pytest.raises(ResourceError, match="1 TiB"):
        load(archive(member("work/f", pax_headers=sparse)))
    with pytest.raises(SecurityError, match="256 directories"):
        load(archive(member("work/" + "d/" * 5000 + "f")))
    for content in (gzip.compress(archive(member("work/f", bytes(1 << 24)))), b"", b"text" * 999):
        with pytest.raises(ValueError, match="no saved snapshot"):
            load(content)
    with pytest.raises(ValueError, match=r"version 2 .*upgrade"):
        load(archive(version=b"2\n"))
    with pytest.raises(FileNotFoundError):
        Snapshot.load(tmp_path / "absent")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="not a regular file"):
        Snapshot.load(tmp_path / "pipe")


def test_a_file_that_is_cut_anywhere_is_refused(load):
    content = archive(member("work/a", bytes(700)), member("work/b", b"x"))
    whole = content.index(b"end\0") + 512
    for size in range(0, whole, 256):
        with pytest.raises(ValueError, match=r"cut short|no saved snapshot"):
            load(content[:size])
    load(content[:whole])


SAVE = """
    import os, resource
    from llm_sandbox import ResourceError
    with SandboxSession(**KEYWORDS) as session:
        session.execute_command("head -c 2M /dev/zero > big; truncate -s 1T $(seq 1000)")
        snapshot = session.snapshot()
"""


@pytest.fixture
def old_file(tmp_path):
    """A file that a save is to replace, and that must stay whole and alone."""
    (tmp_path / "saved").write_text("old")
    yield str(tmp_path / "saved")
    assert os.listdir(tmp_path) == ["saved"]
    assert (tmp_path / "saved").read_text() == "old"


def test_a_save_without_room_leaves_the_old_file(old_file):
    script = """
    resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))
    try:
        snapshot.save(os.environ["SAVED"])
    except ResourceError as error:
        print(error)
    """
    assert "too large" in support.run_caller("native", SAVE + script, SAVED=old_file)


def test_a_save_that_is_killed_leaves_the_old_file(old_file):
    def is_writing(pid):
        descriptors = f"/proc/{pid}/fd"
        opened = (os.path.realpath(f"{descriptors}/{n}") for n in os.listdir(descriptors))
        with contextlib.suppress(FileNotFoundError):  # one was closed as we looked
            return any(path.startswith(os.path.dirname(old_file) + "/") for path in opened)

    argv = support.caller_argv("native", SAVE + "    snapshot.save(os.environ['SAVED'])")
    with subprocess.Popen(argv, env=support.caller_environment(SAVED=old_file)) as caller:
        [saver] = support.wait_until(lambda: support.processes_with(old_file), "it saves")
        support.wait_until(lambda: is_writing(saver), "it writes")
        caller.kill()
    support.wait_until(lambda: not support.is_running(saver), "the save has ended")
