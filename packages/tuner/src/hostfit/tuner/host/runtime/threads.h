#ifndef HOSTFIT_THREADS_H
#define HOSTFIT_THREADS_H

#include <stddef.h>

#include "blas_threads.h"

/* workspace.c. Returns this thread's working memory, aligned to a page, or NULL. It lasts until the
 * next call. */
void *workspace(size_t bytes);

/* A *share* is one thread's piece of a product. */
struct shares {
    int count;
    void (*run)(const void *work, int share);
    const void *work;
};

/* threads.c. Runs every share on the team. Returns 0 with none run, if the team declines. */
int run_shares(const struct team *, const struct shares *);

/* pool.c: threads of our own. */
int run_in_pool(const struct shares *, int may_decline);
int threads_in_pool(void);

#endif
