/* Decides from the environment what is recorded of calls, and records it. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"

enum { MOST_SHOWN = 10 };

struct modes modes;
struct tally tally;
static enum door own_door;

static int is_on(const char *variable)
{
    const char *const value = getenv(variable);
    return value && *value && strcmp(value, "0");
}

static void forget_tally(void) { memset(&tally, 0, sizeof tally); }

void start_watching(enum door door)
{
    const int is_observed = open_ledger(), is_asked = !is_observed && is_on("HOSTFIT_GEMM_REPORT");
    const int has_path = is_asked && strchr(getenv("HOSTFIT_GEMM_REPORT"), '/');
    own_door = door;
    modes.is_checking = is_on("HOSTFIT_GEMM_CHECK");
    modes.is_comparing = is_observed && is_on("HOSTFIT_GEMM_COMPARE");
    modes.is_counting = has_path && open_counts();
    modes.is_reporting = is_asked && !has_path && open_own_ledger();
    modes.is_recording = is_observed || modes.is_reporting;
    if ((modes.is_watching = modes.is_recording || modes.is_checking || modes.is_counting))
        pthread_atfork(NULL, NULL, forget_tally);
}

void note_call(const struct product *x, const struct source *source, int64_t nanoseconds, enum handling handling)
{
    __atomic_add_fetch(&tally.calls[handling], 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&tally.from_copies, source->copy != 0, __ATOMIC_RELAXED);
    if (modes.is_counting)
        count_call(own_door, handling == SERVED || handling == AGREED || handling == DIFFERED);
    if (modes.is_recording && x)
        enter_in_ledger(x, source, nanoseconds, handling);
}

int should_show_difference(void)
{
    return (!modes.is_recording || modes.is_reporting) && __atomic_load_n(&tally.calls[DIFFERED], __ATOMIC_RELAXED) <= MOST_SHOWN;
}
