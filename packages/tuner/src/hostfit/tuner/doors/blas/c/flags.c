/* Leaves the floating-point flags as the program's BLAS would, since numpy turns them into errors.
 *
 * The kernels also multiply the zeros that pad a vector, which is invalid beside an infinity. And
 * whether a tiny term underflows depends on the order of the sums. So a flag stands only if the
 * result shows its cause. */
#include <float.h>

#include "call.h"

/* Each returns the flags that some numbers would explain. */
#define DEFINE_FLAGS_SHOWN(real, least, largest)                                                   \
    static int flags_shown_by_##real(const real *numbers, int64_t count)                           \
    {                                                                                              \
        int has_nan = 0, has_huge = 0, has_tiny = 0;                                               \
        for (int64_t at = 0; at < count; at++) {                                                   \
            const real size = (real)__builtin_fabs(numbers[at]);                                   \
            has_nan |= size != size, has_huge |= size > largest, has_tiny |= size < least;         \
        }                                                                                          \
        return has_nan * FLAG_INVALID | (has_nan | has_huge) * FLAG_OVERFLOW | has_tiny * FLAG_UNDERFLOW; \
    }

DEFINE_FLAGS_SHOWN(float, FLT_MIN, FLT_MAX)
DEFINE_FLAGS_SHOWN(double, DBL_MIN, DBL_MAX)

static int flags_shown(const struct product *x)
{
    int flags = 0;
    for (int64_t at = 0; at < x->batch; at++) {
        void *matrices[3];
        const void *const c = *product_at(x, at, matrices).c;
        for (int64_t j = 0; j < x->n; j++)
            flags |= x->types.c == F32 ? flags_shown_by_float((const float *)c + j * x->ldc, x->m)
                                       : flags_shown_by_double((const double *)c + j * x->ldc, x->m);
    }
    return flags;
}

int settle_flags(const struct product *x, uint64_t before)
{
    const uint64_t after = float_state(), raised = after & ~before & TELLING_FLAGS, standing = raised & flags_shown(x);
    /* A real fault is rare. Only the BLAS knows whether it would say so, as its other threads do not. */
    const int is_handed_back = standing & (FLAG_INVALID | FLAG_OVERFLOW) && x->beta == 0;
    set_float_state(is_handed_back ? before : (after & ~raised) | standing);
    return !is_handed_back;
}
