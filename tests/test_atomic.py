import os
import stat
import subprocess
import sys

import pytest

from adastack._utils.atomic import atomic_write

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def write(path, content, then_raise=None):
    with atomic_write(path) as file:
        file.write(content)
        if then_raise:
            raise then_raise


def test_replaces_the_file_only_at_the_end(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with atomic_write(str(path)) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_failure_leaves_the_earlier_file_and_no_litter(tmp_path, error):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(error):
        write(path, b"new", then_raise=error)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_error_names_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.out"):
        write(tmp_path / "absent" / "out", b"new")


@posix_only
def test_permissions_are_those_of_a_plain_write(tmp_path):
    plain, path = tmp_path / "plain", tmp_path / "out"
    plain.write_bytes(b"")
    write(path, b"new")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    write(path, b"newer")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@posix_only
def test_a_link_stays_a_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    link.symlink_to(target)
    write(link, b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"


@posix_only
def test_redirected_stdout_is_appended_to(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(b"old ")
    program = (
        "from adastack._utils.atomic import atomic_write\n"
        "with atomic_write('/dev/stdout') as file: file.write(b'new')"
    )
    with log.open("ab") as stdout:
        subprocess.run([sys.executable, "-c", program], stdout=stdout, check=True)
    assert log.read_bytes() == b"old new"


def kill_while_writing(path):
    program = (
        "import os, sys\n"
        "from adastack._utils.atomic import atomic_write\n"
        "with atomic_write(sys.argv[1]): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == 9


def test_a_killed_writes_draft_goes_with_the_next_write(tmp_path):
    path = tmp_path / "out"
    kill_while_writing(path)
    assert len(list(tmp_path.iterdir())) == 1
    write(path, b"new")
    assert list(tmp_path.iterdir()) == [path]


def test_the_draft_of_another_file_goes_once_it_is_old(tmp_path):
    kill_while_writing(tmp_path / "other")
    (draft,) = tmp_path.iterdir()
    write(tmp_path / "out", b"new")
    assert draft.exists()
    os.utime(draft, (0, 0))
    write(tmp_path / "out", b"new")
    assert not draft.exists()


def test_a_write_in_progress_is_left_alone(tmp_path):
    path = tmp_path / "out"
    with atomic_write(path) as file:
        file.write(b"slow")
        write(path, b"quick")
        assert path.read_bytes() == b"quick"
    assert path.read_bytes() == b"slow"
