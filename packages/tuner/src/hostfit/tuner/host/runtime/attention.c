/* Attention, as two products with a softmax between them, for a block of queries at a time.
 *
 * Vectors run across the queries. So the softmax needs no sum within a vector, and keys are read in place. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "attention.h"
#include "blocks.h"

enum { BLOCK = 4 * LANES, FLOPS_PER_THREAD = 200000 };

struct work {
    const struct attention *call;
    idx blocks; /* of one head */
    int threads;
    real *scores;
};

INLINE vec either(bits is_first, vec first, vec second) { return (vec)((is_first & (bits)first) | (~is_first & (bits)second)); }

/* For x up to 0. What is negligible beside 1 becomes 0, as numbers below the normal range are slow. */
INLINE vec exponential(vec x)
{
    const bits is_negligible = x < -70;
    x = either(is_negligible, splat(0), x);
    const bits power = __builtin_convertvector(x * 1.44269504f - 0.5f, bits);
    const vec whole = __builtin_convertvector(power, vec);
    const vec r = x - whole * 0.693359375f + whole * 2.12194440e-4f; /* the logarithm of 2, in two pieces */
    const vec series = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)))))));
    return (vec)(~is_negligible & (bits)(series * (vec)(((power & 0xff) + 127) % 256 << 23)));
}

/* Turns the scores of one vector of queries into weights. A key's scores lie BLOCK after the last one's. */
static void softmax(real *scores, idx keys, vec *largest, vec *sums)
{
    const vec lowest = splat(-__builtin_inff());
    vec top = lowest, sum = {0};
    for (idx j = 0; j < keys; j++)
        top = either(LOAD(scores + j * BLOCK) > top, LOAD(scores + j * BLOCK), top);
    top = either(top == lowest, splat(0), top);
    for (idx j = 0; j < keys; j++)
        sum += STORE(scores + j * BLOCK, exponential(LOAD(scores + j * BLOCK) - top));
    sum = either(sum == 0, splat(1), sum);
    const vec inverse = 1 / sum;
    for (idx j = 0; j < keys; j++)
        STORE(scores + j * BLOCK, LOAD(scores + j * BLOCK) * inverse);
    *largest = top, *sums = sum;
}

INLINE struct operand rows_of(struct heads x, idx sample, idx head, idx row, int along_k)
{
    return (struct operand){moved(x.data, x.type, sample * x.sample + head * x.head + row * x.row), x.row, along_k, x.type};
}

static void run_block_of_queries(const struct attention *x, idx sample, idx head, idx first, real *scores)
{
    const idx count = lesser(BLOCK, x->queries - first), keys = x->is_causal ? lesser(x->keys, first + count) : x->keys;
    if (x->mask.data) {
        const struct block mask = in_place(rows_of(x->mask, sample, head, first, 1), 0, 0);
        if (is_narrow(mask.storage))
            widen_across(scores, BLOCK, mask, count, keys);
        else
            transpose(scores, BLOCK, mask.data, mask.ld, count, keys);
    }
    const struct operand query = rows_of(x->query, sample, head, first, 1), key = rows_of(x->key, sample, head / x->group, 0, 1);
    run_anyhow(&(struct problem){count, keys, x->width, query, key, scores, BLOCK, x->scale, x->mask.data != NULL, NULL, 1});
    for (idx i = 0; i < count; i += LANES) {
        for (idx j = first + i + 1; x->is_causal && j < keys; j++) {
            real *const place = scores + j * BLOCK + i;
            STORE(place, either(last_lanes(LANES - lesser(j - first - i, LANES)), LOAD(place), splat(-__builtin_inff())));
        }
        vec largest, sums;
        softmax(scores + i, keys, &largest, &sums);
        for (idx lane = 0; lane < lesser(LANES, count - i); lane++) {
            const idx at = (sample * x->queries + first + i + lane) * x->heads + head;
            x->largest[at] = largest[lane], x->sums[at] = sums[lane];
        }
    }
    const struct operand value = rows_of(x->value, sample, head / x->group, 0, 0), weights = {scores, BLOCK, 0, AS_REAL};
    const struct operand output = rows_of(x->output, sample, head, first, 0);
    const struct epilogue narrowing = {output.storage, NULL, NULL};
    run_anyhow(&(struct problem){x->width, count, keys, value, weights, (void *)output.data, output.ld, 1, 0,
                                 is_narrow(output.storage) ? &narrowing : NULL, 1});
}

static void run_share(const void *data, int share)
{
    const struct work *const work = data;
    const struct attention *const x = work->call;
    real *const scores = memset(work->scores + share * BLOCK * x->keys, 0, BLOCK * x->keys * sizeof(real));
    /* Under a causal mask later blocks take longer, so each thread starts each head with another. */
    for (idx turn = share; turn < x->samples * x->heads * work->blocks; turn += work->threads) {
        const idx head = turn / work->blocks;
        run_block_of_queries(x, head / x->heads, head % x->heads, (turn + head) % work->blocks * BLOCK, scores);
    }
}

__attribute__((visibility("default"))) int hostfit_attention(const struct attention *x)
{
    if (!(kernels_can_run & 1) || (!HAS_NARROW_TYPES && (x->query.type || x->mask.type)))
        return ENOTSUP;
    const idx blocks = divide_up(x->queries, BLOCK), heads = x->samples * x->heads;
    const double worth = 4.0 * heads * x->queries * x->keys * x->width / FLOPS_PER_THREAD;
    const struct team team = worth < 2 ? (struct team){.threads = 1} : current_team();
    const int threads = worth < 2 ? 1 : lesser(worth < team.threads ? worth : team.threads, heads * blocks);
    const struct work work = {x, blocks, threads, aligned_alloc(64, threads * BLOCK * x->keys * sizeof(real))};
    if (!work.scores)
        return ENOMEM;
    const int has_run = threads > 1 ? run_shares(&team, &(struct shares){threads, run_share, &work}) : (run_share(&work, 0), 1);
    free(work.scores);
    return has_run ? 0 : EAGAIN;
}
