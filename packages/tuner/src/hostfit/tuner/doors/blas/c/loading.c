/* Follows the loading and unloading of libraries. With one BLAS, or none, it only counts them. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "binding.h"

struct load {
    const struct objects *all;
    const struct object *first_new;
    int is_wanted[SYMBOLS], has_work;
    void *globals[SYMBOLS];
};

static size_t count_before_load;

static void find_work(const struct objects *all, void *data)
{
    struct load *const load = data;
    const struct census *const census = take_census(all);
    load->has_work = census->most_definers > 1 && all->first + census->bound < all->end;
    for (int at = 0; load->has_work && at < SYMBOLS; at++)
        load->is_wanted[at] = symbols[at]->state->definers > 1;
    if (!load->has_work)
        count_before_load = all->end - all->first;
}

static void bind_as_the_loader_would(struct slot slot, void *data)
{
    const struct load *const load = data;
    for (int at = 0; at < SYMBOLS; at++) {
        if (!load->is_wanted[at] || *slot.place != symbols[at]->entry)
            continue;
        const struct object *const definer = definer_for(load->all, slot.owner, symbols[at], slot.version, load->globals[at]);
        struct route *const route = definer ? route_to(symbols[at], definer) : NULL;
        if (route && bind_slot(slot, route) && !slot.is_for_calls && slot.owner < load->first_new)
            route->may_be_copied = 1;
    }
}

static void bind_slots(const struct objects *all, void *data)
{
    struct load *const load = data;
    struct census *const census = take_census(all);
    load->all = all;
    load->first_new = all->first + count_before_load;
    for (const struct object *object = all->first + census->bound; object < all->end; object++)
        each_slot(object, census->interposer->mapped, bind_as_the_loader_would, load);
    census->bound = count_before_load = all->end - all->first;
}

/* The start-up code that the C library links into every object calls this hook of gprof's, if it is
 * defined. That is the one moment at which a load can be seen as the loader saw it: the new objects
 * are relocated, none of their code has run, and RTLD_GLOBAL has not yet taken effect. */
PUBLIC void __gmon_start__(void)
{
    const int callers_errno = errno;
    struct load load = {0};
    inspect_afresh(find_work, &load);
    if (load.has_work) {
        for (int at = 0; at < SYMBOLS; at++)
            load.globals[at] = load.is_wanted[at] ? global_routine(symbols[at]->name) : NULL;
        inspect_afresh(bind_slots, &load);
    }
    errno = callers_errno;
}

/* The loader keeps a library for as long as another is bound to it, even if that one does not name
 * it. Here they are bound to the interposer instead, which therefore does the keeping. */

#define NO_HANDLE_YET ((void *)1)

struct change {
    const struct objects *all;
    struct route *to_keep;
    char path[PATH_MAX];
    void *to_close;
};

static int is_exiting; /* from then on, a dlopen would run constructors again */

__attribute__((destructor)) static void note_exit(void) { is_exiting = 1; }

static int is_same(const struct object *object, const void *other) { return object == other; }

static void note_need(struct slot slot, void *data)
{
    const struct objects *const all = ((struct change *)data)->all;
    const struct symbol *const symbol = symbol_with_entry(*slot.place);
    struct route *const route = symbol && symbol->state->definers == 1
                                    ? route_to(symbol, next_definer(all, symbol, NULL))
                                    : route_with_entry(*slot.place);
    const struct object *const definer = route ? object_at(all, route->routine) : NULL;
    /* If the definer names the slot's owner, keeping it would keep both for good. */
    if (definer && !search_from(all, slot.owner, is_same, definer) && !search_from(all, definer, is_same, slot.owner))
        route->is_needed = 1;
}

static void find_change(const struct objects *all, void *data)
{
    struct change *const change = data;
    const struct census *const census = take_census(all);
    if (!census->most_definers || is_exiting)
        return;
    change->all = all;
    for (const struct object *object = all->first; object < all->end; object++)
        each_slot(object, census->interposer->mapped, note_need, change);
    for (int at = 0; at < SYMBOLS; at++) {
        struct route *const routes = symbols[at]->signature->routes;
        for (struct route *route = routes; route < routes + MOST_ROUTES; route++) {
            if (route->symbol != symbols[at])
                continue;
            void *const handle = __atomic_load_n(&route->handle, __ATOMIC_ACQUIRE);
            const int is_first = !change->to_keep && !change->to_close;
            if (is_first && route->is_needed && !handle) {
                change->to_keep = route;
                snprintf(change->path, sizeof change->path, "%s", route->library);
                route->handle = NO_HANDLE_YET;
            } else if (is_first && !route->is_needed && handle && handle != NO_HANDLE_YET) {
                change->to_close = handle;
                route->handle = NULL;
            }
            route->is_needed = 0;
        }
    }
}

static int close_handle(void *handle)
{
    int (*const real_dlclose)(void *) = dlsym(RTLD_NEXT, "dlclose");
    note_closing(1);
    const int status = real_dlclose(handle);
    note_closing(-1);
    return status;
}

static void keep_what_is_needed(void)
{
    for (struct change change;;) {
        change.to_keep = change.to_close = NULL;
        inspect(find_change, &change);
        if (change.to_close)
            close_handle(change.to_close);
        else if (!change.to_keep)
            return;
        void *const handle = change.to_keep ? dlopen(change.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (handle)
            __atomic_store_n(&change.to_keep->handle, handle, __ATOMIC_RELEASE);
    }
}

PUBLIC int dlclose(void *handle)
{
    keep_what_is_needed();
    const int status = close_handle(handle);
    if (!status)
        keep_what_is_needed();
    return status;
}
