/* For a check, the kernels work on a duplicate of C, and the program gets its own BLAS's answer. */
#include <stdlib.h>
#include <string.h>

#include "call.h"

struct check {
    char *before, *ours; /* the matrices of C, with no padding */
    void *places[];      /* where each of `ours` starts */
};

struct check *start_check(const struct product *x, const struct team *team, int64_t *nanoseconds)
{
    const size_t bytes = traits[x->types.c].bytes, column = x->m * bytes, matrix = column * x->n;
    struct check *const check = malloc(sizeof *check + x->batch * (sizeof(void *) + 2 * matrix));
    if (!check)
        return NULL;
    check->before = (char *)(check->places + x->batch);
    check->ours = check->before + x->batch * matrix;
    for (int64_t at = 0; at < x->batch; at++) {
        void *matrices[3];
        const char *const c = *product_at(x, at, matrices).c;
        for (int64_t j = 0; j < x->n; j++)
            memcpy(check->before + at * matrix + j * column, c + j * x->ldc * bytes, column);
        check->places[at] = check->ours + at * matrix;
    }
    memcpy(check->ours, check->before, x->batch * matrix);
    struct product copy = *x;
    copy.c = check->places, copy.ldc = x->m, copy.strides.c = x->m * x->n;
    const uint64_t state = float_state();
    const struct stopwatch stopwatch = start_stopwatch();
    const int was_served = serve(&copy, team);
    *nanoseconds = read_stopwatch(stopwatch);
    set_float_state(state);
    if (was_served)
        return check;
    free(check);
    return NULL;
}

int check_agrees(struct check *check, const struct product *x)
{
    const uint64_t state = float_state();
    const int agrees = difference_from(x, check->ours, check->before).is_rounding;
    free(check);
    set_float_state(state);
    return agrees;
}
