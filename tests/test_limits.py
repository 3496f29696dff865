"""Each reader refuses a file past its stated limit, in a process whose memory is capped."""

import gzip
import io
import tarfile
import zipfile

import pytest

MIB = 1 << 20
LAUGHS = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
CHAIN = "- [x]\n- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(1200))
HEAD = "- {}\n- hip\n- fallback\n- []\n- {DataType: 0}\n"

CATALOG = "flags.show --catalog"
FLAG_FILE = "flags.check --catalog gflags.yaml --flagfile"
SNAPSHOT = "hw.info --snapshot"


def packed(text):
    content, member = io.BytesIO(), tarfile.TarInfo("proc/cpuinfo")
    member.size = len(text)
    with tarfile.open(fileobj=content, mode="w:gz", compresslevel=1) as archive:
        archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def zip_with_a_long_directory():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("proc/a", "")
    start, mark, rest = content.getvalue().partition(b"PK\1\2")
    directory, end = (mark + rest[:-22]) * 300_000, rest[-22:]
    return start + directory + end[:12] + len(directory).to_bytes(4, "little") + end[16:]


BOMBS = {
    "aliases": (CATALOG, lambda: LAUGHS, "2,000,000 values"),
    "aliases in logic": ("tune.check", lambda: LAUGHS, "2,000,000 values"),
    "aliases in a list": ("tune.shapes", lambda: CHAIN, "32 levels"),
    "aliases of a long text": (CATALOG, lambda: f"[&a {'x' * MIB}{', *a' * 9999}]", "256 MiB"),
    "nesting": ("env.init --json --preset", lambda: "[" * 100, "32 levels"),
    "elements": ("tune.check", lambda: "- 1\n" * 5 * MIB, "100 elements"),
    "rows": ("tune.check", lambda: HEAD + "- - 1\n" + "  - 1\n" * 5 * MIB, "1,000,000 solutions"),
    "a solution": (
        "tune.check",
        lambda: f"{HEAD}- - a: [{'1,' * 9 * MIB}]\n" + "- null\n" * 3,
        "1 MiB",
    ),
    "empty rows": ("tune.shapes", lambda: "m,n,k" + "\n" * 3 * MIB, "2,000,000 lines"),
    "a list": ("tune.shapes", lambda: "m,n,k\n" + "100,100,100\n" * 3 * (MIB // 2), "16 MiB"),
    "flags": (FLAG_FILE, lambda: "-\n" * 7 * MIB, "200,000 lines"),
    "entries": (FLAG_FILE, lambda: "--undefok=" + "," * 7 * MIB, "10,000 entries"),
    "a line of C++": ("flags.import", lambda: "DEFINE_bool(a, " + "1+" * 9 * MIB, "2 MiB"),
    "declarations": ("flags.import", lambda: "DEFINE_bool();\n" * MIB, "100,000 declarations"),
    "zeros": (SNAPSHOT, lambda: gzip.compress(bytes(MIB), 1) * 2000, "256 MiB"),
    "paragraphs": (SNAPSHOT, lambda: packed("a:b\n\n" * 12 * MIB), "500,000 lines"),
    "a zip's directory": (SNAPSHOT, zip_with_a_long_directory, "250,000 entries"),
}


def refusal(terminal, words):
    (terminal.folder / "gflags.yaml").write_text("flags: {jobs: {type: int32}}")
    said = terminal.run("sh", "-c", f"ulimit -v {768 << 10}; exec hostfit {words}", status=1)
    return said.stdout + said.stderr


@pytest.mark.long
@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_with_the_limit(terminal, name):
    words, make, limit = BOMBS[name]
    content, path = make(), terminal.folder / "bomb"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert limit in refusal(terminal, f"{words} ./bomb").partition("limit of")[2]
    path.unlink()


@pytest.mark.parametrize(
    "words", [CATALOG, FLAG_FILE, SNAPSHOT, "tune.check", "tune.shapes", "flags.import"]
)
def test_an_endless_file_is_refused_with_the_limit(terminal, words):
    assert "limit of" in refusal(terminal, f"{words} /dev/zero")
