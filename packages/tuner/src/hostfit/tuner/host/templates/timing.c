/* The tuner's stopwatch. Timing in C keeps Python's cost out of calls that take nanoseconds. */
#include <limits.h>
#include <time.h>

#include "vectors.h"

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* For cold caches, the calls take copies of the larger operand in turn. */
struct rotation {
    idx copies, next;
    idx a_step, b_step; /* from one copy to the next */
};

INLINE struct problem next_problem(struct problem x, struct rotation *rotation)
{
    x.a.data += rotation->next * rotation->a_step;
    x.b.data += rotation->next * rotation->b_step;
    rotation->next = rotation->next + 1 < rotation->copies ? rotation->next + 1 : 0;
    return x;
}

/* Each returns the seconds for one call, as the mean of `calls`. */
#define DEFINE_TIMER(name, type, statement)                                                       \
    double name(type subject, const struct problem *first, struct rotation *rotation, long calls) \
    {                                                                                             \
        const double start = now();                                                               \
        for (long call = 0; call < calls; call++) {                                               \
            const struct problem x = next_problem(*first, rotation);                              \
            statement;                                                                            \
        }                                                                                         \
        return (now() - start) / calls;                                                           \
    }

INLINE void call_cblas(void *routine, const struct problem *x)
{
    ((void (*)(int, int, int, int, int, int, real, const real *, int, const real *, int, real, real *, int))routine)(
        102, 111 + x->a.along_k, 112 - x->b.along_k, x->m, x->n, x->k, x->alpha, x->a.data, x->a.ld,
        x->b.data, x->b.ld, x->beta, x->c, x->ldc);
}

/* A Fortran routine with 32-bit integers reads the low half of these. */
typedef const void *at;

INLINE void call_gemm(void *routine, const struct problem *x)
{
    ((void (*)(at, at, at, at, at, at, at, at, at, at, at, at, at, size_t, size_t))routine)(
        x->a.along_k ? "T" : "N", x->b.along_k ? "N" : "T", &x->m, &x->n, &x->k, &x->alpha, x->a.data,
        &x->a.ld, x->b.data, &x->b.ld, &x->beta, x->c, &x->ldc, 1, 1);
}

INLINE void call_gemv(void *routine, const struct problem *x)
{
    const idx one = 1;
    ((void (*)(at, at, at, at, at, at, at, at, at, at, at, size_t))routine)(
        x->a.along_k ? "T" : "N", x->a.along_k ? &x->k : &x->m, x->a.along_k ? &x->m : &x->k, &x->alpha,
        x->a.data, &x->a.ld, x->b.data, &one, &x->beta, x->c, &one, 1);
}

#ifdef WITH_DRIVER
struct team current_team(void) { return (struct team){.threads = INT_MAX}; } /* as many as the plan has */

DEFINE_TIMER(time_plan, const struct plan *, run_plan(subject, &x))
#endif
DEFINE_TIMER(time_cblas, void *, call_cblas(subject, &x))
DEFINE_TIMER(time_gemm, void *, call_gemm(subject, &x))
DEFINE_TIMER(time_gemv, void *, call_gemv(subject, &x))

#ifdef __aarch64__
#define SUMS 20
#else
#define SUMS 12
#endif

/* Returns the floating-point operations in a second of nothing but multiply-adds. */
double peak_flops(long steps)
{
    static volatile vec hidden;
    const vec zero = hidden;
    vec sums[SUMS];
#pragma GCC unroll 32
    for (int i = 0; i < SUMS; i++)
        sums[i] = hidden;
    const double start = now();
    for (long step = 0; step < steps; step++) {
#pragma GCC unroll 32
        for (int i = 0; i < SUMS; i++)
            sums[i] += sums[i] * zero;
    }
#pragma GCC unroll 32
    for (int i = 0; i < SUMS; i++)
        hidden = sums[i];
    return 2.0 * LANES * SUMS * steps / (now() - start);
}
