/* Reads what the loader has loaded. An *object* is the program or one of its libraries. A *slot* is
 * a place in an object where the loader puts the address of a symbol.
 *
 * The objects' own tables are read, because dlopen and dlsym have effects: they keep a library
 * loaded, run constructors, clear dlerror, and wait for another thread's dlopen. */
#ifndef HOSTFIT_OBJECTS_H
#define HOSTFIT_OBJECTS_H

#include <link.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    uintptr_t start, end;
};

struct relocations {
    const ElfW(Rela) *first;
    size_t count;
};

struct object {
    const char *path, *soname; /* either may be empty */
    uintptr_t base;
    struct span mapped, writable, sealed; /* the last is made read-only after relocation */
    const ElfW(Dyn) *dynamic;
    const ElfW(Sym) *symbols;
    const ElfW(Half) *versions;
    const char *strings;
    const uint32_t *gnu_hash, *old_hash;
    struct relocations addresses, calls;
};

/* In the order of loading. The two counts only grow, so they tell whether anything has changed. */
struct objects {
    struct object *first, *end;
    unsigned long long loads, unloads;
};

/* Calls `look` while nothing can be loaded or unloaded, and no other thread is looking. It must not
 * call the loader, malloc or another library. */
void inspect(void (*look)(const struct objects *, void *data), void *data);

static inline int is_within(struct span span, const void *address)
{
    return span.start <= (uintptr_t)address && (uintptr_t)address < span.end;
}

const struct object *object_at(const struct objects *, const void *address);
const char *file_name(const struct object *);

/* An object that another thread is still loading is listed too, and its code cannot run yet. */
int is_relocated(const struct object *);

int defines(const struct object *, const char *name);
void *definition(const struct object *, const char *name); /* or null */
int imports(const struct object *, const char *name);
void *slot_value(const struct object *, const char *name); /* of an import, or null */

/* Returns the first that `is_wanted` among an object and all that it needs, in the loader's order. */
typedef int object_test(const struct object *, const void *data);
const struct object *search_from(const struct objects *, const struct object *, object_test *is_wanted,
                                 const void *data);
const struct object *definer_from(const struct objects *, const struct object *, const char *name);

/* Returns the object whose dlopen brought this one in. Symbols that are not global are found from it. */
const struct object *root_of(const struct objects *, const struct object *);

struct slot {
    const struct object *owner;
    void **place;
    int is_for_calls; /* otherwise its owner may pass the address on */
};

/* Visits each slot of an object that holds an address within `values`. */
void each_slot(const struct object *, struct span values, void (*visit)(struct slot, void *data), void *data);

#endif
