/* Which calls are served. rules.py makes the table. */
#ifndef HOSTFIT_RULES_H
#define HOSTFIT_RULES_H

#include "product.h"
#include "size_table.h"

enum { ANY_THREADS = -1 };
enum { BATCH = 1 << 2, ATTENTION = 1 << 24 }; /* bits of a kind */

/* The sizes from `low` to `high`, at some numbers of threads. In its bucket's key, a length that varies is 0. */
struct box {
    int32_t low[3], high[3], kind, fewest_threads, most_threads;
    int32_t is_served; /* if not, it is one size that is left out of a larger box */
};

struct rules {
    const struct box *boxes;
    const uint32_t *starts;
    int varying_in_use, bucket_bits;
};

/* All of a call but its lengths and threads. `copy` is as in `struct source`. */
static inline int kind_of(const struct product *x, int copy)
{
    return copy << 19 | code_of(x->types) << 3 | (x->batch > 1 ? BATCH : 0) | x->a_along_k << 1 | x->b_along_k;
}

static inline int is_in(const struct box *box, int64_t m, int64_t n, int64_t k, int kind, int threads)
{
    return box->kind == kind && box->low[0] <= m && m <= box->high[0] && box->low[1] <= n && n <= box->high[1] &&
           box->low[2] <= k && k <= box->high[2] &&
           (threads == ANY_THREADS ? box->is_served : box->fewest_threads <= threads && threads <= box->most_threads);
}

static inline __attribute__((always_inline)) int rules_serve(struct rules rules, int64_t m, int64_t n, int64_t k, int kind, int threads)
{
#pragma GCC unroll 8
    for (int varying = 0; varying < 8; varying++) { /* a bit for each of m, n and k */
        if (!(rules.varying_in_use >> varying & 1))
            continue;
        const unsigned bucket = bucket_of(varying & 1 ? 0 : m, varying & 2 ? 0 : n, varying & 4 ? 0 : k, kind, rules.bucket_bits);
        for (const struct box *box = rules.boxes + rules.starts[bucket]; box < rules.boxes + rules.starts[bucket + 1]; box++)
            if (is_in(box, m, n, k, kind, threads))
                return box->is_served;
    }
    return 0;
}

#endif
