"""The two scripts for a GPU node with no network. Nothing here reaches a registry."""

import sys
import zipfile

import pytest

pytestmark = pytest.mark.cuda


def write_wheel(folder, name, version, *requirements):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {each}" for each in requirements]
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", "\n".join(lines))
        wheel.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0")


def test_only_what_the_node_lacks_is_gathered(terminal, checkout):
    met = "archspec cmake filelock jinja2 lazy_loader msgpack ninja numpy PyYAML threadpoolctl pip"
    met += " hypothesis nvidia-ml-py psutil pytest pytest-xdist hatchling editables"
    lines = [*(f"{name}==99" for name in met.split()), "rich==1.0", "pygments==2.0"]
    (terminal.folder / "node.txt").write_text("\r\n".join(lines))
    (index := terminal.folder / "index").mkdir()
    write_wheel(index, "invoke", "3.0")
    write_wheel(index, "rich", "14.0", "pygments>=2", "mdurl")
    for name, version in (("pygments", "2.0"), ("pygments", "2.9"), ("mdurl", "1"), ("numpy", "9")):
        write_wheel(index, name, version)
    words = sys.executable, checkout / "scripts/gather_wheels.py", "--installed=node.txt"
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": index.as_uri()}
    terminal.run(*words, "--python-version=3.12", "--out=wheels", **offline)
    names = sorted(path.name.split("-")[0] for path in (terminal.folder / "wheels").iterdir())
    assert names == ["invoke", "mdurl", "rich"]
    (mine := terminal.folder / "wheels/invoke-3.0-py3-none-any.whl").write_text("my own build")
    again = terminal.run(*words, "--python-version=3.12", "--out=wheels", **offline)
    assert (mine.read_text(), again.stderr.count("stays as it is")) == ("my own build", 1)
    assert "needs Python" in terminal.run(*words, "--python-version=3.8", status=1).stderr


def test_a_trial_that_fails_leaves_its_logs_and_says_what_to_do(terminal, checkout):
    bare = terminal.folder / "bare"
    terminal.run(sys.executable, "-m", "venv", "--without-pip", bare)
    words = bare / "bin/python", checkout / "scripts/try_gpu.py", "--wheels=none"
    terminal.run(*words, status=1)
    assert "gather_wheels.py" in (terminal.folder / "gpu-trial/summary.txt").read_text()
    assert "No module named pip" in (terminal.folder / "gpu-trial/installer.log").read_text()
    assert (terminal.folder / "gpu-trial").stat().st_mode & 0o077 == 0
    assert "is not empty" in terminal.run(*words, status=2).stderr
