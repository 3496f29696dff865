/* Times one call. In a comparison, one turn of another program could outweigh all the calls of a size. */
#define _GNU_SOURCE
#include <sys/resource.h>

#include "core.h"

enum { SHORTEST_TURN = 20000 }; /* nanoseconds; a quicker call has not lost its CPU */

static int64_t cpu_nanoseconds(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Returns how often this thread has given its CPU up, or -1 if the kernel does not count that. */
static int64_t sleeps(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) || !(usage.ru_nvcsw | usage.ru_nivcsw) ? -1 : usage.ru_nvcsw;
}

struct stopwatch start_stopwatch(void)
{
    struct stopwatch stopwatch = {.sleeps = modes.is_comparing ? sleeps() : -1};
    stopwatch.cpu_nanoseconds = modes.is_comparing ? cpu_nanoseconds() : 0;
    stopwatch.start = now();
    return stopwatch;
}

/* A thread that never slept was waiting whenever it did not compute. */
int64_t read_stopwatch(struct stopwatch stopwatch)
{
    const int64_t passed = now() - stopwatch.start;
    if (stopwatch.sleeps < 0 || passed < SHORTEST_TURN)
        return passed;
    const int64_t computed = cpu_nanoseconds() - stopwatch.cpu_nanoseconds;
    return computed < passed && sleeps() == stopwatch.sleeps ? computed : passed;
}
