/* The tuned sizes, and the tile functions with which a plan is cut to fit another size. */
#ifndef HOSTFIT_TUNED_H
#define HOSTFIT_TUNED_H

#include <stdint.h>

#include "blocks.h"

/* The tile functions of one kind, row by row from 1 x 1. Those that the library lacks are null. */
struct shapes {
    int rows, cols;
    tile_fn *const *functions;
};

/* The sizes from `low` to `high`, for which one tuned size stands. Each bound is also that of a cell. */
struct class {
    int low[3], high[3];
};

struct tuned {
    int m, n, k, kind;
    int (*run)(const struct problem *); /* a small size's own driver, or null */
    const struct plan *plan;
    const struct shapes *tiles, *copying, *edges; /* the last is null if it can have no edge */
    const struct class *class;                    /* or null */
};

/* All that a plan depends on but the sizes. The lower bits are its *group*, which leaves out B's storage. */
INLINE int kind_of(const struct problem *x)
{
    const int storages = HAS_NARROW_TYPES ? x->b.storage << STORAGE_BITS | x->a.storage : 0;
    return storages << 2 | x->a.along_k << 1 | x->b.along_k;
}

enum { GROUPS = 4 << STORAGE_BITS, CELLS = 64 };

/* For each cell of a grid over m, n and k: 0 until it is first asked for, and then 1 if no tuned size
 * is near, or else 2 more than the nearest one's row. */
typedef uint16_t grid[CELLS][CELLS][CELLS];

struct library {
    const struct tuned *rows;
    int count;
    grid *grids[GROUPS]; /* null where no size of that group is tuned */
};

/* general.c. It sets a plan's grid of threads by rule of thumb. */
#define share_among_threads TYPED(share_among_threads)
void share_among_threads(struct plan *, const struct problem *);

#define run_nearest TYPED(run_nearest)
int run_nearest(const struct library *, const struct problem *);

#define EIGHT_INVERSES(x) INVERSE(x + 1), INVERSE(x + 2), INVERSE(x + 3), INVERSE(x + 4), \
                          INVERSE(x + 5), INVERSE(x + 6), INVERSE(x + 7), INVERSE(x + 8)
#define INVERSE(x) (0xffff / (x) + 1)

/* Returns the size of the larger tiles when `total` is cut evenly into tiles of at most `most`, which
 * is up to 32. Dividing or branching here would show in a tiny product. */
INLINE int even_tile(idx total, int most)
{
    static const unsigned inverses[] = {0, EIGHT_INVERSES(0), EIGHT_INVERSES(8), EIGHT_INVERSES(16), EIGHT_INVERSES(24)};
    const unsigned length = lesser(total, most * most); /* a longer one gives `most` too */
    const unsigned tiles = (length + most - 1) * inverses[most] >> 16;
    return (length + tiles - 1) * inverses[tiles] >> 16;
}

/* Whether a vector that is filled only by the last of `m` rows costs more than their dot products. */
INLINE int wants_edge(idx m, idx k)
{
    const idx rest = m & (LANES - 1);
    return m > LANES && m < 16 * LANES && rest && 2 * rest < LANES && k >= 4 * LANES * rest;
}

/* Returns 0 if the library lacks them. */
INLINE int find_edges(struct plan *plan, const struct shapes *dots)
{
    if (plan->cols > dots->cols)
        return 0;
    plan->edges[0] = dots->functions[plan->cols - 1], plan->edges[1] = dots->functions[plan->cols - 1 - (plan->cols > 1)];
    return plan->edges[0] && plan->edges[1];
}

/* Fills in the functions for a plan's shape, on so many units each way. Returns 0 if one is lacking. */
INLINE int find_tiles(tile_fn *tiles[2][2], const struct shapes *shapes, const struct plan *plan, idx down, idx across)
{
    const int rows = plan->rows, cols = plan->cols;
    if (rows > shapes->rows || cols > shapes->cols)
        return 0;
    tile_fn *const *const full = shapes->functions + (rows - 1) * shapes->cols + cols - 1;
    const int up = rows > 1 ? shapes->cols : 0, left = cols > 1;
    tiles[0][0] = full[0], tiles[0][1] = full[-left], tiles[1][0] = full[-up], tiles[1][1] = full[-up - left];
    if (tiles[0][0] && tiles[0][1] && tiles[1][0] && tiles[1][1])
        return 1;
    const int has_lower = down % rows != 0, has_thinner = across % cols != 0;
    return tiles[0][0] && (tiles[0][1] || !has_thinner) && (tiles[1][0] || !has_lower) &&
           (tiles[1][1] || !has_lower || !has_thinner);
}

#endif
