"""`fit` under real load generators, and the counts of a profile that is at work."""

import json
import re
import signal
import socket
import sys

import pytest

pytestmark = pytest.mark.long

# Each mode but the default answers at once, so the order of their speeds is never in doubt.
SERVER = """
import http.server, os, sys, time
MODE = os.environ.get("MODE")
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0 if MODE else 0.1)
        body = b'{"label": "dog"}' if MODE == "wrong" else b'{"label": "cat"}'
        self.send_response(500 if MODE == "broken" and self.path == "/load" else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
    def log_message(self, *_): pass
http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
ASK = """import sys, urllib.request as r
print(r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read())"""


@pytest.mark.parametrize("load", ["wrk -t1 -c2 -d1s", "ab -n 4 -c 2", "hey -n 4 -c 2"])
@pytest.mark.usefixtures("shared_probes")
def test_a_load_generator_works_as_it_is_typed(terminal, program, load):
    program(tool := load.split()[0])
    (terminal.folder / "server.py").write_text(SERVER)
    (terminal.folder / "ask.py").write_text(ASK)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{(port := free.getsockname()[1])}"
    words = f"--ready='{sys.executable}' ask.py {address}", f"--load={load} {address}/load"
    words += ("--try=MODE=broken,wrong,fast", *(["--warmup=0"] if tool == "wrk" else []))
    hostfit = terminal.with_one_lever("TriedValues")
    result = terminal.run(*hostfit, "fit", *words, "--", sys.executable, "server.py", port)
    fit = terminal.json("profile.show", "default")
    assert "MODE=fast" in [each["name"] for each in fit["changes"]]
    assert (fit["higher_is_better"], fit["compared"]["reports"]) == (True, [tool])
    assert re.search(rf"Not kept: MODE=broken, as .* {tool} counted \d+ errors", result.stdout)
    assert re.search(r"Not kept: MODE=wrong, as .*cat.* became .*dog.*--answer", result.stdout)


@pytest.mark.device
def test_the_counts_of_a_running_and_of_a_killed_process_can_be_read(terminal, two_threads):
    terminal.compile("blas.so", "void cblas_sgemm() {}")
    source = """#include <stdio.h>
    #include <unistd.h>
    void cblas_sgemm(int, int, int, int, int, int, float, float *, int, float *, int, float,
                     float *, int);
    float a[1536 * 384], c[1536 * 16];
    int main(void) {
        for (int at = 0; at < 5; at++)
            cblas_sgemm(102, 112, 111, 1536, at < 3 ? 16 : 1, 384, 1, a, 384, a, 384, 0, c, 1536);
        puts("done"), fflush(stdout), sleep(600);
    }"""
    terminal.compile("app", source, "./blas.so")
    under = {"LD_PRELOAD": two_threads["preload"], "HOSTFIT_GEMM_REPORT": "./counts"}
    with terminal.start("./app", **under) as process:
        process.stdout.readline()
        running = terminal.json("profile.counts", "counts")
        process.send_signal(signal.SIGKILL)
    assert running["gemm"] == {"served": 3, "forwarded": 2}
    assert terminal.json("profile.counts", "counts") == running
    (terminal.folder / "counts").write_text("")
    assert terminal.json("profile.counts", "counts")["gemm"] == {"served": 0, "forwarded": 0}
    (mine := terminal.folder / "counts").write_text(text := json.dumps("x" * 46))
    assert "holds something else" in terminal.run("true", **under).stderr
    assert mine.read_text() == text
