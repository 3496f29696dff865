/* Reads the tables of one object, and follows what it needs. */
#define _GNU_SOURCE
#include "objects.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum { MOST_SEARCHED = 1024, HIDDEN_VERSION = 0x8000 };

/* The records of versions are chained by offsets. */
#define FOLLOWING(record, offset) ((record)->offset ? (const void *)((const char *)(record) + (record)->offset) : NULL)

static void widen(struct span *span, struct span by)
{
    span->start = span->end && span->start < by.start ? span->start : by.start;
    span->end = span->end > by.end ? span->end : by.end;
}

static uintptr_t value_of(const struct object *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has added the base to these addresses, except where they are read-only. */
static const void *table_of(const struct object *object, ElfW(Sxword) tag)
{
    const uintptr_t address = value_of(object, tag);
    return (const void *)(address && !is_within(object->mapped, (void *)address) ? address + object->base : address);
}

struct object read_object(const struct dl_phdr_info *info)
{
    struct object x = {.path = info->dlpi_name ? info->dlpi_name : "", .base = info->dlpi_addr};
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        const struct span span = {x.base + part->p_vaddr, x.base + part->p_vaddr + part->p_memsz};
        if (part->p_type == PT_LOAD)
            widen(&x.mapped, span);
        if (part->p_type == PT_LOAD && part->p_flags & PF_W)
            widen(&x.writable, span);
        if (part->p_type == PT_GNU_RELRO) {
            const uintptr_t page = getauxval(AT_PAGESZ);
            x.sealed = (struct span){span.start & -page, span.end & -page};
        }
        if (part->p_type == PT_DYNAMIC)
            x.dynamic = (const void *)span.start;
    }
    x.symbols = table_of(&x, DT_SYMTAB);
    x.versions = table_of(&x, DT_VERSYM);
    x.strings = table_of(&x, DT_STRTAB);
    x.gnu_hash = table_of(&x, DT_GNU_HASH);
    x.old_hash = table_of(&x, DT_HASH);
    x.soname = x.strings ? x.strings + value_of(&x, DT_SONAME) : "";
    const ElfW(Rela) *const all = table_of(&x, DT_RELA);
    const size_t nameless = value_of(&x, DT_RELACOUNT); /* they come first, and are most of them */
    if (all)
        x.addresses = (struct relocations){all + nameless, value_of(&x, DT_RELASZ) / sizeof *all - nameless};
    if (value_of(&x, DT_PLTREL) == DT_RELA)
        x.calls = (struct relocations){table_of(&x, DT_JMPREL), value_of(&x, DT_PLTRELSZ) / sizeof *all};
    return x;
}

const struct object *object_at(const struct objects *all, const void *address)
{
    for (const struct object *object = all->first; object < all->end; object++)
        if (is_within(object->mapped, address))
            return object;
    return NULL;
}

static const char *last_part(const char *path)
{
    const char *const slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *file_name(const struct object *object) { return last_part(object->path); }

static void **place_of(const struct object *object, const ElfW(Rela) *relocation)
{
    return (void **)(object->base + relocation->r_offset);
}

/* The last slot to be filled holds an offset into the object until then. */
int is_relocated(const struct object *x)
{
    const uintptr_t last = x->calls.count ? (uintptr_t)*place_of(x, x->calls.first + x->calls.count - 1) : 0;
    return !x->base || !last || !is_within(x->mapped, (void *)(x->base + last));
}

static int is_hidden(const struct object *x, uint32_t index) { return x->versions && x->versions[index] & HIDDEN_VERSION; }

/* Returns the name of the version that a symbol has or asks for, or null. */
static const char *version_of(const struct object *x, uint32_t index)
{
    const unsigned number = x->versions ? x->versions[index] & ~HIDDEN_VERSION : 0;
    if (number <= VER_NDX_GLOBAL)
        return NULL;
    for (const ElfW(Verdef) *own = table_of(x, DT_VERDEF); own; own = FOLLOWING(own, vd_next))
        if (own->vd_ndx == number)
            return x->strings + ((const ElfW(Verdaux) *)FOLLOWING(own, vd_aux))->vda_name;
    for (const ElfW(Verneed) *file = table_of(x, DT_VERNEED); file; file = FOLLOWING(file, vn_next))
        for (const ElfW(Vernaux) *each = FOLLOWING(file, vn_aux); each; each = FOLLOWING(each, vna_next))
            if (each->vna_other == number)
                return x->strings + each->vna_name;
    return NULL;
}

/* A name may be defined in several versions. The default one is preferred. */
static uint32_t better_match(const struct object *x, uint32_t found, uint32_t index, const char *name)
{
    const ElfW(Sym) *const symbol = &x->symbols[index];
    const int is_match = symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
                         !strcmp(x->strings + symbol->st_name, name);
    return is_match && (!found || is_hidden(x, found)) ? index : found;
}

/* A GNU hash table has four counts, a Bloom filter, the buckets, and a hash for each defined symbol. */
static uint32_t find_by_gnu_hash(const struct object *x, const char *name)
{
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = 33 * hash + (unsigned char)*letter;
    const uint32_t bucket_count = x->gnu_hash[0], first_hashed = x->gnu_hash[1], filter_words = x->gnu_hash[2];
    const uint32_t *const buckets = (const void *)((const ElfW(Addr) *)(x->gnu_hash + 4) + filter_words);
    uint32_t found = 0;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        const uint32_t theirs = buckets[bucket_count + index - first_hashed];
        if ((theirs | 1) == (hash | 1))
            found = better_match(x, found, index, name);
        if (theirs & 1)
            break;
    }
    return found;
}

/* The older table has two counts, the buckets, and each symbol's successor in its bucket. */
static uint32_t find_by_old_hash(const struct object *x, const char *name)
{
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    const uint32_t bucket_count = x->old_hash[0], *const buckets = x->old_hash + 2;
    uint32_t found = 0;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index = buckets[bucket_count + index])
        found = better_match(x, found, index, name);
    return found;
}

static uint32_t defined_index(const struct object *x, const char *name)
{
    return x->gnu_hash ? find_by_gnu_hash(x, name) : x->old_hash ? find_by_old_hash(x, name) : 0;
}

int defines(const struct object *object, const char *name) { return defined_index(object, name) != 0; }

int has_version(const struct object *object, const char *name, const char *version)
{
    const char *const own = version_of(object, defined_index(object, name));
    return !version || !own || !strcmp(own, version);
}

void *definition(const struct object *object, const char *name)
{
    const uint32_t index = defined_index(object, name);
    if (!index)
        return NULL;
    void *const address = (void *)(object->base + object->symbols[index].st_value);
    if (ELF64_ST_TYPE(object->symbols[index].st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

static uint32_t imported_index(const struct object *x, const char *name)
{
    const uint32_t end = x->gnu_hash ? x->gnu_hash[1] : x->old_hash ? x->old_hash[1] : 0;
    for (uint32_t index = 1; index < end; index++)
        if (x->symbols[index].st_shndx == SHN_UNDEF && !strcmp(x->strings + x->symbols[index].st_name, name))
            return index;
    return 0;
}

int imports(const struct object *object, const char *name) { return imported_index(object, name) != 0; }

static uint32_t symbol_index(const ElfW(Rela) *relocation)
{
    return relocation->r_info >> (sizeof relocation->r_info == 8 ? 32 : 8);
}

void *slot_value(const struct object *object, const char *name)
{
    const uint32_t index = imported_index(object, name);
    const struct relocations tables[] = {object->calls, object->addresses};
    for (int table = 0; index && table < 2; table++)
        for (size_t at = 0; at < tables[table].count; at++)
            if (symbol_index(tables[table].first + at) == index)
                return *place_of(object, tables[table].first + at);
    return NULL;
}

void each_slot(const struct object *object, struct span values, void (*visit)(struct slot, void *), void *data)
{
    const struct relocations tables[] = {object->calls, object->addresses};
    for (int table = 0; table < 2; table++)
        for (size_t at = 0; at < tables[table].count; at++) {
            const ElfW(Rela) *const relocation = tables[table].first + at;
            void **const place = place_of(object, relocation);
            const int is_plain = is_within(object->writable, place) && (uintptr_t)place % sizeof *place == 0;
            if (is_plain && is_within(values, __atomic_load_n(place, __ATOMIC_RELAXED)))
                visit((struct slot){object, place, table == 0, version_of(object, symbol_index(relocation))}, data);
        }
}

static int answers_to(const struct object *object, const char *name)
{
    if (strchr(name, '/') && *name != '$')
        return !strcmp(object->path, name);
    return !strcmp(object->soname, name) || !strcmp(file_name(object), last_part(name));
}

/* conda's libblas.so.3, libcblas.so.3 and liblapack.so.3 are links to one file, which is loaded once. */
static int has_link_beside(const struct object *object, const char *name)
{
    char link[PATH_MAX];
    struct stat ours, theirs;
    snprintf(link, sizeof link, "%.*s%s", (int)(file_name(object) - object->path), object->path, last_part(name));
    return !stat(link, &theirs) && !stat(object->path, &ours) && ours.st_ino == theirs.st_ino &&
           ours.st_dev == theirs.st_dev;
}

static const struct object *object_named(const struct objects *all, const char *name)
{
    for (const struct object *object = all->first; object < all->end; object++)
        if (answers_to(object, name))
            return object;
    for (const struct object *object = all->first; object < all->end; object++)
        if (has_link_beside(object, name))
            return object;
    return NULL;
}

const struct object *search_from(const struct objects *all, const struct object *start, object_test *is_wanted,
                                 const void *data)
{
    static const struct object *queue[MOST_SEARCHED];
    queue[0] = start;
    for (int at = 0, count = 1; at < count; at++) {
        if (is_wanted(queue[at], data))
            return queue[at];
        for (const ElfW(Dyn) *entry = queue[at]->dynamic; entry && entry->d_tag; entry++) {
            if (entry->d_tag != DT_NEEDED)
                continue;
            const struct object *const needed = object_named(all, queue[at]->strings + entry->d_un.d_val);
            int earlier = 0;
            while (earlier < count && queue[earlier] != needed)
                earlier++;
            if (needed && earlier == count && count < MOST_SEARCHED)
                queue[count++] = needed;
        }
    }
    return NULL;
}

static int has_name(const struct object *object, const void *name) { return defines(object, name); }

const struct object *definer_from(const struct objects *all, const struct object *start, const char *name)
{
    return search_from(all, start, has_name, name);
}

const struct object *root_of(const struct objects *all, const struct object *object)
{
    for (const struct object *earlier = all->first; earlier < object; earlier++)
        for (const ElfW(Dyn) *entry = earlier->dynamic; entry && entry->d_tag; entry++) {
            const char *const name = entry->d_tag == DT_NEEDED ? earlier->strings + entry->d_un.d_val : NULL;
            if (name && answers_to(object, name) && object_named(all, name) == object)
                return root_of(all, earlier);
        }
    return object;
}
