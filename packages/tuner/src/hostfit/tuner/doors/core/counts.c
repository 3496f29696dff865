/* If HOSTFIT_GEMM_REPORT is a path, calls are counted in that file as they are made. So the counts of all
 * processes can be read while they run, and after any end. counts.py reads them.
 *
 * The file is opened anew each time. A mapping would end the program if someone emptied the file, and a
 * descriptor may be closed and reused by the program. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core.h"

enum { COUNTS = 4 }; /* each door has the forwarded calls, and the served */

static char counts_path[2 * PATH_MAX];
static int64_t unwritten[COUNTS], writing_debt;

static int write_counts(void)
{
    struct { char mark[16]; int64_t counts[COUNTS], more; } content = {"hostfit counts\n", {0}, 0};
    const ssize_t size = sizeof content - sizeof content.more;
    const int callers_errno = errno, file = open(counts_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    const ssize_t found = file >= 0 && !flock(file, LOCK_EX) ? pread(file, &content, sizeof content, 0) : -1;
    const int is_ours = (!found || found == size) && !memcmp(content.mark, "hostfit counts\n", sizeof content.mark);
    for (int at = 0; is_ours && at < COUNTS; at++)
        content.counts[at] += __atomic_exchange_n(&unwritten[at], 0, __ATOMIC_RELAXED);
    const int is_written = is_ours && pwrite(file, &content, size, 0) == size;
    if (file >= 0)
        flock(file, LOCK_UN), close(file); /* a child that was forked meanwhile has the descriptor too */
    errno = callers_errno;
    return is_written;
}

/* Writing takes some microseconds. So after a long burst, it is done only 5,000 times a second. */
void count_call(enum door door, int is_served)
{
    const int64_t cost = 200000, most_debt = 50000 * cost;
    const int64_t moment = now(), paid = __atomic_load_n(&writing_debt, __ATOMIC_RELAXED);
    __atomic_add_fetch(&unwritten[2 * door + is_served], 1, __ATOMIC_RELAXED);
    if (paid - moment < most_debt)
        __atomic_store_n(&writing_debt, (paid > moment ? paid : moment) + cost, __ATOMIC_RELAXED), write_counts();
}

static void forget_counts(void) { memset(unwritten, 0, sizeof unwritten); }

__attribute__((destructor)) static void write_last_counts(void)
{
    if (unwritten[0] | unwritten[1] | unwritten[2] | unwritten[3])
        write_counts();
}

/* Returns 0 if there is no such file to be had. One that holds anything else is left alone. */
int open_counts(void)
{
    const char *const path = getenv("HOSTFIT_GEMM_REPORT");
    char folder[PATH_MAX];
    snprintf(counts_path, sizeof counts_path, "%s/%s", *path != '/' && getcwd(folder, sizeof folder) ? folder : "", path);
    if (write_counts())
        return !pthread_atfork(NULL, NULL, forget_counts);
    fprintf(stderr, "hostfit: no calls are counted, as %s cannot be written or holds something else\n", path);
    return 0;
}
