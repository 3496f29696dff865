"""The manual's recipes for a cluster, on loopback: they tune, and no port takes a stranger."""

import asyncio
import contextlib
import http.client
import json
import os
import re
import signal
import socket
import ssl
import subprocess
import sys
import time

import psutil
import pytest
import yaml

# Its job runs here, in the caller's session, and does not inherit the key.
SBATCH = """#!/bin/sh
cp "$1" job.sh
env -u DASK_CONFIG bash job.sh >job.log 2>&1 &
echo "Submitted batch job $!"
"""
LOOPBACK = "--host=127.0.0.1"  # or a worker's TLS port is on every interface


@pytest.fixture
def user(terminal):
    terminal.environ |= {"HOME": str(terminal.folder), "HOSTFIT_BUDGET": "1"}
    terminal.environ["DASK_TEMPORARY_DIRECTORY"] = str(terminal.folder)
    (terminal.folder / "trace.csv").write_text("m,n,k\n24,8,16\n")
    return terminal


@pytest.fixture
def recipe(checkout):
    def find(language, changes):
        text = (checkout / "docs/cluster.md").read_text()
        code = re.search(rf"(?s)```{language}\n(.*?)```", text)[1]
        for old, new in changes.items():
            assert old in code
            code = code.replace(old, new)
        return code

    return find


@contextlib.contextmanager
def session(user, *words):
    """Runs a command, and ends all that it started."""
    with (user.folder / "session.log").open("a") as log:
        streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log}
        process = subprocess.Popen(
            words, cwd=user.folder, env=user.environ, start_new_session=True, **streams
        )
    with process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def ports_of(*sessions):
    """Return the address of every socket on which one of their processes listens."""
    found, leaders = set(), {each.pid for each in sessions}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            if os.getsid(process.pid) in leaders:
                found |= {n.laddr for n in process.net_connections() if n.status == "LISTEN"}
    return found


def takes(address, keys):
    """Tell whether Dask answers a client with these keys. One with none may be plain or TLS."""
    from distributed.comm import connect

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # only the server decides
    if keys not in ("plain", "none"):
        pair = yaml.safe_load(keys.read_text())["distributed"]["comm"]["tls"]["client"]
        keys.with_suffix(".pem").write_text(pair["cert"] + pair["key"])
        context.load_cert_chain(keys.with_suffix(".pem"))

    async def ask():
        url = f"{'tcp' if keys == 'plain' else 'tls'}://{address.ip}:{address.port}"
        comm = await connect(url, timeout=10, ssl_context=context)
        try:
            await comm.write({"op": "identity"})
            return "type" in await comm.read()
        finally:
            comm.abort()

    try:
        return asyncio.run(ask())
    except OSError:
        return False


def http_status(address, page):
    with contextlib.closing(http.client.HTTPConnection(*address, timeout=30)) as connection:
        with contextlib.suppress(OSError, http.client.HTTPException):
            connection.request("GET", page)
            return connection.getresponse().status
        return None


def check_ports(user, ports):
    """There is a scheduler, a nanny and a worker, of which two have an HTTP port."""
    user.invoke("tune.keys", "other.yaml")
    assert {each.ip for each in ports} == {"127.0.0.1"}
    web = {each for each in ports if http_status(each, "/sitemap.json")}
    assert (len(web), len(ports)) == (2, 5)
    for page in ("/", "/status", "/info/main/logs.html", "/json/identity.json", "/metrics"):
        assert {http_status(each, page) for each in web} == {404}
    for address in ports - web:
        clients = (user.folder / "dask-keys.yaml", user.folder / "other.yaml", "none", "plain")
        assert [takes(address, each) for each in clients] == [True, False, False, False]


@pytest.mark.long  # only that session has the cluster's packages
def test_keys_are_private_and_are_never_replaced(user):
    assert user.json("tune.keys", "keys.yaml", "--plan")["new"]
    assert user.json("tune.keys", "keys.yaml")["new"]
    first = (path := user.folder / "keys.yaml").read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o644)
    assert not user.json("tune.keys", "keys.yaml")["new"]
    assert (path.read_text(), path.stat().st_mode & 0o777) == (first, 0o600)
    assert "is not from tune.keys" in user.refusal("tune.keys", "trace.csv", status=1)


@pytest.mark.device
@pytest.mark.long
def test_the_recipe_for_a_cluster_of_your_own(user, recipe):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        place = "{}:{}".format(*free.getsockname())
    changes = {"10.0.0.1:8786": place, "--nworkers 8": f"--nworkers 1 {LOOPBACK}"}
    changes["--budget 1800"] = "--budget 1 --until merge --json"
    keys, export, scheduler, worker, tune = recipe("sh", changes).splitlines()
    user.run("bash", "-c", keys)
    for line in (scheduler, worker):  # forgetting the key opens nothing
        with session(user, "bash", "-c", line) as forgetful:
            assert forgetful.wait(120)
    with (
        session(user, "bash", "-c", f"{export}\n{scheduler}") as first,
        session(user, "bash", "-c", f"{export}\n{worker}") as second,
    ):
        while len(ports_of(first, second)) < 5:
            assert first.poll() is second.poll() is None
            time.sleep(0.2)
        done = user.run("bash", "-c", f"{export}\n{tune}")
        (used,) = json.loads(done.stdout)["workers"]
        assert (used["address"][:6], used["sizes"]) == ("tls://", 1)
        assert "asks for no key" not in done.stderr
        check_ports(user, ports_of(first, second))
        again = ("bash", "-c", f"{tune} --redo")
        assert "from tune.keys in DASK_CONFIG" in user.run(*again, status=1).stderr
        assert "the cluster's" in user.run(*again, status=1, DASK_CONFIG="other.yaml").stderr


@pytest.mark.device
@pytest.mark.long
def test_the_recipe_for_slurm(user, recipe, write_tree):
    slurm = write_tree({"sbatch": SBATCH, "scancel": "#!/bin/sh\n"}, "slurm")
    changes = {'"cores": 8, "processes": 8': '"cores": 1, "processes": 1', "jobs=4": "jobs=1"}
    changes['"scheduler_options": {'] = '"scheduler_options": {"host": "127.0.0.1", '
    changes['"worker_extra_args": ['] = f'"worker_extra_args": ["{LOOPBACK}", '
    changes['"--threads=1"'] = '"--threads=1", "--until=merge"'
    code = recipe("python", changes) + "    open('tuned', 'w').close(), input()\n"
    user.environ["PATH"] = f"{slurm}{os.pathsep}{user.environ['PATH']}"
    with session(user, sys.executable, "-c", code) as process:
        while not (user.folder / "tuned").exists():
            assert process.poll() is None, (user.folder / "session.log").read_text()
            time.sleep(0.2)
        assert "tls://" in (user.folder / "work/host/logs/search.log").read_text()
        assert "PRIVATE KEY" not in (user.folder / "job.sh").read_text()
        check_ports(user, ports_of(process))
