/* The threads of the linked library. It cannot tell which BLAS it stands in for, so it keeps to the
 * lowest limit of any that is loaded, of any OpenMP runtime, and of their variables. */
#define _GNU_SOURCE
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "blas_threads.h"
#include "objects.h"

enum { MOST_SOURCES = 16 };

struct limits {
    int of_variables, count;
    thread_setting_fn *settings[MOST_SOURCES];
    int runtime_count;
    struct openmp runtimes[MOST_SOURCES];
};

/* Returns 0 if it has left out an object that is still being loaded. */
static int find_limits(const struct objects *all, struct limits *limits)
{
    int is_whole = 1;
    limits->count = limits->runtime_count = 0;
    for (const struct object *object = all->first; object < all->end; object++) {
        thread_setting_fn *const setting = thread_setting(object);
        if (!setting && !defines(object, "GOMP_parallel"))
            continue;
        if (!is_relocated(object))
            is_whole = 0;
        else if (setting && limits->count < MOST_SOURCES)
            limits->settings[limits->count++] = setting;
        else if (openmp_in(object).parallel && limits->runtime_count < MOST_SOURCES)
            limits->runtimes[limits->runtime_count++] = openmp_in(object);
    }
    /* A runtime's own number has the variable in it, unless the program has set another. */
    limits->of_variables = limits->runtime_count ? INT_MAX : lowest(INT_MAX, limit_in("OMP_NUM_THREADS"));
    static const char *const variables[] = {"OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "MKL_NUM_THREADS",
                                            "BLIS_NUM_THREADS", "OMP_THREAD_LIMIT"};
    for (size_t at = 0; at < sizeof variables / sizeof *variables; at++)
        limits->of_variables = lowest(limits->of_variables, limit_in(variables[at]));
    return is_whole;
}

static void copy_limits(const struct objects *all, void *data)
{
    static struct limits known;
    static unsigned long long changes;
    if (changes != all->loads + all->unloads)
        changes = find_limits(all, &known) ? all->loads + all->unloads : 0;
    memcpy(data, &known, (char *)&known.runtimes[known.runtime_count] - (char *)&known);
}

struct team current_team(void)
{
    struct limits limits;
    inspect(copy_limits, &limits);
    struct team team = {.threads = limits.of_variables};
    for (int at = limits.runtime_count; at-- && team.threads > 1;) {
        team.openmp = limits.runtimes[at];
        team.threads = lowest(lowest(team.threads, most_in_a_region(&team.openmp)), team.openmp.max_threads());
    }
    for (int at = 0; at < limits.count && team.threads > 1; at++)
        team.threads = lowest(team.threads, limits.settings[at](MKL_DOMAIN_BLAS));
    return team;
}
