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

/* Rounds `count` numbers, a multiple of PANEL_STEPS. If one is not finite, or so large that a sum could
 * overflow before its output's scale is applied, the scale is NaN and so is the whole column of C. */
INLINE void round_block(struct scaling *to, const void *from, int storage, idx count, struct panel_type type, int bias)
{
    typedef int8_t bytes __attribute__((vector_size(LANES), aligned(1), may_alias));
    ints largest = splat_int(bits_of(0x1p-115f)), sum = {0}; /* as bits, NaN is larger than any size */
#pragma GCC unroll 2
    for (idx p = 0; p < count; p += LANES)
        largest = larger_of(largest, (ints)load_as(storage, moved(from, storage, p)) & INT32_MAX);
#define LARGER(...) largest = larger_of(largest, SHUFFLE(largest, largest, __VA_ARGS__));
    EACH_PARTNER(LARGER)
    const int is_in_range = largest[0] < (int32_t)bits_of(0x1p80f);
    const float size = float_with(largest[0]), factor = is_in_range ? type.levels / size : 0;
#pragma GCC unroll 2
    for (idx p = 0; p < count; p += LANES) {
        const vec x = load_as(storage, moved(from, storage, p));
        const vec half_away = (vec)(((ints)x & INT32_MIN) | (int32_t)bits_of(0.5f));
        ints whole = __builtin_convertvector(x * factor + half_away, ints);
        sum += whole & -is_in_range;
        if (type.passes == 2)
            whole = SHUFFLE(whole, whole, EVENS_FIRST);
        if (type.bytes * type.passes == 1)
            *(bytes *)((char *)(to + 1) + p) = __builtin_convertvector(whole, bytes);
        else
            *(shorts *)((char *)(to + 1) + 2 * p) = __builtin_convertvector(whole, shorts);
    }
#define ADD(...) sum += SHUFFLE(sum, sum, __VA_ARGS__);
    EACH_PARTNER(ADD)
    *to = (struct scaling){is_in_range ? size * (1.0f / type.levels) : __builtin_nanf(""), -bias * sum[0]};
}

/* Its blocks lie `step` bytes apart. */
INLINE void round_line(char *to, idx step, const void *from, int storage, idx k, struct panel_type type, int bias)
{
    idx p = 0;
    for (; p + type.block <= k; p += type.block, to += step)
        round_block((struct scaling *)to, moved(from, storage, p), storage, type.block, type, bias);
    if (p < k) {
        real padded[LONGEST_BLOCK] = {0};
        for (idx at = 0; p + at < k; at++)
            padded[at] = number_at(from, storage, p + at);
        round_block((struct scaling *)to, padded, AS_REAL, round_up(k - p, PANEL_STEPS), type, bias);
    }
}

INLINE void round_strip(char *to, struct operand b, idx first, idx width, idx k, struct panel_type type, int bias)
{
    const idx piece = rounded_block_bytes(type);
    for (idx j = 0; j < width; j++, to += piece) {
        const void *const line = moved(b.data, b.storage, (first + j) * b.ld);
#define ROUND_AS(name, code, bytes, levels, ...) !levels && b.storage == code ? round_line(to, width * piece, line, code, k, type, bias) :
        EACH_NARROW(ROUND_AS) round_line(to, width * piece, line, AS_REAL, k, type, bias);
    }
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
