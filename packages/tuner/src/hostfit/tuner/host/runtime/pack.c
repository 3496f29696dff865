/* Copies between layouts. blocks.h says what each function does. */
#include <string.h>

#include "blocks.h"

void copy_lines(real *to, idx to_ld, const real *from, idx from_ld, idx count, idx length)
{
    for (idx i = 0; i < count; i++)
        memcpy(to + i * to_ld, from + i * from_ld, length * sizeof(real));
}

void transpose(real *to, idx to_ld, const real *from, idx from_ld, idx count, idx length)
{
    if (count < LANES || length < SLICE) {
        for (idx i = 0; i < count; i++)
            for (idx p = 0; p < length; p++)
                to[p * to_ld + i] = from[i * from_ld + p];
        return;
    }
    /* The last block in each direction overlaps its neighbour. */
    for (idx next_i = 0; next_i < count; next_i += LANES) {
        const idx i = lesser(next_i, count - LANES);
        for (idx next_p = 0; next_p < length; next_p += SLICE) {
            const idx p = lesser(next_p, length - SLICE);
            transpose_block(to + p * to_ld + i, to_ld, from + i * from_ld + p, from_ld);
        }
    }
}

struct block pack_lines(real *to, struct operand x, const struct axis *axis, struct range strips,
                        idx p, idx depth)
{
    const idx first = start_of(axis, strips.first), count = start_of(axis, strips.end) - first;
    const idx ld = line_size(depth);
    if (is_narrow(x.storage) && x.along_k)
        widen_lines(to, ld, in_place(x, first, p), count, depth);
    else if (is_narrow(x.storage))
        widen_across(to, ld, in_place(x, first, p), depth, count);
    else if (x.along_k)
        copy_lines(to, ld, in_place(x, first, p).data, x.ld, count, depth);
    else
        transpose(to, ld, in_place(x, first, p).data, x.ld, depth, count);
    return (struct block){to, ld, ld, 0, AS_REAL};
}

/* Copies a few steps of k of a strip whose lines lie side by side, and prefetches the next few. */
INLINE void copy_steps(real *panel, idx ld, const real *from, idx from_ld, idx steps, idx width)
{
    for (idx q = 0; q < steps; q++, from += from_ld, panel += ld) {
        for (idx i = 0; i < width; i += LANES) {
            __builtin_prefetch(from + steps * from_ld + i);
            STORE(panel + i, LOAD(from + i));
        }
    }
}

struct block pack_panels(real *to, struct operand x, const struct axis *axis, struct range strips,
                         idx p, idx depth)
{
    const idx ld = axis->units * axis->unit, size = panel_size(axis, depth);
    if (axis->length < axis->unit)
        memset(to, 0, size * sizeof(real));
    /* A source whose lines lie side by side is read a few steps of k at a time, across all the
     * strips, so that its cache lines are used whole and in order. */
    const idx steps = x.along_k ? depth : 8;
    for (idx q = 0; q < depth; q += steps) {
        const idx count = lesser(steps, depth - q);
        for (idx strip = strips.first; strip < strips.end; strip++) {
            const idx line = start_of(axis, strip), width = start_of(axis, strip + 1) - line;
            const real *from = in_place(x, line, p + q).data;
            real *panel = to + (strip - strips.first) * size + q * ld;
            if (is_narrow(x.storage) && x.along_k)
                widen_across(panel, ld, in_place(x, line, p), width, depth);
            else if (is_narrow(x.storage))
                widen_lines(panel, ld, in_place(x, line, p + q), count, width);
            else if (x.along_k)
                transpose(panel, ld, from, x.ld, width, depth);
            else if (line + round_up(width, LANES) > axis->length)
                copy_lines(panel, ld, from, x.ld, count, width);
            else
                copy_steps(panel, ld, from, x.ld, count, width);
        }
    }
    return (struct block){to, ld, 0, size, AS_REAL};
}

struct block pack_pairs(real *to, struct operand x, const struct axis *axis, struct range strips,
                        idx p, idx depth)
{
    const idx ld = axis->units * axis->unit, size = panel_size(axis, depth);
    for (idx strip = strips.first; strip < strips.end; strip++) {
        const idx line = start_of(axis, strip), width = start_of(axis, strip + 1) - line;
        const real *from = in_place(x, line, p).data;
        real *panel = to + (strip - strips.first) * size;
        if (width & (axis->unit - 1))
            memset(panel, 0, ld * depth * sizeof(real));
        for (idx q = 0; q < depth; q += 2, panel += 2 * ld) {
            for (idx i = 0; x.along_k && i < width; i++)
                memcpy(panel + 2 * i, from + i * x.ld + q, 2 * sizeof(real));
            for (idx i = 0; !x.along_k && i < width; i++) {
                panel[2 * i] = from[i + q * x.ld];
                panel[2 * i + 1] = from[i + (q + 1) * x.ld];
            }
        }
    }
    return (struct block){to, ld, 0, size, AS_REAL};
}
