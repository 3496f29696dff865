/* Finds the route of a call that came to a public entry, once for each place that it returns to. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "binding.h"

/* The definers that a call may have been meant for. */
struct candidates {
    const struct object *likeliest, *of_other_width;
};

struct question {
    const struct symbol *symbol;
    const void *return_address;
    int needs_global, has_global;
    void *global;

    const struct objects *all;
    const struct object *caller;
    struct candidates public_slots; /* of the slots that hold the public entry */
    const struct object *callers_public, *callers_private;
    int has_bound; /* a slot, so the next call that returns here may have come another way */

    struct route *route;
    char fault[1024];
};

static void propose(struct candidates *candidates, const struct symbol *symbol, const struct object *definer)
{
    if (!candidates->likeliest)
        candidates->likeliest = definer;
    else if (definer && is_wide(symbol, definer) != is_wide(symbol, candidates->likeliest))
        candidates->of_other_width = definer;
}

/* A slot that is bound lazily gets the public entry at its first call, which is this one. */
static void examine(struct slot slot, void *data)
{
    struct question *const q = data;
    const void *const entry = *slot.place;
    const struct route *const bound = slot.owner == q->caller ? route_with_entry(entry) : NULL;
    if (bound && bound->symbol == q->symbol)
        q->callers_private = object_at(q->all, bound->routine);
    if (entry != q->symbol->entry)
        return;
    const struct object *const definer = definer_for(q->all, slot.owner, q->symbol, slot.version, q->global);
    if (!definer)
        return;
    propose(&q->public_slots, q->symbol, definer);
    if (slot.owner == q->caller)
        q->callers_public = definer;
    /* A sealed page is left alone here, as another thread may be in the middle of relocating it. */
    const struct route *const route = route_to(q->symbol, definer);
    if (route && !is_within(slot.owner->sealed, slot.place))
        q->has_bound |= bind_slot(slot, route);
}

/* The address came from dlsym, or was copied from a slot before that got a private entry. */
static struct candidates candidates_for_a_pointer(const struct question *q)
{
    struct candidates found = {0};
    propose(&found, q->symbol, definer_for(q->all, q->caller, q->symbol, NULL, q->global));
    if (q->caller && found.likeliest > q->caller) /* it may have become global since the dlsym */
        propose(&found, q->symbol, definer_for(q->all, q->caller, q->symbol, NULL, NULL));
    const struct route *const routes = q->symbol->signature->routes;
    for (const struct route *route = routes; route < routes + MOST_ROUTES; route++)
        if (route->symbol == q->symbol && route->may_be_copied)
            propose(&found, q->symbol, object_at(q->all, route->routine));
    if (!found.likeliest)
        for (const struct object *each = NULL; (each = next_definer(q->all, q->symbol, each));)
            propose(&found, q->symbol, each);
    return found;
}

static struct candidates candidates_among_several(struct question *q, const struct census *census)
{
    q->caller = object_at(q->all, q->return_address);
    for (const struct object *object = q->all->first; object < q->all->end; object++)
        each_slot(object, census->interposer->mapped, examine, q);
    if (q->callers_public)
        return (struct candidates){q->callers_public, NULL};
    if (q->public_slots.likeliest)
        return q->public_slots;
    return q->callers_private ? (struct candidates){q->callers_private, NULL} : candidates_for_a_pointer(q);
}

static void remember(const struct question *q)
{
    struct symbol_state *const state = q->symbol->state;
    if (state->site_count > SITES * 3 / 4)
        forget_sites(state);
    unsigned at = first_site(q->return_address);
    while (state->sites[at])
        at = (at + 1) % SITES;
    const uint64_t site = (uintptr_t)q->return_address * MOST_ROUTES + (q->route - q->symbol->signature->routes);
    __atomic_store_n(&state->sites[at], site, __ATOMIC_RELEASE);
    state->site_count++;
}

static void answer(const struct objects *all, void *data)
{
    struct question *const q = data;
    const struct census *const census = take_census(all);
    const int has_several = q->symbol->state->definers > 1;
    if ((q->needs_global = has_several && !q->has_global))
        return;
    q->all = all;
    const struct candidates found = has_several ? candidates_among_several(q, census)
                                                : (struct candidates){next_definer(all, q->symbol, NULL), NULL};
    if (!found.likeliest)
        snprintf(q->fault, sizeof q->fault, "no library has it");
    else if (found.of_other_width)
        snprintf(q->fault, sizeof q->fault, "it may be meant for %s or for %s, whose integers differ in width",
                 found.likeliest->path, found.of_other_width->path);
    else if (!(q->route = route_to(q->symbol, found.likeliest)))
        snprintf(q->fault, sizeof q->fault, "more than the limit of %d libraries have it", MOST_ROUTES);
    else if (!q->has_bound)
        remember(q);
}

struct route *find_route(const struct symbol *symbol, const void *return_address)
{
    const int callers_errno = errno;
    struct question q = {.symbol = symbol, .return_address = return_address};
    inspect(answer, &q);
    if (q.needs_global) {
        q.global = global_routine(symbol->name);
        q.has_global = 1;
        inspect(answer, &q);
    }
    if (!q.route) {
        fprintf(stderr, "hostfit: %s was called, and %s. Run this program without hostfit's library in LD_PRELOAD.\n",
                symbol->name, q.fault);
        abort();
    }
    errno = callers_errno;
    return q.route;
}

struct lesson {
    struct route *route;
    int is_last;
    struct blas_threads threads;
};

static void look_at_threads(const struct objects *all, void *data)
{
    struct lesson *const lesson = data;
    lesson->threads = blas_threads_in(all, object_at(all, lesson->route->routine));
    if (lesson->is_last && !lesson->route->knows_threads) {
        lesson->route->threads = lesson->threads;
        __atomic_store_n(&lesson->route->knows_threads, 1, __ATOMIC_RELEASE);
    }
}

void learn_threads(struct route *route)
{
    const int callers_errno = errno;
    struct lesson lesson = {.route = route};
    inspect(look_at_threads, &lesson);
    /* As its first product would, this makes MKL load its threading layer and bind it to a runtime. */
    if (lesson.threads.is_mkl)
        lesson.threads.count(MKL_DOMAIN_BLAS);
    lesson.is_last = 1;
    inspect(look_at_threads, &lesson);
    errno = callers_errno;
}
