/* An *interposer* is a preloaded library that defines the BLAS routines before any BLAS does. It
 * *serves* a call with tuned kernels, or forwards it along its *route*: the routine that the caller
 * would have reached without it. The tracer is an interposer that serves nothing. */
#ifndef HOSTFIT_CALL_H
#define HOSTFIT_CALL_H

#include <stdint.h>

#include "route.h"

/* Any GEMM or GEMV, as `batch` column-major products C = alpha * A * B + beta * C. */
struct call {
    int is_double;
    int a_along_k, b_along_k; /* whether a row of A, or a column of B, is contiguous */
    int is_plain;             /* whether its letters are valid, and its vectors contiguous */
    int64_t m, n, k, lda, ldb, ldc, batch;
    const void *const *a, *const *b;
    void *const *c;
    double alpha, beta;
};

/* serve.c. These return 0 with nothing written, if they cannot multiply. */
int s_serve(const struct call *), d_serve(const struct call *);

static inline int serve(const struct call *call) { return call->is_double ? d_serve(call) : s_serve(call); }

/* interpose.c: what `current_team` returns, which is set for each call that is served. */
extern __thread struct team serving_team __attribute__((tls_model("initial-exec")));

static inline int is_valid(const struct call *x)
{
    return x->m > 0 && x->n > 0 && x->k > 0 && x->batch > 0 && x->ldc >= x->m &&
           x->lda >= (x->a_along_k ? x->k : x->m) && x->ldb >= (x->b_along_k ? x->k : x->n);
}

/* check.c */
struct check;
struct check *start_check(const struct call *); /* serves a copy of the call, or returns null */
int check_agrees(struct check *, const struct call *); /* once the real call has been made */

/* ledger.c */
enum outcome { FORWARDED, SERVED, AGREED, DIFFERED };
int open_ledger(void);
void enter_in_ledger(const struct call *, const struct route *, int threads, int64_t nanoseconds, enum outcome);

#endif
