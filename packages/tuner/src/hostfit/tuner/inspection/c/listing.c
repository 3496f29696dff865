/* Keeps the list of loaded objects up to date. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "objects.h"

#define ADD(place, amount) __atomic_add_fetch(&(place), amount, __ATOMIC_SEQ_CST)

enum { MOST_OBJECTS = 1 << 14, WAIT_MICROSECONDS = 100, MOST_WAITS = 1000 };

extern struct r_debug _r_debug __attribute__((weak)); /* the loader's list, as debuggers read it */

static struct objects loaded;
static pthread_mutex_t looking = PTHREAD_MUTEX_INITIALIZER;
static int closing, forking, holding_loader;

/* A child would inherit the loader's lock for good, so a fork and a holder wait for each other. They
 * give up after a while, as either may have a lock that the other needs. */
static void wait_for_none(int *count)
{
    for (int turn = 0; turn < MOST_WAITS && __atomic_load_n(count, __ATOMIC_SEQ_CST); turn++)
        usleep(WAIT_MICROSECONDS);
}

static void before_fork(void)
{
    ADD(forking, 1);
    wait_for_none(&holding_loader);
}

static void in_parent(void) { ADD(forking, -1); }

static void in_child(void)
{
    forking = holding_loader = 0;
    looking = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(before_fork, in_parent, in_child); }

/* Returns the node that the loader has in an object's place, by way of the object before it. */
static const struct link_map *node_at(const struct object *place)
{
    if (place > loaded.first)
        return place[-1].node ? place[-1].node->l_next : NULL;
    return &_r_debug ? _r_debug.r_map : NULL;
}

/* Only nodes that were in the list at the last look are read, so this needs no lock. */
static int is_up_to_date(void)
{
    if (loaded.first == loaded.end || closing)
        return 0;
    for (const struct object *object = loaded.first; object < loaded.end; object++) {
        const struct link_map *const node = node_at(object);
        if (!node || node != object->node || node->l_addr != object->base || node->l_ld != object->dynamic)
            return 0;
    }
    return !node_at(loaded.end);
}

static int add_object(struct dl_phdr_info *info, size_t size, void *data)
{
    struct object **const next = data;
    (void)size;
    if (*next == loaded.end) {
        **next = read_object(info);
        (*next)->node = node_at(*next);
        loaded.end++;
    }
    return ++*next == loaded.first + MOST_OBJECTS;
}

static void update_list(const struct dl_phdr_info *info)
{
    if (!loaded.first) {
        void *const room = mmap(NULL, MOST_OBJECTS * sizeof *loaded.first, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (room == MAP_FAILED)
            return;
        loaded.first = loaded.end = room;
    }
    if (loaded.unloads != info->dlpi_subs)
        loaded.end = loaded.first;
    loaded.loads = info->dlpi_adds;
    loaded.unloads = info->dlpi_subs;
    dl_iterate_phdr(add_object, &(struct object *){loaded.first});
}

struct visit {
    look_fn *look;
    void *data;
};

/* The loader holds its list still for as long as this runs. */
static int while_locked(struct dl_phdr_info *info, size_t size, void *data)
{
    const struct visit *const visit = data;
    (void)size;
    pthread_mutex_lock(&looking);
    if (loaded.loads != info->dlpi_adds || loaded.unloads != info->dlpi_subs)
        update_list(info);
    visit->look(&loaded, visit->data);
    pthread_mutex_unlock(&looking);
    return 1;
}

void inspect_afresh(look_fn *look, void *data)
{
    ADD(holding_loader, 1);
    if (__atomic_load_n(&forking, __ATOMIC_SEQ_CST)) {
        ADD(holding_loader, -1);
        wait_for_none(&forking);
        ADD(holding_loader, 1);
    }
    dl_iterate_phdr(while_locked, &(struct visit){look, data});
    ADD(holding_loader, -1);
}

void inspect(look_fn *look, void *data)
{
    pthread_mutex_lock(&looking);
    const int is_known = is_up_to_date();
    if (is_known)
        look(&loaded, data);
    pthread_mutex_unlock(&looking);
    if (!is_known)
        inspect_afresh(look, data);
}

void note_closing(int change)
{
    pthread_mutex_lock(&looking);
    closing += change;
    pthread_mutex_unlock(&looking);
}
