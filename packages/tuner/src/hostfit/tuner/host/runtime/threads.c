/* Chooses whose threads run a product.
 *
 * OpenMP's threads spin for a while after each region, so threads of our own would fight them for
 * the cores. But to start a team that the program has not started would change the program: GNU's
 * runtime then hangs in a forked child. So a team is joined once it runs, and until then the pool
 * does the work. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "float_state.h"
#include "threads.h"

enum { PAUSE_SOFT = 1, MOST_YIELDS = 10000 };
enum team_state { NOT_STARTED, RUNNING, UNKNOWN };

static int is_forked;

/* GNU's runtime has a team for each thread that starts a region. */
static __thread struct {
    const void *runtime;
    enum team_state state;
    int others; /* the program's other threads, when that was last found out */
} own_team;

static void note_fork(void) { is_forked = 1; }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

/* Returns the threads of this process besides the caller and the pool, or -1 if /proc cannot say. */
static int other_threads(void)
{
    struct stat folder; /* it has two links, and one more for each thread */
    return stat("/proc/self/task", &folder) || folder.st_nlink < 3 ? -1 : (int)folder.st_nlink - 3 - threads_in_pool();
}

struct probe {
    const struct openmp *openmp;
    int first_worker; /* its thread id, or 0 */
};

static void note_first_worker(void *data)
{
    struct probe *const probe = data;
    if (probe->openmp->thread_number() == 1)
        probe->first_worker = syscall(SYS_gettid);
}

/* GNU's runtime does not say. So run an empty region, and if its threads are new, end them again. */
static enum team_state probe_team(const struct team *team, int others)
{
    struct dirent **earlier;
    const int count = scandir("/proc/self/task", &earlier, NULL, NULL);
    if (count < 0)
        return UNKNOWN;
    struct probe probe = {&team->openmp, 0};
    team->openmp.parallel(note_first_worker, &probe, team->threads, 0);
    int was_there = 0;
    for (int at = 0; at < count; at++) {
        was_there |= probe.first_worker && atoi(earlier[at]->d_name) == probe.first_worker;
        free(earlier[at]);
    }
    free(earlier);
    if (was_there)
        return RUNNING;
    if (!probe.first_worker)
        return UNKNOWN;
    team->openmp.pause(PAUSE_SOFT);
    for (int turn = 0; turn < MOST_YIELDS && other_threads() > others; turn++)
        sched_yield(); /* a thread that has ended is still counted for a moment */
    return NOT_STARTED;
}

static enum team_state state_of(const struct team *team)
{
    const struct openmp *const openmp = &team->openmp;
    if (!openmp->parallel)
        return NOT_STARTED;
    if (openmp->known_threads)
        return openmp->known_threads() > 1 ? RUNNING : NOT_STARTED;
    if (own_team.runtime != (void *)openmp->parallel) {
        own_team.runtime = openmp->parallel;
        own_team.state = NOT_STARTED;
        own_team.others = 0;
    }
    if (own_team.state == RUNNING && !is_forked)
        return RUNNING;
    const int others = other_threads();
    if (!others)
        return NOT_STARTED;
    /* In a child, even an empty region hangs if the parent had a team. */
    if (others < 0 || is_forked || !openmp->pause)
        return UNKNOWN;
    if (others != own_team.others)
        own_team.state = probe_team(team, own_team.others = others);
    return own_team.state;
}

struct region {
    const struct openmp *openmp;
    const struct shares *shares;
};

static void run_in_region(void *data)
{
    const struct region *const region = data;
    const int size = region->openmp->team_size();
    for (int share = region->openmp->thread_number(); share < region->shares->count; share += size)
        region->shares->run(region->shares->work, share);
}

/* A share is computed as its caller would have: in that thread's modes, and with the flags going there. */
struct errand {
    const struct shares *shares;
    uint64_t *callers_state;
};

static void run_errand(const void *data, int share)
{
    const struct errand *const errand = data;
    const uint64_t own = float_state(), callers = __atomic_load_n(errand->callers_state, __ATOMIC_RELAXED);
    set_float_state(callers);
    errand->shares->run(errand->shares->work, share);
    if (float_state() != callers)
        __atomic_or_fetch(errand->callers_state, float_state() & ALL_FLAGS, __ATOMIC_RELAXED);
    set_float_state(own);
}

int run_shares(const struct team *team, const struct shares *given)
{
    const int callers_errno = errno;
    uint64_t callers_state = float_state();
    const struct shares *const shares = &(struct shares){given->count, run_errand, &(struct errand){given, &callers_state}};
    const enum team_state state = state_of(team);
    int has_run = state == RUNNING;
    /* The whole team is asked for, as GNU's runtime ends the threads that a smaller one leaves out. */
    if (state == RUNNING)
        team->openmp.parallel(run_in_region, &(struct region){&team->openmp, shares}, team->threads, 0);
    else if (state == NOT_STARTED || !team->may_decline)
        has_run = run_in_pool(shares, team->may_decline);
    set_float_state(callers_state);
    errno = callers_errno;
    return has_run;
}
