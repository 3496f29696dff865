/* Carries out any plan within a bound on its memory, and shares C among threads where it says so. */
#include "driver.h"

/* C is cut into the plan's grid of parts, and each thread takes some of them. */
struct work {
    const struct job *job;
    int threads;
    char *memory;
    struct room room;
};

static struct range piece(idx strips, idx part, idx parts)
{
    return (struct range){strips * part / parts, strips * (part + 1) / parts};
}

static void run_share(const void *data, int share)
{
    const struct work *const work = data;
    const struct job *const job = work->job;
    const int down = job->plan->threads_m, across = job->plan->threads_n;
    for (int part = share; part < down * across; part += work->threads)
        run_part(job, piece(job->rows.strips, part % down, down), piece(job->cols.strips, part / down, across),
                 (real *)(work->memory + bytes_of(work->room) * share), work->room);
}

/* Halves a block size, of which 0 means `whole`. Returns 0 if it is 1 already. */
static int halve(int *block, idx whole)
{
    const idx size = block_at(0, *block, whole).end;
    *block = divide_up(size, 2);
    return size > 1;
}

/* Makes the largest piece of working memory smaller. Returns 0 if it cannot. */
static int shrink(struct plan *plan, const struct job *job, struct room room, idx down, idx across)
{
    const idx mb = block_at(0, plan->mb, down).end, nc = block_at(0, plan->nc, across).end;
    if (room.c >= room.a && room.c >= room.b && room.c >= room.edge) {
        const int is_tall = mb * plan->rows * job->rows.unit > nc * plan->cols;
        return (is_tall && halve(&plan->mb, down)) || halve(&plan->nc, across) || halve(&plan->mb, down);
    }
    if (room.edge < room.a + room.b && (room.a > room.b ? halve(&plan->mc, mb) : halve(&plan->nc, across)))
        return 1;
    const idx depth = block_at(0, plan->kc, job->problem->k).end;
    if (depth < 4 * LANES)
        return 0;
    plan->kc = round_up(depth / 2, 2 * LANES);
    return 1;
}

static struct problem in_pairs(struct problem x)
{
    x.k /= 2, x.a.ld /= 2, x.b.ld /= 2, x.a.storage = x.b.storage = AS_REAL;
    return x;
}

int run_plan(const struct plan *plan, const struct problem *x)
{
    struct problem paired;
    if (HAS_NARROW_TYPES && plan->pairs)
        paired = in_pairs(*x), x = &paired;
    struct job job = job_of(plan, x);
    const int parts = plan->threads_m * plan->threads_n;
    const idx down = parts > 1 ? divide_up(job.rows.strips, plan->threads_m) : job.rows.strips;
    const idx across = parts > 1 ? divide_up(job.cols.strips, plan->threads_n) : job.cols.strips;
    struct room room = room_needed(&job, down, across);
    struct plan smaller;
    if (bytes_of(room) > MOST_WORKING_BYTES) {
        smaller = *plan;
        job.plan = &smaller;
        while (bytes_of(room) > MOST_WORKING_BYTES && shrink(&smaller, &job, room, down, across))
            room = room_needed(&job, down, across);
    }
    struct team team;
    const int threads = parts > 1 && !x->is_serial ? lesser(parts, (team = current_team()).threads) : 1;
    /* The caller's memory serves all the threads, so that none can fail after another has written. */
    const struct work work = {&job, threads, bytes_of(room) ? workspace(bytes_of(room) * threads) : NULL, room};
    if (bytes_of(room) && !work.memory)
        return 0;
    if (threads > 1)
        return run_shares(&team, &(struct shares){threads, run_share, &work});
    if (parts > 1)
        run_share(&work, 0);
    else
        run_part(&job, (struct range){0, down}, (struct range){0, across}, (real *)work.memory, room);
    return 1;
}
