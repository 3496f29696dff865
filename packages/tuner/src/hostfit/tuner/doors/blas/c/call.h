/* An *interposer* is a preloaded library that defines the BLAS routines before any BLAS does. It
 * *serves* a call with tuned kernels, or forwards it along its *route*: the routine that the caller
 * would have reached without it. The tracer is an interposer that serves nothing. */
#ifndef HOSTFIT_CALL_H
#define HOSTFIT_CALL_H

#include "core.h"
#include "float_state.h"
#include "route.h"
#include "rules.h"

#define INLINE static inline __attribute__((always_inline))

static inline int is_valid(const struct product *x)
{
    return x->m > 0 && x->n > 0 && x->k > 0 && x->batch > 0 && x->ldc >= x->m &&
           x->lda >= (x->a_along_k ? x->k : x->m) && x->ldb >= (x->b_along_k ? x->k : x->n);
}

/* serving.c */
int is_served(int64_t m, int64_t n, int64_t k, int kind, int threads);

/* flags.c. `before` is the state in which the kernels began. Returns 0 if the BLAS must redo the call. */
enum { TELLING_FLAGS = FLAG_INVALID | FLAG_OVERFLOW | FLAG_UNDERFLOW };
int settle_flags(const struct product *, uint64_t before);

/* duplicate.c */
struct check;
struct check *start_check(const struct product *, const struct team *, int64_t *nanoseconds); /* or null */
int check_agrees(struct check *, const struct product *); /* once the real call has been made */

#endif
