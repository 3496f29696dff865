/* The loader's own rules, applied to the interposer's symbols. route.h defines the words. */
#ifndef HOSTFIT_BINDING_H
#define HOSTFIT_BINDING_H

#include "objects.h"
#include "route.h"

/* Returns the first global routine of a name after the interposer, or null. It asks the loader, so
 * it cannot be called within `inspect`. All the others can only be called there. */
void *global_routine(const char *name);

struct census {
    const struct object *interposer;
    int most_definers; /* of any one symbol */
    size_t bound;      /* the slots of so many objects have been given private entries */
};

/* Counts the definers, and forgets what has been unloaded. Call it before the rest. */
struct census *take_census(const struct objects *);
void forget_sites(struct symbol_state *);

/* Returns a symbol's first definer after `previous`, or its very first if that is null. */
const struct object *next_definer(const struct objects *, const struct symbol *, const struct object *previous);

/* Returns the definer that the loader would bind an object to now, or null if none is in its scope. */
const struct object *definer_for(const struct objects *, const struct object *, const struct symbol *,
                                 const char *version, const void *global);

int is_wide(const struct symbol *, const struct object *definer);
struct route *route_to(const struct symbol *, const struct object *definer); /* null if there is no room */

/* Each says what an address in the interposer is the entry of, or returns null. */
const struct symbol *symbol_with_entry(const void *address);
struct route *route_with_entry(const void *address);

/* Points a slot at a route's private entry. Returns 0 if it cannot. */
int bind_slot(struct slot, const struct route *);

#endif
