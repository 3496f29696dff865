"""The preload and the linked library keep to the program's threads, and leave its OpenMP alone."""

import re
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.device, pytest.mark.long]

# `multiply` returns whether the tuned size got the right answer. The stand-in BLAS gives none.
HELPERS = r"""
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
void cblas_sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int, float,
                 float *, int);
static int multiply(void) {
    float *a = malloc(4 * 1536 * 384), *c = calloc(4, 1536 * 16);
    int is_right = 1;
    for (int i = 0; i < 1536 * 384; i++) a[i] = 1;
    cblas_sgemm(102, 112, 111, 1536, 16, 384, 1, a, 384, a, 384, 0, c, 1536);
    for (int i = 0; i < 1536 * 16; i++) is_right &= c[i] == 384;
    free(a), free(c);
    return is_right;
}
static int threads(void) {
    struct stat folder;
    stat("/proc/self/task", &folder);
    return folder.st_nlink - 2;
}
static void *idle(void *unused) { pause(); return unused; }
static void start_idle_thread(void) { pthread_create(&(pthread_t){0}, NULL, idle, NULL); }
static int in_child(int (*run)(void)) {
    int status;
    fflush(stdout);
    if (!fork()) alarm(60), _exit(run());
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
"""
PLAIN_BLAS = """#include <stdlib.h>
void cblas_sgemm() {}
int openblas_get_num_threads(void) { return atoi(getenv("BLAS_THREADS")); }
"""
OPENMP_BLAS = """
void cblas_sgemm() {}
int region(void) {
    int count = 0;
#pragma omp parallel reduction(+ : count)
    count++;
    return count;
}
"""


@pytest.fixture(params=["preload", "library"])
def run_main(request, terminal, two_threads):
    """Runs the body of a C program with one of the two libraries, and returns what it prints."""

    def run(body, blas=PLAIN_BLAS, *flags, **environ):
        terminal.compile("blas.so", blas, *flags)
        ours = [two_threads["library"]] if request.param == "library" else []
        source = f"{HELPERS}\nint region(void);\nint main(void) {{ alarm(120); {body} }}"
        terminal.compile("app", source, *ours, "./blas.so")
        environ["LD_LIBRARY_PATH"] = Path(two_threads["library"]).parent
        environ["LD_PRELOAD"] = "" if ours else two_threads["preload"]
        return terminal.run("./app", **{"BLAS_THREADS": 2, "OMP_NUM_THREADS": 2} | environ).stdout

    run.is_linked = request.param == "library"
    return run


def test_they_need_only_the_c_library(terminal, two_threads):
    for name in ("preload", "library"):
        listing = terminal.run("readelf", "-dW", two_threads[name]).stdout
        needed = set(re.findall(r"Shared library: \[([a-z]+)", listing))
        assert {"libc"} <= needed <= {"libc", "libdl", "libpthread", "ld"}


def test_a_process_that_calls_no_blas_is_untouched(terminal, two_threads):
    line = "grep -E '^(Threads|Cpus_allowed|Sig(Blk|Ign|Cgt))' /proc/self/status"
    environ = {"OMP_PROC_BIND": "true", "OMP_DISPLAY_ENV": "true"}
    under = terminal.run("sh", "-c", line, LD_PRELOAD=two_threads["preload"], **environ)
    assert (under.stdout, under.stderr) == (terminal.run("sh", "-c", line, **environ).stdout, "")


@pytest.mark.parametrize("limit", [1, 2])
def test_a_call_has_the_threads_of_its_blas(run_main, limit):
    body = 'printf("%d", multiply()); printf(" %d", threads());'
    assert run_main(body, BLAS_THREADS=limit) == f"1 {limit}"


def test_the_preload_leaves_a_blas_that_has_more_threads_or_will_not_say(run_main):
    body, served = 'printf("%d", multiply());', str(int(run_main.is_linked))
    assert run_main(body, BLAS_THREADS=16) == served
    opaque = "int pthread_create(); void cblas_sgemm() {} void start() { pthread_create(); }"
    assert run_main(body, opaque) == served


def test_a_pinned_caller_starts_no_thread_on_its_one_core(run_main):
    body = """cpu_set_t one = {0};
        CPU_SET(sched_getcpu(), &one), sched_setaffinity(0, sizeof one, &one);
        printf("%d", multiply()); printf(" %d", threads());"""
    assert run_main(body) == f"{int(run_main.is_linked)} 1"


@pytest.mark.parametrize("first", ["", "start_idle_thread();"])
def test_a_team_that_the_program_has_not_started_is_not_left_running(run_main, first):
    body = first + 'printf("%d", multiply()); printf(" %d", in_child(region));'
    assert run_main(body, OPENMP_BLAS, "-fopenmp") == "1 2"


def test_a_team_that_runs_is_joined_and_is_not_used_in_a_child(run_main):
    body = """region(); printf("%d", multiply()); printf(" %d", threads());
        printf(" %d", in_child(multiply));"""
    assert run_main(body, OPENMP_BLAS, "-fopenmp") == "1 2 1"


@pytest.mark.parametrize("limit", [{"OMP_THREAD_LIMIT": 1}, {"OMP_MAX_ACTIVE_LEVELS": 0}], ids=str)
def test_the_hard_limits_of_openmp_hold(run_main, limit):
    body = 'printf("%d", multiply()); printf(" %d", threads());'
    assert run_main(body, OPENMP_BLAS, "-fopenmp", **limit) == "1 1"


def test_a_call_does_not_wait_for_a_thread_that_walks_the_libraries(run_main):
    # As threadpoolctl 3.6 does, with a callback that waits for Python's lock.
    body = f"""int dl_iterate_phdr(), is_inside = 0;
        int stay() {{ __sync_add_and_fetch(&is_inside, 1); return pause(); }}
        void *walk(void *unused) {{ dl_iterate_phdr(stay, unused); return unused; }}
        {"multiply();" if run_main.is_linked else ""}
        pthread_create(&(pthread_t){{0}}, NULL, walk, NULL);
        while (!__sync_add_and_fetch(&is_inside, 0)) usleep(100);
        printf("%d", in_child(multiply)); printf(" %d", multiply()); fflush(stdout); _exit(0);"""
    assert run_main(body) == "1 1"


def test_a_fork_handler_may_wait_for_a_thread_that_multiplies_and_loads(run_main, terminal):
    blas = (
        PLAIN_BLAS
        + """#include <pthread.h>
        static pthread_mutex_t mutex;
        void lock(void) { pthread_mutex_lock(&mutex); }
        void unlock(void) { pthread_mutex_unlock(&mutex); }
        __attribute__((constructor))
        static void start(void) { pthread_atfork(lock, unlock, unlock); }"""
    )
    terminal.compile("other.so", "")
    body = """void lock(void), unlock(void);
        void *fork_once(void *unused) { in_child(threads); return unused; }
        pthread_t thread;
        lock(), pthread_create(&thread, NULL, fork_once, NULL), usleep(50000);
        dlopen("./other.so", RTLD_NOW), printf("%d", multiply()), fflush(stdout);
        unlock(), pthread_join(thread, NULL);"""
    assert run_main(body, blas) == "1"


def test_a_runtime_that_is_loaded_later_reads_the_settings_of_then(run_main, terminal):
    terminal.compile("later.so", OPENMP_BLAS, "-fopenmp")
    body = """printf("%d", multiply()); setenv("OMP_NUM_THREADS", "3", 1);
        printf(" %d", ((int (*)(void))dlsym(dlopen("./later.so", RTLD_NOW), "region"))());"""
    assert run_main(body) == "1 3"


def test_its_threads_end_before_a_fork_and_after_the_main_thread(run_main):
    body = """multiply(); printf("%d", in_child(multiply)); printf(" %d", threads());
        printf(" %d", multiply()); pthread_exit(NULL);"""
    assert run_main(body) == "1 1 1"


def test_its_threads_take_no_signal_from_the_program(run_main):
    body = """sigset_t set; int number;
        multiply(), sigemptyset(&set), sigaddset(&set, SIGUSR1), sigprocmask(SIG_BLOCK, &set, NULL);
        kill(getpid(), SIGUSR1), usleep(50000), sigwait(&set, &number);
        printf("%d", number == SIGUSR1);"""
    assert run_main(body) == "1"


def test_threads_may_multiply_load_and_fork_at_once(run_main, terminal):
    terminal.compile("other.so", "void cblas_sgemm() {}")
    body = """int right = 0;
        void *churn(void *unused) {
            for (int turn = 0; turn < 100; turn++) __sync_add_and_fetch(&right, multiply());
            return unused;
        }
        pthread_t others[3];
        for (int at = 0; at < 3; at++) pthread_create(&others[at], NULL, churn, NULL);
        for (int turn = 0; turn < 50; turn++) {
            dlclose(dlopen("./other.so", RTLD_NOW));
            __sync_add_and_fetch(&right, in_child(multiply));
        }
        for (int at = 0; at < 3; at++) pthread_join(others[at], NULL);
        printf("%d", right);"""
    assert run_main(body) == "350"


def test_numpy_under_threadpoolctl_limits_the_linked_library_too(terminal, two_threads):
    code = """if True:
        import ctypes, os, sys, numpy as np, threadpoolctl
        a, c, one = np.ones(1536 * 384, "f"), np.ones(1536 * 16, "f"), ctypes.c_float(1)
        sgemm, before = ctypes.CDLL(sys.argv[1]).cblas_sgemm, len(os.listdir("/proc/self/task"))
        for limit in (1, 2):
            with threadpoolctl.threadpool_limits(limit):
                operands = a.ctypes, 384, a.ctypes, 384, one, c.ctypes, 1536
                sgemm(102, 112, 111, 1536, 16, 384, one, *operands)
            print(len(os.listdir("/proc/self/task")) - before, set(c.tolist()))
    """
    said = terminal.run(sys.executable, "-c", code, two_threads["library"]).stdout
    assert said == "0 {385.0}\n1 {769.0}\n"


@pytest.mark.parametrize("variable", ["OMP", "OPENBLAS", "MKL"])
def test_with_no_other_blas_the_linked_library_keeps_to_the_variables(
    terminal, two_threads, variable
):
    body = 'int main(void) { multiply(); printf("%d", threads()); }'
    terminal.compile("app", HELPERS + body, two_threads["library"])
    environ = {"LD_LIBRARY_PATH": Path(two_threads["library"]).parent}
    assert terminal.run("./app", **environ).stdout == "2"
    assert terminal.run("./app", **environ, **{f"{variable}_NUM_THREADS": 1}).stdout == "1"


@pytest.mark.parametrize(
    "shape", ["111, 112, 4, LONG, 4", "112, 111, LONG, 6, 64", "111, 112, 1, 1, LONG * 8"]
)
def test_working_memory_does_not_grow_with_the_operands(terminal, two_threads, shape):
    code = """#include <sys/mman.h>
    #include <sys/resource.h>
    static float *zeros(long count, int flags) {
        return mmap(0, 4 * count, 3, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    }
    static long peak(void) {
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        return usage.ru_maxrss;
    }
    static void measure(int ta, int tb, long m, long n, long k) {
        float *a = zeros(m * k, 0), *b = zeros(k * n, 0), *c = zeros(m * n, MAP_POPULATE);
        const long before = peak();
        cblas_sgemm(102, ta, tb, m, n, k, 1, a, ta == 111 ? m : k, b, tb == 111 ? k : n, 0, c, m);
        printf("%ld", (peak() - before) >> 10);
    }
    int main(void) { measure(SHAPE); }"""
    terminal.compile(
        "app", HELPERS + code, "-DLONG=8000000", f"-DSHAPE={shape}", two_threads["library"]
    )
    environ = {"LD_LIBRARY_PATH": Path(two_threads["library"]).parent}
    assert int(terminal.run("./app", **environ).stdout) < 40  # MiB
