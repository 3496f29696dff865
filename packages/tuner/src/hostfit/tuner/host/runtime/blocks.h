/* How a problem is cut into strips and blocks, and how a block is packed. */
#ifndef HOSTFIT_BLOCKS_H
#define HOSTFIT_BLOCKS_H

#include "panels.h"
#include "vectors.h"

/* How m or n is cut into strips. There is no thin edge: the first `narrow` strips are each one unit
 * smaller than the rest, where a unit is the lines in one vector, or a single line. */
struct axis {
    idx length, unit, units, strips, narrow;
};

INLINE idx unit_of(const struct plan *plan)
{
    return plan->form == OUTER ? LANES : plan->form == PAIRED ? LANES / 2 : plan->form == PANEL ? PANEL_LINES : 1;
}

INLINE struct axis cut(idx length, idx unit, idx units)
{
    /* Division is slow enough to show in a tiny product, and less so in 32 bits. */
    const unsigned total = (length + unit - 1) >> __builtin_ctz(unit);
    const idx strips = (total + (unsigned)units - 1) / (unsigned)units;
    return (struct axis){length, unit, units, strips, strips * units - total};
}

INLINE idx start_of(const struct axis *axis, idx strip)
{
    return lesser((strip * axis->units - lesser(strip, axis->narrow)) * axis->unit, axis->length);
}

struct range {
    idx first, end;
};

INLINE struct range block_at(idx first, idx size, idx end)
{
    return (struct range){first, size ? lesser(first + size, end) : end};
}

/* Some strips of an operand over some depth, in place or packed. */
struct block {
    const void *data;
    idx ld;
    idx per_line, per_strip; /* one is 0: packed panels are found by strip, all else by line */
    int storage;
};

INLINE struct block in_place(struct operand x, idx line, idx p)
{
    if (x.along_k)
        return (struct block){moved(x.data, x.storage, line * x.ld + p), x.ld, x.ld, 0, x.storage};
    return (struct block){moved(x.data, x.storage, line + p * x.ld), x.ld, 1, 0, x.storage};
}

/* A *panel* holds one strip, with its lines side by side. Its slack takes the overrun of whole
 * vectors, and like that of a packed line it keeps neighbours out of one cache set. */
INLINE idx panel_size(const struct axis *axis, idx depth)
{
    return round_up(axis->units * axis->unit * depth, CACHE_LINE) + 64;
}

INLINE idx line_size(idx depth) { return round_up(depth, CACHE_LINE) | CACHE_LINE; }

INLINE idx room_for(const struct axis *axis, idx strips, idx depth)
{
    const idx lines = axis->units * axis->unit * line_size(depth), panel = panel_size(axis, depth);
    return strips * (lines > panel ? lines : panel);
}

#define copy_lines TYPED(copy_lines)
#define transpose TYPED(transpose)
#define pack_lines TYPED(pack_lines)
#define pack_panels TYPED(pack_panels)
#define pack_pairs TYPED(pack_pairs)
#define widen_lines TYPED(widen_lines)
#define widen_across TYPED(widen_across)
#define finish_block TYPED(finish_block)
#define finish_across TYPED(finish_across)

/* Each moves `count` lines of `length` numbers: to[i * to_ld + p] or to[p * to_ld + i] gets
 * from[i * from_ld + p]. */
typedef void move_fn(real *to, idx to_ld, const real *from, idx from_ld, idx count, idx length);
move_fn copy_lines, transpose;

/* convert.c. The same two, from narrow numbers. */
typedef void widen_fn(real *to, idx to_ld, struct block from, idx count, idx length);
widen_fn widen_lines, widen_across;

/* Each applies the epilogue to the sums of a block of C. They lie by columns, or for the second by rows. */
typedef void finish_fn(const struct problem *, idx row, idx col, const real *sums, idx ld, idx height, idx width);
finish_fn finish_block, finish_across;

/* Each packs some strips of `x`, from step `p` of k on: as lines along k, as panels, or as panels
 * in which each line has two steps side by side. None reads outside the operand, and the first two
 * widen a narrow one. */
typedef struct block pack_fn(real *to, struct operand x, const struct axis *, struct range strips,
                             idx p, idx depth);
pack_fn pack_lines, pack_panels, pack_pairs;

#endif
