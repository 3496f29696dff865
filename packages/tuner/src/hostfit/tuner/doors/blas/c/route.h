/* Which routine a call would have reached without the interposer.
 *
 * A *symbol* is one name that the interposer defines, and a *definer* is another object that defines
 * it too. A *route* leads to one definer's routine. The loader binds every caller to the symbol's
 * one public entry, which is enough while there is one definer. With several, each caller's slot is
 * pointed at a *private entry* of its own route, so the route is known however the call arrives. */
#ifndef HOSTFIT_ROUTE_H
#define HOSTFIT_ROUTE_H

#include <stdint.h>

#include "blas_threads.h"
#include "spellings.h"

#define PUBLIC __attribute__((visibility("default")))

enum { MOST_ROUTES = 64, PRIVATE_ENTRIES = 16, SITES = 1024 };

typedef void routine_fn(void);

struct route {
    routine_fn *routine; /* null while the route is free */
    int is_wide;         /* whether its integers have 64 bits */
    int is_foreign;      /* whether it only shares a bare name with the BLAS routine */
    const struct symbol *symbol;
    const char *library;
    uint64_t hash; /* of the symbol's name and the library's, so the same in every process */
    int knows_threads;
    struct blas_threads threads;
    int may_be_copied; /* someone took the public entry's address while it led only here */
    int is_needed;     /* by an object that does not keep the library loaded by itself */
    void *handle;      /* which keeps it loaded then */
};

/* What all spellings of one routine share. The first routes each have a private entry. */
struct signature {
    struct route *routes;
    routine_fn *pending_entry; /* for the route that a bare name has just been found to take */
    routine_fn *private_entries[PRIVATE_ENTRIES];
};

struct symbol_state {
    int definers, site_count;
    uint64_t sites[SITES]; /* a hash table: a return address times MOST_ROUTES, plus its route */
};

struct symbol {
    const char *name;
    const char *twin; /* the usual spelling of a bare name, or null */
    routine_fn *entry;
    const struct signature *signature;
    struct symbol_state *state;
};

/* interpose.c */
#define COUNT_SYMBOL(...) +1
enum { SYMBOLS = EACH_SYMBOL(COUNT_SYMBOL, COUNT_SYMBOL) };
extern const struct symbol *const symbols[SYMBOLS];

/* route.c */
struct route *find_route(const struct symbol *, const void *return_address);
void learn_threads(struct route *);

static inline unsigned first_site(const void *return_address) { return (uintptr_t)return_address / 4 % SITES; }

/* For a call of the public entry. */
static inline struct route *route_of(const struct symbol *symbol, const void *return_address)
{
    const uint64_t key = (uintptr_t)return_address * MOST_ROUTES;
    for (unsigned at = first_site(return_address);; at = (at + 1) % SITES) {
        const uint64_t site = __atomic_load_n(&symbol->state->sites[at], __ATOMIC_ACQUIRE);
        if (site - key < MOST_ROUTES)
            return &symbol->signature->routes[site - key];
        if (!site)
            return find_route(symbol, return_address);
    }
}

/* Returns the threads that its BLAS would use for a call from this thread, or 0 if that is unknown. */
static inline int threads_on(struct route *route)
{
    if (!__atomic_load_n(&route->knows_threads, __ATOMIC_ACQUIRE))
        learn_threads(route);
    return threads_of(&route->threads);
}

#endif
