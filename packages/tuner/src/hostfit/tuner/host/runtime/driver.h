/* Carries out a plan on one thread: blocks it for the caches, packs, and calls tile functions.
 * All is inline, so that for a small tuned size the compiler works out the blocks in advance. */
#ifndef HOSTFIT_DRIVER_H
#define HOSTFIT_DRIVER_H

#include <string.h>

#include "blocks.h"

/* A problem in the orientation that its plan computes. */
struct job {
    const struct plan *plan;
    const struct problem *problem;
    struct operand a, b;
    struct axis rows, cols;
    idx edge; /* the rows that lie past `rows` */
};

INLINE struct job job_of(const struct plan *plan, const struct problem *x)
{
    const int swap = plan->transposed;
    const idx length = swap ? x->n : x->m, edge = plan->edge ? length & (LANES - 1) : 0;
    return (struct job){
        plan,
        x,
        swap ? x->b : x->a,
        swap ? x->a : x->b,
        cut(length - edge, unit_of(plan), plan->rows),
        cut(swap ? x->m : x->n, 1, plan->cols),
        edge,
    };
}

/* panels.c. It does for the form PANEL what `run_block` does for the others. */
#define run_panels TYPED(run_panels)
void run_panels(const struct job *, struct range rows, struct range cols, char *room);

/* Says where the tiles that start at one strip of rows should prefetch A. `rows` is the whole sweep. */
INLINE void aim_prefetch(const struct job *job, struct strip *s, idx strip, struct range rows)
{
    const struct plan *plan = job->plan;
    const idx swept = start_of(&job->rows, rows.end) - start_of(&job->rows, rows.first);
    const idx along_k = 8 * plan->distance * (job->a.along_k ? 16 / bytes_in(job->a.storage) : job->a.ld);
    s->a_ahead = plan->fetch_a == DOWN ? plan->distance * s->a_next : plan->fetch_a == ALONG_K ? along_k : 0;
    s->turn = plan->fetch_a == DOWN && !job->a.along_k ? rows.end - plan->distance - strip : s->tiles;
    s->a_beyond = s->a_ahead - swept + s->depth * job->a.ld;
}

/* Says which part of the block of A at `row` and `p` the tiles of one column should prefetch. */
INLINE void aim_at_source(const struct job *job, struct strip *s, idx row, idx p, idx column)
{
    const struct operand a = job->a;
    const idx bytes = bytes_in(a.storage), height = job->rows.units * LANES, lines = divide_up(height * bytes, 64);
    if (column >= (a.along_k ? height : lines * SOURCE_STEPS) || p >= job->problem->k) {
        s->source = (const char *)s, s->source_step = s->source_next = 0; /* nothing is left to fetch */
    } else if (a.along_k) { /* one row of each strip */
        s->source = in_place(a, row + column, p).data;
        s->source_step = SOURCE_STEPS * bytes, s->source_next = height * a.ld * bytes;
    } else { /* one cache line's rows of each strip, over a part of the depth */
        s->source = in_place(a, row + column % lines * 64 / bytes, p + column / lines * s->depth / SOURCE_STEPS).data;
        s->source_step = a.ld * bytes, s->source_next = height * bytes;
    }
}

/* Calls the tile functions for some strips of rows in one strip of columns. `s` holds the rest. */
INLINE void run_column(const struct job *job, tile_fn *const tiles[2][2], int narrow_column,
                       struct strip *s, struct block a, struct range strips, struct range sweep,
                       real *c, real *copy)
{
    const struct axis *rows = &job->rows;
    const idx origin = start_of(rows, strips.first);
    const int may_overlap = job->plan->form == OUTER && rows->length > LANES;
    const idx overlap = may_overlap ? -rows->length & (LANES - 1) : 0;
    const idx whole = overlap ? rows->strips - 1 : rows->strips;
    /* At most three runs of equal tiles: the narrow, the full, and one whose last vector overlaps. */
    for (idx strip = strips.first, end; strip < strips.end; strip = end) {
        const int narrow = strip < rows->narrow;
        const idx height = (rows->units - narrow) * rows->unit;
        const idx row = start_of(rows, strip) - origin, index = strip - strips.first;
        end = lesser(strips.end, narrow ? rows->narrow : strip < whole ? whole : strip + 1);
        s->tiles = end - strip;
        s->a = moved(a.data, a.storage, row * a.per_line + index * a.per_strip);
        s->a_ld = a.ld;
        s->a_next = height * a.per_line + a.per_strip;
        s->last = height - rows->unit - (strip < whole ? 0 : overlap);
        s->c = c + row;
        if (job->plan->fetch_a || copy)
            aim_prefetch(job, s, strip, sweep);
        if (copy)
            s->copy = copy + index * s->copy_next;
        tiles[narrow][narrow_column](s);
        if (job->plan->fetch_a == NEXT_BLOCK)
            s->source += s->tiles * s->source_next;
    }
}

/* Returns the rows of the edge as lines along k. They are packed unless they lie so already. */
INLINE struct block edge_of(const struct job *job, idx p, idx depth, real *room)
{
    const struct operand a = job->a;
    const struct axis lines = {job->rows.length + job->edge, 1, 1, job->rows.length + job->edge, 0};
    if (a.along_k && !is_narrow(a.storage))
        return in_place(a, job->rows.length, p);
    return pack_lines(room, a, &lines, (struct range){job->rows.length, lines.length}, p, depth);
}

INLINE void run_edge(const struct job *job, int narrow_column, struct strip *s, struct block edge, real *c)
{
    s->tiles = job->edge;
    s->a = edge.data, s->a_ld = s->a_next = edge.ld, s->c = c;
    job->plan->edges[narrow_column](s);
}

/* Adds the products over one block of k into a block of C. B is ready, and A is packed here. */
INLINE void run_depth(const struct job *job, struct strip *s, idx p, idx depth, struct range rows,
                      struct range cols, struct block b, real *c, idx ldc, real *a_room, real *edge_room)
{
    const struct plan *plan = job->plan;
    pack_fn *const pack = plan->form == OUTER ? pack_panels : plan->form == DOT ? pack_lines : pack_pairs;
    const idx first_row = start_of(&job->rows, rows.first);
    const idx first_col = start_of(&job->cols, cols.first);
    s->depth = depth;
    s->ldc = ldc;
    s->b_ld = b.ld;
    s->b_ahead = b.per_line == 1 ? 2 * CACHE_LINE : plan->cols * b.per_line + b.per_strip;
    for (idx i = rows.first; i < rows.end;) {
        const struct range strips = block_at(i, plan->mc, rows.end);
        const idx row = start_of(&job->rows, i);
        struct block a = plan->pack_a == PACKED ? pack(a_room, job->a, &job->rows, strips, p, depth)
                                                : in_place(job->a, row, p);
        const int has_edge = job->edge && strips.end == job->rows.strips, is_lowest = strips.end == rows.end;
        const struct block edge = has_edge ? edge_of(job, p, depth, edge_room) : a;
        for (idx j = cols.first; j < cols.end; j++) {
            const idx col = start_of(&job->cols, j) - first_col;
            const int copies = plan->pack_a == FIRST_USE && j == cols.first;
            s->b = (const real *)b.data + col * b.per_line + (j - cols.first) * b.per_strip;
            if (copies) {
                s->copy_ld = plan->rows * LANES;
                s->copy_next = panel_size(&job->rows, depth);
            }
            if (plan->fetch_a == NEXT_BLOCK) /* the last columns do it, so that it is not pushed out again */
                aim_at_source(job, s, is_lowest ? first_row : start_of(&job->rows, strips.end), is_lowest ? p + depth : p,
                              cols.end - 1 - j);
            run_column(job, copies ? plan->copying : plan->tiles, j < job->cols.narrow, s, a, strips,
                       rows, c + (row - first_row) + col * ldc, copies ? a_room : NULL);
            if (has_edge)
                run_edge(job, j < job->cols.narrow, s, edge, c + (job->rows.length - first_row) + col * ldc);
            if (copies)
                a = (struct block){a_room, s->copy_ld, 0, s->copy_next, AS_REAL};
        }
        i = strips.end;
    }
}

/* The numbers of working memory for packed A, packed B, the stand-in for C, and the edge. */
struct room {
    idx a, b, c, edge;
};

INLINE size_t bytes_of(struct room room) { return (room.a + room.b + room.c + room.edge) * sizeof(real); }

/* Whether tiles write whole vectors past the last row, which only a stand-in can take. */
INLINE int overruns_rows(const struct job *job)
{
    const struct axis *rows = &job->rows;
    return job->plan->form == PAIRED ? rows->length & (rows->unit - 1) : rows->length < rows->unit;
}

/* `down` and `across` are the most strips that one thread has. */
INLINE struct room room_needed(const struct job *job, idx down, idx across)
{
    const struct plan *plan = job->plan;
    const idx depth = plan->kc ? lesser(plan->kc + LANES, job->problem->k) : job->problem->k;
    const idx mb = block_at(0, plan->mb, down).end, nc = block_at(0, plan->nc, across).end;
    if (HAS_PANEL_TYPES && plan->form == PANEL) {
        const struct panel_type type = panel_type_of(job->a.storage);
        const idx column_bytes = divide_up(job->problem->k, type.block) * rounded_block_bytes(type);
        return (struct room){0, round_up(nc * plan->cols * column_bytes / sizeof(real), CACHE_LINE), 0, 0};
    }
    const int has_stand_in = plan->pack_c || plan->transposed || overruns_rows(job) || has_epilogue(job->problem);
    return (struct room){
        plan->pack_a ? room_for(&job->rows, block_at(0, plan->mc, mb).end, depth) : 0,
        plan->pack_b ? room_for(&job->cols, nc, depth) : 0,
        has_stand_in ? line_size(mb * plan->rows * job->rows.unit + job->edge) * nc * plan->cols : 0,
        job->a.along_k && !is_narrow(job->a.storage) ? 0 : job->edge * line_size(depth),
    };
}

/* Computes one block of C over all of k. */
INLINE void run_block(const struct job *job, struct range rows, struct range cols, real *memory,
                      struct room room)
{
    const struct plan *plan = job->plan;
    const struct problem *x = job->problem;
#if HAS_PANEL_TYPES
    if (plan->form == PANEL)
        return run_panels(job, rows, cols, (char *)memory);
#endif
    const idx row = start_of(&job->rows, rows.first);
    const idx height = start_of(&job->rows, rows.end) - row + (rows.end == job->rows.strips ? job->edge : 0);
    const idx col = start_of(&job->cols, cols.first), width = start_of(&job->cols, cols.end) - col;
    move_fn *const move = plan->transposed ? transpose : copy_lines;
    pack_fn *const pack = plan->form != OUTER || job->b.along_k ? pack_lines : pack_panels;
    const int is_plain = !has_epilogue(x); /* otherwise C is read and written only at the end */
    real *const home = is_plain ? (real *)x->c + (plan->transposed ? col + row * x->ldc : row + col * x->ldc) : NULL;
    real *const c = room.c ? memory + room.a + room.b : home;
    const idx ldc = room.c ? line_size(height) : x->ldc;
    if (room.c && is_plain && x->beta != 0) {
        if (overruns_rows(job))
            memset(c, 0, room.c * sizeof(real));
        move(c, ldc, home, x->ldc, plan->transposed ? height : width, plan->transposed ? width : height);
    }
    struct strip s;
    s.alpha = is_plain ? x->alpha : 1;
    for (idx p = 0, depth; p < x->k; p += depth) {
        /* A remainder shorter than a vector joins the block before it. */
        depth = plan->kc && x->k - p >= plan->kc + LANES ? plan->kc : x->k - p;
        s.beta = p ? 1 : is_plain ? x->beta : 0;
        const struct block b = plan->pack_b ? pack(memory + room.a, job->b, &job->cols, cols, p, depth)
                                            : in_place(job->b, col, p);
        run_depth(job, &s, p, depth, rows, cols, b, c, ldc, memory, room.edge ? memory + room.a + room.b + room.c : NULL);
    }
    if (!is_plain && plan->transposed)
        finish_across(x, col, row, c, ldc, width, height);
    else if (!is_plain)
        finish_block(x, row, col, c, ldc, height, width);
    else if (room.c)
        move(home, x->ldc, c, ldc, width, height);
}

/* Computes one thread's rectangle of strips. */
INLINE void run_part(const struct job *job, struct range rows, struct range cols, real *memory,
                     struct room room)
{
    const idx mb = job->plan->mb, nc = job->plan->nc;
    for (idx j = cols.first; j < cols.end; j = block_at(j, nc, cols.end).end)
        for (idx i = rows.first; i < rows.end; i = block_at(i, mb, rows.end).end)
            run_block(job, block_at(i, mb, rows.end), block_at(j, nc, cols.end), memory, room);
}

INLINE int run_alone(const struct job *job)
{
    const struct room room = room_needed(job, job->rows.strips, job->cols.strips);
    if (bytes_of(room) > MOST_WORKING_BYTES)
        return run_plan(job->plan, job->problem);
    real *const memory = bytes_of(room) ? workspace(bytes_of(room)) : NULL;
    if (bytes_of(room) && !memory)
        return 0;
    run_part(job, (struct range){0, job->rows.strips}, (struct range){0, job->cols.strips}, memory, room);
    return 1;
}

#endif
