/* Counts calls in a file that every thread and child process maps. Nothing is written at exit, so
 * a process may end in any way. ledger.py has the same structs. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core.h"

#define ADD(place, amount) __atomic_add_fetch(&(place), amount, __ATOMIC_RELAXED)
#define READ(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define WRITE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

enum { ENTRIES = 1 << 15, PROBES = 64, OPERANDS = 1 << 12, NEVER_SEEN = 30, PRINTED = 10 };

struct entry {
    uint64_t key; /* a hash of the facts, the source and the handling; 0 while it is free */
    int64_t facts[13];
    int64_t threads, copy, layer, handling, calls, nanoseconds, slowest, coldness, turns, notes[NOTES];
    char routine[40], library[320];
};

static struct ledger {
    int64_t lost, nanoseconds;
    struct entry entries[ENTRIES];
} *ledger;

int open_ledger(void)
{
    const char *const path = getenv("HOSTFIT_GEMM_LEDGER");
    const int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0)
        return 0;
    const int fits = lseek(file, 0, SEEK_END) == sizeof *ledger;
    ledger = fits ? mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    close(file);
    return ledger != MAP_FAILED;
}

static void empty_own_ledger(void) { madvise(ledger, sizeof *ledger, MADV_DONTNEED); }

int open_own_ledger(void)
{
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return ledger != MAP_FAILED && !pthread_atfork(NULL, NULL, empty_own_ledger);
}

/* Prints the totals, and the forwarded calls that took longest. A process that made no call prints nothing. */
void print_ledger(void)
{
    if (!READ(ledger->nanoseconds))
        return;
    int64_t calls[2] = {ledger->lost}, nanoseconds[2] = {0};
    const struct entry *longest[PRINTED + 1] = {0};
    for (const struct entry *entry = ledger->entries; entry < ledger->entries + ENTRIES; entry++) {
        const int is_served = entry->handling == SERVED;
        calls[is_served] += entry->calls, nanoseconds[is_served] += entry->nanoseconds;
        if (is_served || !entry->calls)
            continue;
        int at = PRINTED;
        for (; at && (!longest[at - 1] || longest[at - 1]->nanoseconds < entry->nanoseconds); at--)
            longest[at] = longest[at - 1];
        longest[at] = entry;
    }
    fprintf(stderr, "hostfit: %s served %ld call%s in %.3f s, and forwarded %ld in %.3f s\n",
            program_invocation_short_name, calls[1], calls[1] == 1 ? "" : "s", nanoseconds[1] / 1e9, calls[0], nanoseconds[0] / 1e9);
    for (int at = 0; at < PRINTED && longest[at]; at++) {
        const struct entry *const e = longest[at];
        fprintf(stderr, "hostfit:   forwarded %ldx%ldx%ld %c%c (%s, threads: %ld): %ld call%s in %.3f s\n", e->facts[0],
                e->facts[1], e->facts[2], "NT"[!!e->facts[3]], "TN"[!!e->facts[4]], e->routine, e->threads, e->calls,
                e->calls == 1 ? "" : "s", e->nanoseconds / 1e9);
    }
}

static uint64_t mixed(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* Returns the bits in the number of bytes that products have read since the larger operand's last
 * use. That tells which cache it comes from. */
static int coldness(const struct product *x)
{
    static int64_t clock;
    static struct { const void *address; int64_t last; } operands[OPERANDS];
    const void *const address = x->m >= x->n ? *x->a : *x->b;
    __typeof__(&*operands) const operand = &operands[mixed(0, (uintptr_t)address) % OPERANDS];
    const int64_t since = READ(clock) - READ(operand->last), is_known = READ(operand->address) == address;
    const int64_t inputs = x->m * traits[x->types.a].bytes + x->n * traits[x->types.b].bytes;
    WRITE(operand->address, address);
    WRITE(operand->last, ADD(clock, (inputs * x->k + x->m * x->n * traits[x->types.c].bytes) * x->batch));
    return !is_known ? NEVER_SEEN : since > 0 ? 64 - __builtin_clzll(since) : 0;
}

static struct entry *entry_for(const struct product *x, const struct source *source, enum handling handling)
{
    const int64_t facts[] = {x->m, x->n, x->k, x->a_along_k, x->b_along_k, x->lda, x->ldb, x->ldc, x->batch,
                             x->types.a, x->types.b, x->types.c, x->types.sums};
    uint64_t key = mixed(mixed(mixed(mixed(source->hash, source->threads), source->copy), source->layer), handling);
    for (size_t at = 0; at < sizeof facts / sizeof *facts; at++)
        key = mixed(key, facts[at]);
    key |= 1;
    for (int probe = 0; probe < PROBES; probe++) {
        struct entry *const entry = &ledger->entries[(key / 2 + probe) % ENTRIES];
        uint64_t found = READ(entry->key);
        if (!found && __atomic_compare_exchange_n(&entry->key, &found, key, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            __builtin_memcpy(entry->facts, facts, sizeof facts);
            entry->threads = source->threads, entry->copy = source->copy, entry->layer = source->layer, entry->handling = handling;
            snprintf(entry->routine, sizeof entry->routine, "%s", source->routine);
            snprintf(entry->library, sizeof entry->library, "%s", source->library);
            return entry;
        }
        if (found == key)
            return entry;
    }
    return NULL;
}

int64_t *notes_on(const struct product *x, const struct source *source, enum handling handling)
{
    static int64_t unread[NOTES];
    struct entry *const entry = entry_for(x, source, handling);
    return entry ? entry->notes : unread;
}

int64_t next_turn(const struct product *x, const struct source *source)
{
    struct entry *const entry = entry_for(x, source, FORWARDED);
    return entry ? ADD(entry->turns, 1) - 1 : 0;
}

void enter_in_ledger(const struct product *x, const struct source *source, int64_t nanoseconds, enum handling handling)
{
    struct entry *const entry = entry_for(x, source, handling);
    ADD(ledger->nanoseconds, handling == HANDED_ON ? 0 : nanoseconds);
    if (!entry) {
        ADD(ledger->lost, 1);
        return;
    }
    ADD(entry->calls, 1);
    ADD(entry->nanoseconds, nanoseconds);
    ADD(entry->coldness, coldness(x));
    if (nanoseconds > READ(entry->slowest))
        WRITE(entry->slowest, nanoseconds);
}
