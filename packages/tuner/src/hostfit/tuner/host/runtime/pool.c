/* Threads of our own. Each *worker* has one share of a product, and the caller takes back any share
 * that has not been begun, so it never waits for a worker that has no core.
 *
 * Workers start at the first product that needs them, and end when idle and before a fork. */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "threads.h"

#define READ(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define WRITE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define EXCHANGE(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_ACQ_REL)

enum { MOST_WORKERS = 1023, MOST_CPUS = 8192 };
enum { SPIN_NANOSECONDS = 5000000, IDLE_SECONDS = 2, PAUSES_BEFORE_YIELD = 1000 };
enum state { ABSENT, IDLE, ASLEEP, OFFERED, WORKING, DISMISSED };

static struct worker {
    _Alignas(128) int state;
    int thread_id;
    const struct shares *shares;
} workers[MOST_WORKERS];

static int is_taken, is_passive, alive, most_hired;

int threads_in_pool(void) { return READ(alive); }

static int change(struct worker *worker, int from, int to)
{
    return __atomic_compare_exchange_n(&worker->state, &from, to, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static void wake(struct worker *worker) { syscall(SYS_futex, &worker->state, FUTEX_WAKE_PRIVATE, 1); }

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * (int64_t)1000000000 + time.tv_nsec;
}

/* It yields all the while, so that the threads of the program's BLAS get the core when they have work. */
static void wait_for_work(struct worker *worker)
{
    for (const int64_t start = now(); !is_passive && READ(worker->state) == IDLE && now() - start < SPIN_NANOSECONDS;)
        sched_yield();
    if (change(worker, IDLE, ASLEEP)) {
        syscall(SYS_futex, &worker->state, FUTEX_WAIT_PRIVATE, ASLEEP, &(struct timespec){IDLE_SECONDS, 0});
        change(worker, ASLEEP, DISMISSED);
    }
}

static void *work(void *data)
{
    struct worker *const worker = data;
    WRITE(worker->thread_id, syscall(SYS_gettid));
    while (!change(worker, DISMISSED, ABSENT)) {
        if (change(worker, OFFERED, WORKING)) {
            worker->shares->run(worker->shares->work, worker - workers + 1);
            WRITE(worker->state, IDLE);
        }
        wait_for_work(worker);
    }
    __atomic_sub_fetch(&alive, 1, __ATOMIC_RELEASE);
    return NULL;
}

/* Signals that are sent to the process must reach the program's own threads. */
static int start(struct worker *worker)
{
    sigset_t blocked, callers;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV), sigdelset(&blocked, SIGBUS), sigdelset(&blocked, SIGFPE), sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    pthread_t thread;
    const int has_started = pthread_create(&thread, NULL, work, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (has_started) {
        pthread_detach(thread);
        __atomic_add_fetch(&alive, 1, __ATOMIC_RELEASE);
    }
    return has_started;
}

/* Returns 0 if there is no thread to take it. */
static int offer(struct worker *worker, const struct shares *shares)
{
    worker->shares = shares;
    const int was = EXCHANGE(worker->state, OFFERED);
    if (was == ASLEEP)
        wake(worker);
    if (was != ABSENT || start(worker))
        return 1;
    WRITE(worker->state, ABSENT);
    return 0;
}

static void wait_for(struct worker *worker)
{
    for (int turn = 0; READ(worker->state) == WORKING; turn++) {
        if (turn > PAUSES_BEFORE_YIELD)
            sched_yield();
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
}

/* A new worker inherits the caller's CPUs, so no more are started than those have room for. */
static int workers_to_be_had(int wanted)
{
    int present = 0;
    while (present < wanted && READ(workers[present].state) != ABSENT)
        present++;
    if (present == wanted)
        return wanted;
    const char *const policy = getenv("OMP_WAIT_POLICY");
    is_passive = policy && !strcasecmp(policy, "passive");
    cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE];
    const int room = sched_getaffinity(0, sizeof cpus, cpus) ? wanted : CPU_COUNT_S(sizeof cpus, cpus) - 1;
    return room >= wanted ? wanted : room > present ? room : present;
}

int run_in_pool(const struct shares *shares, int may_decline)
{
    /* While another thread has the pool, the caller does all the shares, and gets the same answer. */
    const int has_pool = !EXCHANGE(is_taken, 1);
    const int wanted = shares->count - 1 < MOST_WORKERS ? shares->count - 1 : MOST_WORKERS;
    const int hired = has_pool ? workers_to_be_had(wanted) : 0;
    const int declines = has_pool && may_decline && hired < wanted;
    if (!declines) {
        if (has_pool && hired > most_hired)
            most_hired = hired;
        char is_offered[hired + 1];
        for (int at = 0; at < hired; at++)
            is_offered[at] = offer(&workers[at], shares);
        shares->run(shares->work, 0);
        for (int at = 0; at < shares->count - 1; at++)
            if (at >= hired || !is_offered[at] || change(&workers[at], OFFERED, IDLE))
                shares->run(shares->work, at + 1);
        for (int at = 0; at < hired; at++)
            wait_for(&workers[at]);
    }
    if (has_pool)
        WRITE(is_taken, 0);
    return !declines;
}

/* As OpenBLAS does. Python warns of a fork in a process that has other threads. */
static void dismiss_workers(void)
{
    if (!READ(alive) || EXCHANGE(is_taken, 1))
        return;
    for (struct worker *worker = workers; worker < workers + most_hired; worker++) {
        while (READ(worker->state) != ABSENT) {
            if (change(worker, ASLEEP, DISMISSED))
                wake(worker);
            change(worker, IDLE, DISMISSED);
            sched_yield();
        }
    }
    /* A thread that has just ended is still counted for a moment. */
    const int64_t start = now();
    for (struct worker *worker = workers; worker < workers + most_hired; worker++)
        while (!syscall(SYS_tgkill, getpid(), READ(worker->thread_id), 0) && now() - start < 100000000)
            sched_yield();
    WRITE(is_taken, 0);
}

static void forget_workers(void)
{
    while (most_hired)
        workers[--most_hired].state = ABSENT;
    is_taken = alive = 0;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(dismiss_workers, NULL, forget_workers); }
