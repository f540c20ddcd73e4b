"""Outputs appear together or not at all, and take the place of nothing that matters."""

import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from veilml import VeilError, VeilWarning
from veilml.core import container, files
from veilml.core.files import at_once, atomic_write, together
from veilml.core.outputs import check_outputs

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write(name, content=b"new", secret=False):
    with atomic_write(Path(name), secret=secret) as stream:
        stream.write(content)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def mode(name):
    return stat.S_IMODE(Path(name).stat().st_mode)


def write_four():
    with together():
        write("table")
        with together():
            write("fresh")
            write("sidecar")
        write("key", secret=True)


def test_files_appear_at_the_end_and_the_key_first(empty, monkeypatch):
    order, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda a, b: (order.append(Path(b).name), replace(a, b)))
    with together():
        write_four()
        assert not list(empty.glob("[a-z]*"))
    assert order == ["key", "table", "fresh", "sidecar"]
    assert contents(empty) == dict.fromkeys(order, b"new")


@pytest.mark.parametrize("links", [True, False])
def test_ctrl_c_before_or_after_any_change_to_the_disk_leaves_all_or_none(
    empty, monkeypatch, links
):
    old = {"table": b"old table", "sidecar": b"old sidecar"}
    new = dict.fromkeys(["table", "sidecar", "fresh", "key"], b"new")
    if not links:
        monkeypatch.setattr(os, "link", lambda *_: Path("no hard links").stat())
    calls = (os.open, os.fsync, os.link, os.replace, os.unlink, os.chmod)
    outcomes = []
    for step in range(1000):
        for path in empty.iterdir():
            path.unlink()
        for name, content in old.items():
            (empty / name).write_bytes(content)
        steps = iter(range(1000))

        def interrupt(frame, event, function, steps=steps, step=step):
            if event in ("c_call", "c_return") and function in calls and next(steps) == step:
                raise KeyboardInterrupt

        sys.setprofile(interrupt)
        try:
            write_four()
            break
        except KeyboardInterrupt:
            outcomes.append(contents(empty))
        finally:
            sys.setprofile(None)
    # Only the removal of backups comes after the point of no return: six of the steps.
    assert len(outcomes) > 40 and outcomes == [old] * (len(outcomes) - 6) + [new] * 6


def test_a_full_disk_is_named_and_changes_nothing(empty):
    write("table", b"old")
    with pytest.raises(OSError) as caught, together():
        write("table")
        with atomic_write(Path("key"), secret=True):
            raise OSError(errno.ENOSPC, "No space left on device")
    assert (caught.value.filename, caught.value.errno) == ("key", errno.ENOSPC)
    assert contents(empty) == {"table": b"old"}


def test_a_failed_inner_block_drops_only_its_own_files(empty):
    with together():
        write("kept")
        with pytest.raises(VeilError, match="two outputs"), together():
            write("dropped")
            write("kept", secret=True)
    assert contents(empty) == {"kept": b"new"}


def test_a_key_that_appears_meanwhile_is_kept(empty):
    with pytest.raises(VeilError, match="never overwritten"), together():
        write("table")
        write("key", secret=True)
        (empty / "key").write_bytes(b"another's")
    assert contents(empty) == {"key": b"another's"}


def test_a_write_at_once_outlasts_the_block(empty):
    with pytest.raises(KeyboardInterrupt), together():
        write("model")
        with at_once():
            write("ledger")
        raise KeyboardInterrupt
    assert contents(empty) == {"ledger": b"new"}


@posix_only
@pytest.mark.parametrize("kept", [0o600, 0o640, 0o664])
def test_an_output_keeps_its_mode_and_a_link_is_written_through(empty, kept):
    (empty / "far").mkdir()
    write("far/table", b"old")
    Path("far/table").chmod(kept)
    Path("table").symlink_to("far/table")
    write_four()
    assert Path("table").is_symlink() and contents(empty / "far") == {"table": b"new"}
    assert (mode("far/table"), mode("key")) == (kept, 0o600)


@posix_only
def test_links_that_lead_nowhere(empty):
    Path("link").symlink_to("later")
    Path("loop").symlink_to("loop")
    Path("lost").symlink_to("absent/file")
    with pytest.raises(VeilError, match="never overwritten"):
        write("link", secret=True)
    with pytest.raises(VeilError, match="back to itself"):
        write("loop")
    with pytest.raises(VeilError, match="absent does not exist"):
        write("lost")
    write("link")
    assert (empty / "later").read_bytes() == b"new"


def test_a_key_on_windows_comes_with_a_warning(empty, monkeypatch):
    monkeypatch.setattr(files, "_WINDOWS", True)
    with pytest.warns(VeilWarning, match="On Windows, whoever may read the folder"):
        write("key", secret=True)


@posix_only
def test_no_input_is_an_output_under_any_name(empty, monkeypatch):
    Path("parts").mkdir()
    for name in ("table.csv", "table.csv.guarantee.json", "parts/0.parquet", "ca.pem", "far"):
        write(name)
    Path("hard").hardlink_to("table.csv")
    Path("soft").symlink_to("table.csv")
    Path("parts/1.parquet").symlink_to("../far")
    monkeypatch.setenv("VEILML_CA", "ca.pem")
    inputs = [Path("soft"), Path("parts"), Path("spent")]
    for output, words in {
        "table.csv": "given twice",
        "hard": "given twice",
        "parts/../soft": "given twice",
        "ca.pem": "given twice",
        "table.csv.guarantee.json": "guarantee file of soft",
        ".spent.lock": "lock of spent",
        "parts/0.parquet": "part of the table parts",
        "far": "part of the table parts",
        "parts/new.parquet": "would be read as a part",
    }.items():
        with pytest.raises(VeilError, match=words):
            check_outputs([Path(output)], inputs)
    check_outputs([Path("other.csv"), Path("parts/_model.veil")], inputs)


def test_commands_guard_every_file_that_they_are_given(cli, refused):
    cli("train patients.csv --label outcome -o model.veil")
    write("ca.pem")
    assert "given twice" in refused("predict model.veil patients.csv --ca ca.pem -o ca.pem")
    cli("publish patients.csv --quasi age --k 5 -o pub.csv")
    line = refused("audit pub.csv --data patients.csv --html pub.csv.guarantee.json")
    assert "would be overwritten" in line


def test_a_providers_database_is_no_output_under_any_name(cli, refused):
    cli("tokens add ada --data data")
    Path("link").symlink_to("data/provider.db")
    Path("backup").write_bytes(Path("data/provider.db").read_bytes())
    for name in ("data/provider.db", "data/provider.db-wal", "link", "backup"):
        assert "provider's database" in refused("schema patients.csv --label outcome -o", name)
        with pytest.raises(VeilError, match="provider's database"):
            write(name)
    assert "ada" in cli("tokens list --data data").stdout
    write("provider.db")  # No provider keeps its data in this folder.


def test_a_file_that_cannot_be_read_is_not_replaced(empty, monkeypatch):
    def deny(path, *_):  # Modes do not stop root, who may run the tests.
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    write("theirs")
    monkeypatch.setattr(Path, "open", deny)
    with pytest.raises(VeilError, match=r"Permission denied.*may be someone's key"):
        check_outputs([Path("theirs")], [])


def test_mask_leaves_no_key_and_the_old_job_on_a_full_disk(refused, monkeypatch):
    def fill_at_second_file(descriptor, room=iter([True])):  # noqa: B008
        if not next(room, False):
            raise OSError(errno.ENOSPC, "No space left on device")

    write("job", b"old")
    monkeypatch.setattr(os, "fsync", fill_at_second_file)
    assert "job: No space left" in refused("mask patients.csv --label outcome -o job --key key")


def test_a_key_says_where_its_mode_is_ignored(cli):
    cli("mask patients.csv --label outcome -o job --key key")
    assert "Windows" in container.inspect("key").guarantee.assumes[0]


@pytest.mark.slow
def test_a_label_that_the_terminal_lacks_is_printed_as_its_code(folder, patients):
    patients.replace("cured", "zdrowął").to_csv("patients.csv", index=False)
    command = [sys.executable, "-m", "veilml", "train", "patients.csv", "--label", "outcome"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*command, "-o", "model"], env=environment, capture_output=True)
    assert done.returncode == 0 and rb"zdrow\u0105\u0142" in done.stdout
