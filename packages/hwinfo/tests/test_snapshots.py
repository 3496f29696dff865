import getpass
import gzip
import io
import os
import shutil
import socket
import tarfile
from pathlib import Path

import pytest

from hostfit.hwinfo import HwinfoError, capture, probe, snapshots, summarise
from hostfit.hwinfo.toolkits import Toolkit, ToolkitSpec, format_saved

MEMINFO = b"MemTotal: 4 kB"


def facts(snapshot=None):
    """All but the paths of cgroups and the devices' ids, which a snapshot replaces."""
    found = summarise(probe(snapshot))
    found["limits"] |= {"cpu_quota_file": None, "memory_file": None}
    found["accelerators"] = [each | {"uuid": 0, "instances": 0} for each in found["accelerators"]]
    return found | {"memory_limited_by": bool(found["memory_limited_by"]), "masks": None}


def tar(path, *members):
    """Each member is a name with its content, or with the target of a link."""
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


@pytest.mark.parametrize("name", ["folder", "a.tar", "a.tar.gz", "A.TAR.XZ"])
def test_a_snapshot_replays_this_machine_and_may_be_saved_again(tmp_path, name):
    for _ in range(2):
        capture().write(tmp_path / name)
    assert facts(tmp_path / name) == facts()
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("kind", ["zip", "bztar"])
def test_a_snapshot_packed_with_its_folder_reads_the_same(tmp_path, zen3_guest, kind):
    capture(snapshot=zen3_guest).write(tmp_path / "saved")
    packed = shutil.make_archive(tmp_path / "packed", kind, tmp_path, "saved")
    assert facts(packed) == facts(zen3_guest)


def test_a_snapshot_in_format_1_opens_whole(zen3_guest):
    found = facts(zen3_guest)
    assert (found["microarchitecture"], found["usable_cores"]) == ("zen3", 2)
    assert found["caches"]["L3"] == {"instances": 1, "total_bytes": 32 << 20}
    assert found["fingerprint"] == "b699f2c9c165c2e6"


def test_names_and_serial_numbers_are_left_out_and_the_limits_stay(machine, tmp_path):
    original = machine(
        {
            "proc/cpuinfo": "processor : 0\nFeatures : fp\n\nSerial : SECRET\nprocessor 0: SECRET",
            "proc/self/status": "Name: SECRET\nCpus_allowed_list: 0-6",
            "proc/self/cgroup": "0::/SECRET-user/SECRET-host",
            "proc/self/mountinfo": (
                "1 1 0:1 / /mnt/SECRET rw - nfs SECRET:/ rw\n"
                "2 1 0:2 / /sys/fs/cgroup rw - cgroup2 none rw"
            ),
            "sys/devices/system/cpu/online": "0-7",
            "sys/fs/cgroup/SECRET-user/cpu.max": "250 100",
            "sys/fs/cgroup/SECRET-user/cpuset.cpus.effective": "1-7",
            "sys/fs/cgroup/SECRET-user/SECRET-host/memory.max": "4096",
            "sys/class/dmi/id/product_serial": "SECRET",
            "dev/SECRET-volume": "",
        }
    )
    capture(snapshot=machine.root).write(tmp_path / "saved.tar")
    assert b"SECRET" not in (tmp_path / "saved.tar").read_bytes()
    assert facts(tmp_path / "saved.tar") == facts(machine.root)
    assert (original.usable_cpus, len(original.allowed_cpus)) == (3, 6)


def test_this_hosts_and_users_names_are_not_saved():
    words = set(" ".join(capture().texts.values()).replace("/", " ").split())
    assert not words & {socket.gethostname(), getpass.getuser()}


def test_nothing_live_is_mixed_in(machine):
    found = summarise(machine({"proc/empty": ""}))
    known = {key for key, value in found.items() if value}
    assert known == {"isa_sets", "limits", "budget_settings", "fingerprint", "identity"}
    assert not any(found["limits"].values())


def test_links_stay_inside_the_snapshot(machine, tmp_path):
    links = {
        "proc/meminfo": "/data/meminfo",
        "proc/cpuinfo": "../" * 20 + "proc/cpuinfo",
        "sys": "/sys",
    }
    folder = machine(
        {name: f"-> {to}" for name, to in links.items()} | {"data/meminfo": "MemTotal: 4 kB"}
    )
    archive = probe(tar(tmp_path / "a.tgz", *links.items(), ("data/meminfo", MEMINFO)))
    for found in (folder, archive):
        assert (found.memory_bytes, found.processor.flags, found.allowed_cpus) == (
            4096,
            set(),
            set(),
        )


def test_a_pipe_or_a_folder_in_a_files_place_is_unknown(tmp_path):
    (tmp_path / "proc/cpuinfo").mkdir(parents=True)
    os.mkfifo(tmp_path / "proc/meminfo")
    assert (probe(tmp_path).memory_bytes, probe(tmp_path).processor.model_name) == (None, None)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([("proc/../../escape", b"x")], "leads outside"),
        ([("notes.txt", b"x"), ("more.txt", b"x")], "no proc or sys folder"),
        ([("proc/" + "deep/" * 70, b"")], "64 levels"),
        ([(f"proc/{number}", b"") for number in range(101)], "limit of 100 entries"),
        ([("hostfit/snapshot", b"format: 2")], "format 2.*Upgrade"),
    ],
)
def test_a_faulty_archive_is_refused_and_writes_nothing(tmp_path, monkeypatch, members, message):
    monkeypatch.setattr(snapshots, "MAX_ENTRIES", 100)
    with pytest.raises(HwinfoError, match=f"a.tgz.*{message}"):
        probe(tar(tmp_path / "a.tgz", *members))
    assert os.listdir(tmp_path) == ["a.tgz"]


def test_a_bomb_a_cut_archive_and_a_missing_one_are_refused(tmp_path, zen3_guest):
    (tmp_path / "bomb").write_bytes(gzip.compress(bytes(1 << 24)) * 4096)
    (tmp_path / "cut").write_bytes(zen3_guest.read_bytes()[:900])
    for name, message in (
        ("bomb", "limit of 256 MiB"),
        ("cut", "not a usable"),
        ("gone", "No such"),
    ):
        with pytest.raises(HwinfoError, match=f"{name}: .*{message}"):
            probe(tmp_path / name)


def test_what_hostfit_did_not_save_is_never_replaced(tmp_path):
    saved = capture()
    saved.write(tmp_path / "old")
    for name in ("old/notes.txt", "old2/proc/mine", "mine.tar"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
        with pytest.raises(HwinfoError, match="exists, and is not"):
            saved.write(tmp_path / name.split("/")[0])
        assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["proc/interrupts", "sys/a/.b", "proc/meminfo", "hostfit/digests"])
def test_a_snapshot_with_an_added_or_edited_file_is_not_replaced(tmp_path, zen3_guest, name):
    (saved := capture(snapshot=zen3_guest)).write(folder := tmp_path / "saved")
    (folder / name).parent.mkdir(exist_ok=True)
    with (folder / name).open("a") as file:
        file.write("mine\n")
    archive = shutil.make_archive(tmp_path / "packed", "gztar", folder)
    for out in (folder, tmp_path / archive):
        with pytest.raises(HwinfoError, match=f"added or edited {name}\\."):
            saved.write(out)
    assert (folder / name).read_text().endswith("mine\n")


def test_an_added_link_counts_and_a_link_to_a_snapshot_stays(tmp_path, zen3_guest):
    (saved := capture(snapshot=zen3_guest)).write(folder := tmp_path / "saved")
    folder.chmod(0o700)
    (link := tmp_path / "latest").symlink_to("saved")
    assert saved.write(link) is None
    assert (link.is_symlink(), folder.stat().st_mode & 0o777) == (True, 0o700)
    (folder / "sys/mine").symlink_to(tmp_path)
    with pytest.raises(HwinfoError, match="sys/mine"):
        saved.write(link)


def test_a_snapshot_with_no_digests_is_kept_beside_its_successor(tmp_path, zen3_guest):
    old = tmp_path / shutil.copy(zen3_guest, tmp_path)
    assert capture().write(old).read_bytes() == zen3_guest.read_bytes()
    assert capture().write(old) is None
    capture().write(folder := tmp_path / "saved")
    (folder / "hostfit/digests").unlink()
    (folder / "proc/notes").write_text("mine")
    with pytest.raises(HwinfoError, match="added or edited proc/notes"):
        capture().write(folder)


@pytest.mark.parametrize(
    ("user", "root", "saved"),
    [
        ("ada", "/scratch/ada/cuda", "/scratch/~/cuda"),
        ("ada", "/lustre/ada_envs/radar/cuda", "/lustre/~/radar/cuda"),
        ("ada", "/u/4711", "~"),
        ("nvidia", "/opt/nvidia/cuda", "/opt/nvidia/cuda"),
    ],
)
def test_a_toolkits_path_does_not_name_the_user(monkeypatch, user, root, saved):
    monkeypatch.setenv("LOGNAME", user)
    monkeypatch.setenv("HOME", "/u/4711")
    spec = ToolkitSpec("cuda", "CUDA", "", (), ("/opt/nvidia/*",), {"nvcc": ("nvcc",)}, ("nvcc",))
    (text,) = format_saved(spec, [Toolkit(spec, Path(root), "PATH", None, {})]).values()
    assert text.startswith(f"root: {saved}\n")
