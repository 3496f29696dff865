"""Fetching with real git, from a server on loopback that asks for a password."""

import base64
import contextlib
import http.server
import subprocess
import threading

import pytest

from hostfit.tuner import TunerError
from hostfit.tuner.tensile.checkouts import Remote, fetch, is_users_own, without_credentials


@pytest.fixture
def git(program, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(folder, *words):
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@hostfit.invalid"]
        command = [program("git"), "-C", folder, *identity, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    return run


@pytest.fixture
def origin(git, write_tree):
    folder = write_tree({"file": "first"}, "origin")
    for words in ("init -b develop", "add -A", "commit -m first"):
        git(folder, *words.split())
    git(folder, "config", "uploadpack.allowFilter", "true")
    return folder


@contextlib.contextmanager
def serving(origin):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer("advertisement", ["--advertise-refs"], b"")

        def do_POST(self):
            self.answer("result", [], self.rfile.read(int(self.headers["Content-Length"])))

        def answer(self, kind, options, asked):
            is_known = self.headers["Authorization"] == "Basic " + password
            self.send_response(200 if is_known else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
            self.end_headers()
            if is_known:
                command = ["env", "GIT_PROTOCOL=version=2", "git", "upload-pack", "--stateless-rpc"]
                self.wfile.write(subprocess.check_output([*command, *options, origin], input=asked))

        def log_message(self, *_):
            pass

    password = base64.b64encode(b"me:SECRET").decode()
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}/origin"
        finally:
            server.shutdown()


@pytest.mark.parametrize("only", [(), ("/file",)], ids=["whole", "sparse"])
def test_a_credential_is_used_but_neither_stored_nor_shown(origin, tmp_path, only):
    log, folder = [], tmp_path / "fetched"
    with serving(origin) as place:
        for wrong in ("me:SECRET2", "SECRET"):
            with pytest.raises(TunerError, match=f"from http://{place}") as error:
                fetch(Remote(f"http://{wrong}@{place}", "develop", only), folder, log.append)
            log.append(str(error.value))
        fetch(Remote(f"http://me:SECRET@{place}", "develop", only), folder, log.append)
    assert (folder / "file").read_text() == "first"
    assert "SECRET" not in "".join(log)
    assert not [p for p in folder.rglob("*") if p.is_file() and b"SECRET" in p.read_bytes()]


def test_only_what_is_secret_is_taken_out_of_an_address():
    for url in ("ssh://git@host:22/a@b", "git@host:a.git", "https://host:8/a@b", "/a/b@c"):
        assert without_credentials(url) == url
    assert without_credentials("at HTTPS://a:b@c@host/x") == "at HTTPS://host/x"
    assert without_credentials("ssh://a:b@host/x") == "ssh://host/x"


def test_a_commit_made_in_the_fetched_checkout_gets_a_branch(git, origin, tmp_path):
    remote, folder = Remote(str(origin), "develop"), tmp_path / "fetched"
    for _ in range(2):
        fetch(remote, folder, print)
    assert not git(folder, "branch", "--list", "kept-*")
    (folder / "file").write_text("mine")
    git(folder, "commit", "-am", "mine")
    fetch(remote, folder, print)
    (branch,) = git(folder, "branch", "--list", "kept-*").split()
    assert git(folder, "show", f"{branch}:file") == "mine"


def test_a_clone_with_no_files_checked_out_is_the_users(git, origin, tmp_path):
    git(tmp_path, "clone", "--no-checkout", origin, "mine")
    assert is_users_own(tmp_path / "mine")
