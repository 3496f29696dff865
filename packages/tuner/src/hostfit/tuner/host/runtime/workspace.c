/* The working memory that each calling thread owns. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "threads.h"

#define PAGE ((size_t)4096)
#define HUGE_PAGE ((size_t)2 << 20)

static pthread_key_t owner; /* frees a thread's memory when the thread ends */
static int has_owner;
static __thread void *memory;
static __thread size_t capacity;

static void release(void *block)
{
    free(block);
    memory = NULL;
    capacity = 0;
}

static void make_key(void) { has_owner = pthread_key_create(&owner, release) == 0; }

void *workspace(size_t wanted)
{
    if (memory && wanted <= capacity)
        return memory;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    /* Packed blocks of some size run a few percent faster from huge pages. */
    const size_t page = wanted >= HUGE_PAGE / 16 ? HUGE_PAGE : PAGE;
    const size_t bytes = (wanted / page + 1) * page;
    void *block;
    if (!has_owner || posix_memalign(&block, page, bytes))
        return NULL;
#ifdef MADV_HUGEPAGE
    if (page == HUGE_PAGE)
        madvise(block, bytes, MADV_HUGEPAGE);
#endif
    free(memory);
    pthread_setspecific(owner, block);
    capacity = bytes;
    return memory = block;
}
