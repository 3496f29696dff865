/* Computes a block of C from weights in panels. panels.h has the layouts. */
#include "driver.h"
#include "integers.h"
#include "widen.h"

#if HAS_PANEL_TYPES
enum { LONGEST_BLOCK = 128 };

INLINE ints larger_of(ints x, ints y)
{
    for (int at = 0; at < LANES; at++)
        x[at] = x[at] > y[at] ? x[at] : y[at];
    return x;
}

INLINE ints sum_of(ints x, ints y) { return x + y; }

/* Lane i of the result is all lanes of vector i, combined. It takes far fewer steps than one vector at a time. */
INLINE ints combine_each(ints vectors[LANES], ints (*combine)(ints, ints))
{
#pragma GCC unroll 4
    for (int count = LANES / 2; count; count /= 2)
#pragma GCC unroll 8
        for (int at = 0; at < count; at++)
            vectors[at] = combine(SHUFFLE(vectors[2 * at], vectors[2 * at + 1], EVEN_LANES),
                                  SHUFFLE(vectors[2 * at], vectors[2 * at + 1], ODD_LANES));
    return vectors[0];
}

/* Rounds up to LANES blocks. If a number is not finite, or so large that a sum could overflow before its
 * output's scale is applied, its block's scale is NaN, and so is its whole column of C. */
INLINE void round_blocks(struct scaling *const to[], const void *const from[], int count, int storage, struct panel_type type, int bias)
{
    typedef int8_t bytes __attribute__((vector_size(LANES), aligned(1), may_alias));
    ints each[LANES];
    for (int at = 0; at < LANES; at++) {
        ints largest = splat_int(bits_of(0x1p-115f)); /* as bits, NaN is larger than any size */
#pragma GCC unroll 8
        for (idx p = 0; p < type.block; p += LANES)
            largest = larger_of(largest, (ints)load_as(storage, moved(from[at < count ? at : 0], storage, p)) & INT32_MAX);
        each[at] = largest;
    }
    const ints sizes = combine_each(each, larger_of), is_in_range = sizes < (int32_t)bits_of(0x1p80f);
    const vec factors = (vec)((ints)((real)type.levels / (vec)sizes) & is_in_range);
    const vec scales = (vec)((ints)((vec)sizes * (1.0f / type.levels)) | ~is_in_range);
    for (int at = 0; at < count; at++) {
        char *const numbers = (char *)(to[at] + 1);
        const void *const block = from[at];
        const real factor = factors[at];
        ints sum = {0};
#pragma GCC unroll 8
        for (idx p = 0; p < type.block; p += LANES) {
            const vec x = load_as(storage, moved(block, storage, p));
            const vec half_away = (vec)(((ints)x & INT32_MIN) | (int32_t)bits_of(0.5f));
            ints whole = __builtin_convertvector(x * factor + half_away, ints);
            sum += whole & is_in_range[at];
            if (type.passes == 2)
                whole = SHUFFLE(whole, whole, EVENS_FIRST);
            if (type.bytes * type.passes == 1)
                *(bytes *)(numbers + p) = __builtin_convertvector(whole, bytes);
            else
                *(shorts *)(numbers + 2 * p) = __builtin_convertvector(whole, shorts);
        }
        each[at] = sum;
    }
    for (int at = count; at < LANES; at++)
        each[at] = splat_int(0);
    const ints starts = bias ? -bias * combine_each(each, sum_of) : splat_int(0);
    for (int at = 0; at < count; at++)
        *to[at] = (struct scaling){scales[at], starts[at]};
}

INLINE void round_strip_of(int storage, char *strip, struct operand b, idx first, idx width, idx k, struct panel_type type, int bias)
{
    real padded[LANES][LONGEST_BLOCK];
    struct scaling *to[LANES];
    const void *from[LANES];
    int count = 0;
    for (idx j = 0; j < width; j++) {
        for (idx p = 0; p < k; p += type.block) {
            to[count] = (struct scaling *)(strip + (p / type.block * width + j) * rounded_block_bytes(type));
            from[count] = moved(b.data, storage, (first + j) * b.ld + p);
            for (idx byte = 0; byte < type.block * bytes_in(storage); byte += 64) /* in the next strip */
                __builtin_prefetch((const char *)moved(from[count], storage, width * b.ld) + byte, 0, 2);
            if (k - p < type.block)
                from[count] = memcpy(memset(padded[count], 0, sizeof *padded), from[count], (k - p) * bytes_in(storage));
            if (++count == LANES || (j == width - 1 && k - p <= type.block))
                round_blocks(to, from, count, storage, type, bias), count = 0;
        }
    }
}

INLINE void round_strip(char *strip, struct operand b, idx first, idx width, idx k, struct panel_type type, int bias)
{
#define ROUND_AS(name, code, bytes, levels, ...) !levels && b.storage == code ? round_strip_of(code, strip, b, first, width, k, type, bias) :
    EACH_NARROW(ROUND_AS) round_strip_of(AS_REAL, strip, b, first, width, k, type, bias);
}

void run_panels(const struct job *job, struct range rows, struct range cols, char *room)
{
    const struct problem *const x = job->problem;
    const struct plan *const plan = job->plan;
    const struct epilogue epilogue = *x->epilogue;
    const struct panel_type type = panel_type_of(x->a.storage);
    const idx blocks = divide_up(x->k, type.block), column_bytes = blocks * rounded_block_bytes(type);
    const idx first_col = start_of(&job->cols, cols.first), a_ld = x->a.ld * type.bytes;
    _Alignas(64) real scales[MOST_PANELS * PANEL_LINES], bias[MOST_PANELS * PANEL_LINES];
    _Alignas(64) real sums[MOST_PANEL_COLUMNS][MOST_PANELS * PANEL_LINES];
    struct strip s;
    s.depth = round_up(x->k, PANEL_STEPS), s.a_ld = a_ld, s.scales = scales, s.bias = bias;
    /* While one strip of weights is in use, a later one arrives. Each tile asks for its share. */
    const idx shares = blocks * (cols.end - cols.first), ahead = plan->distance * plan->rows * a_ld;
    s.source_step = plan->distance ? divide_up(plan->rows * a_ld, 64 * shares) : 0;
    for (idx i = rows.first; i < rows.end; i++) {
        const idx row = start_of(&job->rows, i), height = start_of(&job->rows, i + 1) - row;
        /* Otherwise the tiles leave plain sums, for the epilogue. */
        const int is_direct = !is_narrow(epilogue.storage) && x->beta == 0 && height % PANEL_LINES == 0;
        for (idx at = 0; at < round_up(height, PANEL_LINES); at += LANES) {
            STORE(scales + at, splat(is_direct ? x->alpha : 1));
            STORE(bias + at, splat(0));
            if (is_direct && epilogue.scales)
                STORE(scales + at, x->alpha * LOAD(epilogue.scales + row + at));
            if (is_direct && epilogue.bias)
                STORE(bias + at, LOAD(epilogue.bias + row + at));
        }
        s.a = (const char *)x->a.data + row / PANEL_LINES * a_ld;
        s.source = (const char *)s.a + ahead;
        for (idx j = cols.first; j < cols.end; j++, s.source += blocks * s.source_step * 64) {
            const idx col = start_of(&job->cols, j), width = start_of(&job->cols, j + 1) - col;
            char *const rounded = room + (col - first_col) * column_bytes;
#define ROUND(name, code, ...) \
    if (i == rows.first && x->a.storage == code) \
        round_strip(rounded, x->b, col, width, x->k, panel_type_of(code), name##_BIAS);
            EACH_PANEL_TYPE(ROUND)
            for (idx at = 0; !is_direct && at < width; at++) /* a tile asks only for its own C */
                __builtin_prefetch(moved(x->c, epilogue.storage, row + height - 1 + (col + at) * x->ldc), 1);
            s.b = (const real *)rounded;
            s.c = is_direct ? (real *)x->c + row + col * x->ldc : sums[0];
            s.ldc = is_direct ? x->ldc : MOST_PANELS * PANEL_LINES;
            plan->tiles[i < job->rows.narrow][j < job->cols.narrow](&s);
            if (!is_direct)
                finish_block(x, row, col, s.c, s.ldc, height, width);
        }
    }
}
#endif
