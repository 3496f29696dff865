/* What both doors use. A door *serves* a call with tuned kernels, or *forwards* it to its caller's own code. */
#ifndef HOSTFIT_CORE_H
#define HOSTFIT_CORE_H

#include <stdint.h>
#include <time.h>

#include "product.h"

/* Returns one product of a batch. `matrices` keeps its three addresses. */
static inline struct product product_at(const struct product *x, int64_t at, void *matrices[3])
{
    struct product one = *x;
    matrices[0] = x->is_strided ? (char *)*x->a + at * x->strides.a * traits[x->types.a].bytes : (void *)x->a[at];
    matrices[1] = x->is_strided ? (char *)*x->b + at * x->strides.b * traits[x->types.b].bytes : (void *)x->b[at];
    matrices[2] = x->is_strided ? (char *)*x->c + at * x->strides.c * traits[x->types.c].bytes : x->c[at];
    one.a = (const void **)matrices, one.b = (const void **)matrices + 1, one.c = matrices + 2, one.batch = 1;
    return one;
}

static inline int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* All that tells calls apart but their product. */
struct source {
    const char *routine, *library;
    uint64_t hash; /* of those two names */
    int threads;   /* that the caller's own code would use */
    int copy;      /* the hostfit_type of the copy from which A is read, or 0 */
    int64_t layer; /* for a note on a layer's weights, their fingerprint */
};

/* A call is *handed on* if it is forwarded to code that may come through the other door. In a check,
 * the kernels work on a *duplicate* of C, and the program gets the answer of its own code. */
enum handling { FORWARDED, SERVED, SERVED_A_DUPLICATE, AGREED, DIFFERED, HANDED_ON, HANDLINGS };

/* watch.c. The environment says what is to become of calls, beyond being served. */
enum door { BLAS_DOOR, PYTORCH_DOOR };
extern struct modes { int is_recording, is_reporting, is_checking, is_comparing, is_counting, is_watching; } modes;
extern struct tally { int64_t calls[HANDLINGS], from_copies; } tally; /* of this process */
void start_watching(enum door);
/* The product is null if the door could not describe the call. */
void note_call(const struct product *, const struct source *, int64_t nanoseconds, enum handling);
int should_show_difference(void); /* that was just noted */

/* stopwatch.c. In a comparison, a time leaves out how long the thread waited for a CPU. */
struct stopwatch { int64_t start, cpu_nanoseconds, sleeps; };
struct stopwatch start_stopwatch(void);
int64_t read_stopwatch(struct stopwatch); /* in nanoseconds */

/* check.c. The first two are ratios of root mean squares. */
struct difference {
    double to_size;   /* against the results themselves */
    /* Against how those of a column differ from each other, as logits may all lie near -100. Each column counts
     * alike, or one token with huge activations would hide the errors of all others. */
    double to_spread;
    int is_rounding;  /* whether another order of the sums explains it */
};
/* C holds the right result. `ours`, and C as it was `before` unless beta is 0, have no padding. */
struct difference difference_from(const struct product *, const void *ours, const void *before);

/* ledger.c */
enum { NOTES = 4 };
int open_ledger(void);
int open_own_ledger(void); /* which no other process sees */
void print_ledger(void);
void enter_in_ledger(const struct product *, const struct source *, int64_t nanoseconds, enum handling);
int64_t *notes_on(const struct product *, const struct source *, enum handling); /* counters for the door's own use */
int64_t next_turn(const struct product *, const struct source *);               /* counts such calls, from 0 */

/* counts.c */
int open_counts(void);
void count_call(enum door, int is_served);

#endif
