/* The library's vocabulary.
 *
 * A *problem* is C = alpha * A * B + beta * C, where C is m x n and column-major. A *line* is one of
 * A's m rows or one of B's n columns; each has k numbers. A *tile* is the block of C that fits in
 * registers, and a *strip* is a row or a column of tiles. A *plan* says which tile functions a
 * problem uses, and how it is blocked, packed and split among threads.
 *
 * Sums are formed in the type `real`. A matrix may be stored in a *narrow* type, which is *widened*
 * as it is loaded or packed. Weights may instead be whole numbers in panels, as panels.h says.
 */
#ifndef HOSTFIT_INTERNAL_GEMM_H
#define HOSTFIT_INTERNAL_GEMM_H

#include <stddef.h>

#include "number.h"
#include "threads.h"

#define INLINE static inline __attribute__((always_inline))
#define CACHE_LINE (64 / (idx)sizeof(real)) /* in numbers */

typedef ptrdiff_t idx;

enum { AS_REAL }; /* a matrix's *storage* is this, or a narrow type's hostfit_type */

struct operand {
    const void *data;
    idx ld;
    int along_k; /* whether a line is contiguous; otherwise neighbouring lines are */
    int storage;
};

/* What follows the product: C = alpha * scales * (A * B) + bias + beta * C, rounded once. */
struct epilogue {
    int storage;               /* of C */
    const real *scales, *bias; /* each has a number for each row of C, or is null */
};

struct problem {
    idx m, n, k;
    struct operand a, b;
    void *c;
    idx ldc;
    real alpha, beta;
    const struct epilogue *epilogue; /* null if C is real, and takes the plain product */
    int is_serial;                   /* whether it keeps to the calling thread, whatever its plan */
};

/* Problems that differ only in their matrices. These lie a step of bytes apart, or where the lists say. */
struct batch {
    idx count, a_step, b_step, c_step;
    const void *const *a, *const *b;
    void *const *c;
};

/* One call of a tile function: `tiles` tiles, one below the other. */
struct strip {
    idx tiles, depth;
    const void *a;
    idx a_ld, a_next; /* a_next leads from one tile's part of A to the next one's */
    const real *b;
    idx b_ld;
    real *c;
    idx ldc;
    real alpha, beta;
    idx last; /* the row at which a tile's last vector starts; at an edge it overlaps */
    /* Where to prefetch, from the place being read. From tile `turn` on, A's distance is `beyond`,
     * which leads to the top of the next block of k. */
    idx a_ahead, turn, a_beyond, b_ahead;
    /* While a packed A is used, each tile prefetches some of the next block's source. All in bytes. */
    const char *source;
    idx source_step, source_next;
    real *copy;
    idx copy_ld, copy_next;    /* where a copying tile function packs A */
    const real *scales, *bias; /* PANEL applies these, and not alpha and beta */
};

typedef void tile_fn(const struct strip *);

enum form { OUTER, PAIRED, DOT, PANEL };
enum packing { IN_PLACE, PACKED, FIRST_USE };
enum prefetch { NO_PREFETCH, ALONG_K, DOWN, NEXT_BLOCK };

struct plan {
    int form;
    int transposed; /* compute the transpose of C, with the operands swapped */
    int rows, cols; /* of the larger tiles; rows are counted in vectors, by DOT in lines, and by PANEL in panels */
    int pack_a, pack_b;
    int pack_c;            /* sum into an aligned stand-in for C */
    int fetch_a, distance; /* how A is prefetched: so many tiles down, or eighths of that along k */
    int fetch_b;           /* whether the next strip of B is */
    int steps;             /* if not 0, OUTER's tile functions sweep so many steps of k at once */
    int kc;                /* a block of k, in numbers. Any block size of 0 means no blocking. */
    int mc, nc;            /* the strips of A and of B that are packed at once */
    int mb;                /* the strips of rows that go through all of k before the next start */
    int threads_m, threads_n;
    int edge;               /* whether OUTER's rows past the last whole vector are dot products */
    int pairs;              /* whether two neighbours along k are moved as one `real`, and multiplied as they lie */
    tile_fn *tiles[2][2];   /* [one row fewer][one column fewer] */
    tile_fn *copying[2][2]; /* likewise, for FIRST_USE */
    tile_fn *edges[2];      /* [one column fewer] */
};

#define run_plan TYPED(run_plan)
#define run_general TYPED(run_general)
#define run_tuned TYPED(run_tuned)
#define run_batch TYPED(run_batch)
#define run_plainly TYPED(run_plainly)
#define kernels_can_run TYPED(kernels_can_run)

/* These return 0, with nothing written, if there is no memory to pack into or the team declines. */
int run_plan(const struct plan *, const struct problem *);
int run_general(const struct problem *);
int run_tuned(const struct problem *);
int run_batch(const struct problem *first, const struct batch *);

/* plain.c, which any processor can run. */
extern int kernels_can_run; /* a bit for each storage */
void run_plainly(const struct problem *);

INLINE int has_kernels(const struct problem *x) { return kernels_can_run >> x->a.storage & 1; }

/* Whether a plan's `pairs` can be made. Both operands have the type and layout that it was tuned for. */
INLINE int has_pairs(const struct problem *x) { return !((x->k | x->a.ld | x->b.ld) & 1); }

/* It cannot fail, and takes empty problems too. */
INLINE void run_anyhow(const struct problem *x)
{
    if (x->m && x->n && (x->k == 0 || x->alpha == 0 || !has_kernels(x) || !run_tuned(x)))
        run_plainly(x);
}

INLINE int is_narrow(int storage) { return HAS_NARROW_TYPES && storage != AS_REAL; }
#define BYTES(name, code, bytes, ...) storage == code ? bytes :
INLINE idx bytes_in(int storage) { return !is_narrow(storage) ? (idx)sizeof(real) : EACH_NARROW(BYTES) EACH_PANEL_TYPE(BYTES) 0; }
INLINE int has_epilogue(const struct problem *x) { return HAS_NARROW_TYPES && x->epilogue; }

/* Returns the address so many numbers on. */
INLINE void *moved(const void *data, int storage, idx by) { return (char *)data + by * bytes_in(storage); }

INLINE idx lesser(idx a, idx b) { return a < b ? a : b; }
INLINE idx divide_up(idx a, idx b) { return (a + b - 1) / b; }
INLINE idx round_up(idx a, idx b) { return divide_up(a, b) * b; }

#endif
