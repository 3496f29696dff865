/* Reads what the loader has loaded. An *object* is the program or one of its libraries. A *slot* is
 * a place in an object where the loader puts the address of a symbol.
 *
 * The objects' own tables are read, because dlopen and dlsym have effects: they keep a library
 * loaded, run constructors, clear dlerror, and wait for another thread's dlopen. */
#ifndef HOSTFIT_OBJECTS_H
#define HOSTFIT_OBJECTS_H

#include <link.h> /* with _GNU_SOURCE */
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
    const struct link_map *node; /* in the loader's list */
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

/* listing.c. Each calls `look` while no other thread is looking. That must not call the loader, malloc
 * or another library.
 *
 * The loader's lock on its list is taken only if the list has changed, or by `inspect_afresh`. It may
 * be held by a thread that waits for Python's lock, or in a forked child by one that is gone. */
typedef void look_fn(const struct objects *, void *data);
void inspect(look_fn *, void *data);
void inspect_afresh(look_fn *, void *data);

/* Says that a dlclose begins (1) or has ended (-1). In between, only the loader's lock makes it safe
 * to read an object's tables. */
void note_closing(int change);

struct object read_object(const struct dl_phdr_info *);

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
int has_version(const struct object *, const char *name, const char *version); /* or has none */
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
    int is_for_calls;    /* otherwise its owner may pass the address on */
    const char *version; /* that it asks for, or null */
};

/* Visits each slot of an object that holds an address within `values`. */
void each_slot(const struct object *, struct span values, void (*visit)(struct slot, void *data), void *data);

#endif
