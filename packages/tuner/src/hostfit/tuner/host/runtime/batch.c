/* Runs a batch. Where there are enough matrices, each thread takes some of them whole. */
#include "gemm.h"

enum { FLOPS_PER_THREAD = 100000 }; /* with less, waking a thread costs more than it brings */

struct work {
    const struct problem *first;
    const struct batch *batch;
    int threads;
};

INLINE struct problem problem_at(struct problem x, const struct batch *batch, idx at)
{
    x.a.data = batch->a ? batch->a[at] : (const char *)x.a.data + at * batch->a_step;
    x.b.data = batch->b ? batch->b[at] : (const char *)x.b.data + at * batch->b_step;
    x.c = batch->c ? batch->c[at] : (char *)x.c + at * batch->c_step;
    return x;
}

static void run_share(const void *data, int share)
{
    const struct work *const work = data;
    const idx count = work->batch->count, end = count * (share + 1) / work->threads;
    for (idx at = count * share / work->threads; at < end; at++) {
        struct problem x = problem_at(*work->first, work->batch, at);
        x.is_serial = 1;
        run_anyhow(&x);
    }
}

int run_batch(const struct problem *first, const struct batch *batch)
{
    const double worth = 2.0 * first->m * first->n * first->k * batch->count / FLOPS_PER_THREAD;
    struct team team = worth < 2 || batch->count < 2 ? (struct team){.threads = 1} : current_team();
    const int threads = lesser(worth < team.threads ? worth : team.threads, batch->count);
    /* A few large matrices keep more threads busy if each is split. */
    const int is_uneven = 4 * batch->count < 3 * round_up(batch->count, team.threads);
    if (threads > 1 && !(is_uneven && worth > 100.0 * team.threads * batch->count))
        return run_shares(&team, &(struct shares){threads, run_share, &(struct work){first, batch, threads}});
    for (idx at = 0; at < batch->count; at++) {
        struct problem x = problem_at(*first, batch, at);
        if (run_tuned(&x))
            continue;
        if (!at)
            return 0;
        x.is_serial = 1; /* once one is written there is no way back */
        run_anyhow(&x);
    }
    return 1;
}
