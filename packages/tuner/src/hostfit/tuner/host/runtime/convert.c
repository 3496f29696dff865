/* Widens narrow operands as they are packed, and applies epilogues. blocks.h says what each does. */
#include "blocks.h"
#include "widen.h"

enum { TURNED_LINES = 32, TURNED_LENGTH = 64 }; /* of the block that is transposed at a time */

INLINE void widen_line(real *to, const void *from, int storage, idx length, idx ahead)
{
    for (idx p = 0; length < LANES && p < length; p++)
        to[p] = number_at(from, storage, p);
    for (idx next = 0; length >= LANES && next < length; next += LANES) {
        const idx p = lesser(next, length - LANES);
        __builtin_prefetch(moved(from, storage, p + ahead));
        STORE(to + p, load_as(storage, moved(from, storage, p)));
    }
}

static void widen_ahead(real *to, idx to_ld, struct block from, idx count, idx length, idx ahead)
{
    for (idx i = 0; i < count; i++) {
        const void *const line = moved(from.data, from.storage, i * from.ld);
#define WIDEN(name, code, ...) from.storage == code ? widen_line(to + i * to_ld, line, code, length, ahead) :
        EACH_NARROW(WIDEN) widen_line(to + i * to_ld, line, AS_REAL, length, ahead);
    }
}

void widen_lines(real *to, idx to_ld, struct block from, idx count, idx length)
{
    widen_ahead(to, to_ld, from, count, length, 8 * from.ld);
}

void widen_across(real *to, idx to_ld, struct block from, idx count, idx length)
{
    _Alignas(64) real wide[TURNED_LINES * TURNED_LENGTH];
    const idx lines = lesser(count, TURNED_LINES);
    for (idx next_i = 0; next_i < count; next_i += lines) {
        const idx i = lesser(next_i, count - lines);
        for (idx p = 0; p < length; p += TURNED_LENGTH) {
            struct block part = from;
            part.data = moved(from.data, from.storage, i * from.ld + p);
            widen_ahead(wide, TURNED_LENGTH, part, lines, lesser(TURNED_LENGTH, length - p), count * from.ld);
            transpose(to + p * to_ld + i, to_ld, wide, TURNED_LENGTH, lines, lesser(TURNED_LENGTH, length - p));
        }
    }
}

INLINE void finish_column(const struct problem *x, const struct epilogue epilogue, idx row, idx j, const real *sums, idx height)
{
    idx i = 0;
    for (; i + LANES <= height; i += LANES) {
        void *const place = moved(x->c, epilogue.storage, row + i + j * x->ldc);
        vec value = LOAD(sums + i);
        if (epilogue.scales)
            value *= LOAD(epilogue.scales + row + i);
        value *= x->alpha;
        if (epilogue.bias)
            value += LOAD(epilogue.bias + row + i);
        if (x->beta != 0)
            value += x->beta * load_as(epilogue.storage, place);
        store_as(epilogue.storage, place, value);
    }
    for (; i < height; i++)
        finish_number(x, &epilogue, row + i, j, sums[i]);
}

/* It takes copies, as a store to C could otherwise have changed them for all the compiler knows. */
INLINE void finish_as(int storage, const struct problem x, idx row, idx col, const real *sums, idx ld, idx height, idx width)
{
    const struct epilogue epilogue = {storage, x.epilogue->scales, x.epilogue->bias};
    for (idx j = 0; j < width; j++)
        finish_column(&x, epilogue, row, col + j, sums + j * ld, height);
}

void finish_block(const struct problem *x, idx row, idx col, const real *sums, idx ld, idx height, idx width)
{
#define FINISH_AS(name, code, bytes, levels, ...) !levels && x->epilogue->storage == code ? finish_as(code, *x, row, col, sums, ld, height, width) :
    EACH_NARROW(FINISH_AS) finish_as(AS_REAL, *x, row, col, sums, ld, height, width);
}

void finish_across(const struct problem *x, idx row, idx col, const real *sums, idx ld, idx height, idx width)
{
    _Alignas(64) real turned[TURNED_LINES * TURNED_LENGTH];
    for (idx i = 0; i < height; i += TURNED_LENGTH) {
        for (idx j = 0; j < width; j += TURNED_LINES) {
            const idx rows = lesser(TURNED_LENGTH, height - i), columns = lesser(TURNED_LINES, width - j);
            transpose(turned, TURNED_LENGTH, sums + i * ld + j, ld, rows, columns);
            finish_block(x, row + i, col + j, turned, TURNED_LENGTH, rows, columns);
        }
    }
}
