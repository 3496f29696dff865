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
    idx batch;          /* for the timers of batches, whose matrices follow each other */
};

INLINE struct problem next_problem(struct problem x, struct rotation *rotation)
{
    x.a.data = moved(x.a.data, x.a.storage, rotation->next * rotation->a_step);
    x.b.data = moved(x.b.data, x.b.storage, rotation->next * rotation->b_step);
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

INLINE void call_mixed(void *routine, const struct problem *x)
{
    const struct epilogue e = x->epilogue ? *x->epilogue : (struct epilogue){AS_REAL, NULL, NULL};
    ((int (*)(char, char, int, int, int, float, const void *, int, int, const void *, int, int, float, void *, int, int,
              const void *, const void *))routine)(
        "NT"[x->a.along_k], "TN"[x->b.along_k], x->m, x->n, x->k, x->alpha, x->a.data, x->a.storage, x->a.ld,
        x->b.data, x->b.storage, x->b.ld, x->beta, x->c, e.storage, x->ldc, e.scales, e.bias);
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

INLINE idx numbers_in(struct operand x, idx lines, idx k) { return x.ld * (x.along_k ? lines : k); }

INLINE void call_strided(void *routine, const struct problem *x, idx count)
{
    ((int (*)(int, int, int, int, int, int, real, const real *, int, idx, const real *, int, idx, real, real *, int, idx,
              int))routine)(102, 111 + x->a.along_k, 112 - x->b.along_k, x->m, x->n, x->k, x->alpha, x->a.data, x->a.ld,
                            numbers_in(x->a, x->m, x->k), x->b.data, x->b.ld, numbers_in(x->b, x->n, x->k), x->beta, x->c,
                            x->ldc, x->ldc * x->n, count);
}

INLINE void call_batch(void *routine, const struct problem *x, idx count)
{
    const int trans_a = 111 + x->a.along_k, trans_b = 112 - x->b.along_k;
    at a[count], b[count], c[count];
    for (idx i = 0; i < count; i++) {
        a[i] = (const real *)x->a.data + i * numbers_in(x->a, x->m, x->k);
        b[i] = (const real *)x->b.data + i * numbers_in(x->b, x->n, x->k);
        c[i] = (const real *)x->c + i * x->ldc * x->n;
    }
    ((void (*)(int, at, at, at, at, at, at, at, at, at, at, at, at, at, idx, at))routine)(
        102, &trans_a, &trans_b, &x->m, &x->n, &x->k, &x->alpha, a, &x->a.ld, b, &x->b.ld, &x->beta, c, &x->ldc, 1, &count);
}

#ifdef WITH_DRIVER
struct team current_team(void) { return (struct team){.threads = INT_MAX}; } /* as many as the plan has */

DEFINE_TIMER(time_plan, const struct plan *, run_plan(subject, &x))
#endif
DEFINE_TIMER(time_cblas, void *, call_cblas(subject, &x))
DEFINE_TIMER(time_strided, void *, call_strided(subject, &x, rotation->batch))
DEFINE_TIMER(time_batch, void *, call_batch(subject, &x, rotation->batch))
DEFINE_TIMER(time_mixed, void *, call_mixed(subject, &x))
DEFINE_TIMER(time_gemm, void *, call_gemm(subject, &x))
DEFINE_TIMER(time_gemv, void *, call_gemv(subject, &x))

/* Returns the bytes in a second. Like a kernel, it reads a few streams and prefetches them. */
double read_bytes(const char *memory, long bytes)
{
    static volatile char hidden;
    const long part = bytes / 4;
    char seen = hidden;
    const double start = now();
    for (const char *at = memory; at < memory + part; at += 64)
        for (int stream = 0; stream < 4; stream++)
            __builtin_prefetch(at + stream * part + 4096), seen |= at[stream * part];
    hidden = seen;
    return bytes / (now() - start);
}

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
