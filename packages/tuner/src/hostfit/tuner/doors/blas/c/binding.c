#define _GNU_SOURCE
#include "binding.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

PUBLIC const int hostfit_interposer = 1;

static struct census census;

/* With a second interposer, as when a program is traced under a profile, that one knows. */
PUBLIC void *hostfit_global_routine(const char *name) { return global_routine(name); }

void *global_routine(const char *name)
{
    void *routine = dlsym(RTLD_NEXT, name);
    void *(*const ask_next)(const char *) = dlsym(RTLD_NEXT, "hostfit_global_routine");
    Dl_info owner, next;
    if (routine && ask_next && dladdr(routine, &owner) && dladdr(ask_next, &next) && owner.dli_fbase == next.dli_fbase)
        routine = ask_next(name);
    dlerror();
    return routine;
}

/* An object ahead of the interposer only comes here to pass a call on, so it must not get it back. */
static int is_definer(const struct object *object, const void *symbol)
{
    return object > census.interposer && defines(object, ((const struct symbol *)symbol)->name) &&
           !defines(object, "hostfit_interposer");
}

const struct object *next_definer(const struct objects *all, const struct symbol *symbol, const struct object *previous)
{
    for (const struct object *object = previous ? previous + 1 : all->first; object < all->end; object++)
        if (is_definer(object, symbol))
            return object;
    return NULL;
}

struct request {
    const struct symbol *symbol;
    const char *version;
};

static int meets(const struct object *object, const void *data)
{
    const struct request *const request = data;
    return is_definer(object, request->symbol) && has_version(object, request->symbol->name, request->version);
}

const struct object *definer_for(const struct objects *all, const struct object *object, const struct symbol *symbol,
                                 const char *version, const void *global)
{
    const struct request request = {symbol, version};
    const struct object *const owner = global ? object_at(all, global) : NULL;
    if (owner && meets(owner, &request))
        return owner;
    return object ? search_from(all, root_of(all, object), meets, &request) : NULL;
}

static uint64_t hashed(uint64_t hash, const char *text)
{
    while (*text)
        hash = (hash + *text++) * 0x100000001b3;
    return hash;
}

static uint64_t hash_of(const struct symbol *symbol, const struct object *definer)
{
    return hashed(hashed(0, symbol->name), definer->path);
}

/* A system BLAS with 64-bit integers has the usual symbols, and says so only in its name. */
int is_wide(const struct symbol *symbol, const struct object *definer)
{
    static const char *const marks[] = {"blas64", "blis64", "ilp64"};
    for (size_t at = 0; at < sizeof marks / sizeof *marks; at++)
        if (strstr(file_name(definer), marks[at]) || strstr(definer->soname, marks[at]))
            return 1;
    return strstr(symbol->name, "64") != NULL;
}

/* Outside MKL, a bare name is the BLAS routine only as an alias: ACML's `dgemm` takes values. */
static int is_foreign(const struct symbol *symbol, const struct object *definer)
{
    if (!symbol->twin)
        return 0;
    return !defines(definer, symbol->twin) ||
           !(defines(definer, "mkl_get_max_threads") || definition(definer, symbol->twin) == definition(definer, symbol->name));
}

struct route *route_to(const struct symbol *symbol, const struct object *definer)
{
    routine_fn *const routine = definition(definer, symbol->name);
    struct route *const routes = symbol->signature->routes, *vacant = NULL;
    for (int at = MOST_ROUTES; at--;) {
        if (routes[at].routine == routine && routes[at].symbol == symbol)
            return &routes[at];
        if (!routes[at].routine)
            vacant = &routes[at];
    }
    if (vacant)
        *vacant = (struct route){.routine = routine, .is_wide = is_wide(symbol, definer), .symbol = symbol,
                                 .is_foreign = is_foreign(symbol, definer), .library = definer->path, .hash = hash_of(symbol, definer)};
    return vacant;
}

static void free_unloaded_routes(const struct objects *all, const struct symbol *symbol)
{
    struct route *const routes = symbol->signature->routes;
    for (struct route *route = routes; route < routes + MOST_ROUTES; route++) {
        if (route->symbol != symbol)
            continue;
        const struct object *const definer = object_at(all, route->routine);
        if (!definer || definer->path != route->library || hash_of(symbol, definer) != route->hash ||
            definition(definer, symbol->name) != route->routine)
            *route = (struct route){0};
    }
}

void forget_sites(struct symbol_state *state)
{
    for (int at = 0; state->site_count && at < SITES; at++)
        __atomic_store_n(&state->sites[at], 0, __ATOMIC_RELAXED);
    state->site_count = 0;
}

struct census *take_census(const struct objects *all)
{
    static unsigned long long unloads;
    static size_t counted;
    const size_t count = all->end - all->first;
    if (unloads == all->unloads && counted == count)
        return &census;
    const int has_unloaded = unloads != all->unloads;
    const struct object *const last_counted = has_unloaded || !counted ? NULL : all->first + counted - 1;
    census.interposer = object_at(all, &census);
    census.most_definers = 0;
    for (int at = 0; at < SYMBOLS; at++) {
        struct symbol_state *const state = symbols[at]->state;
        int added = 0;
        for (const struct object *each = last_counted; (each = next_definer(all, symbols[at], each));)
            added++;
        if (!added && !state->definers)
            continue;
        if (has_unloaded)
            free_unloaded_routes(all, symbols[at]);
        if (added || has_unloaded) {
            state->definers = added + (last_counted ? state->definers : 0);
            forget_sites(state);
            census.bound = 0;
        }
        if (state->definers > census.most_definers)
            census.most_definers = state->definers;
    }
    unloads = all->unloads;
    counted = count;
    return &census;
}

const struct symbol *symbol_with_entry(const void *address)
{
    for (int at = 0; at < SYMBOLS; at++)
        if (symbols[at]->entry == address)
            return symbols[at];
    return NULL;
}

struct route *route_with_entry(const void *address)
{
    for (int at = 0; at < SYMBOLS; at++)
        for (int index = 0; index < PRIVATE_ENTRIES; index++)
            if (symbols[at]->signature->private_entries[index] == address)
                return &symbols[at]->signature->routes[index];
    return NULL;
}

int bind_slot(struct slot slot, const struct route *route)
{
    const struct signature *const signature = route->symbol->signature;
    const size_t index = route - signature->routes, page_size = getauxval(AT_PAGESZ);
    void *const page = (void *)((uintptr_t)slot.place & -page_size);
    const int is_sealed = is_within(slot.owner->sealed, slot.place);
    if (index >= PRIVATE_ENTRIES || route->is_foreign || (is_sealed && mprotect(page, page_size, PROT_READ | PROT_WRITE)))
        return 0;
    __atomic_store_n(slot.place, (void *)signature->private_entries[index], __ATOMIC_RELEASE);
    if (is_sealed)
        mprotect(page, page_size, PROT_READ);
    return 1;
}
