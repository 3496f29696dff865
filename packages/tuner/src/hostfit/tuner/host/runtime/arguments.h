/* What the public entry points share. */
#include "hostfit_gemm.h"
#include "panels.h"

#define PUBLIC __attribute__((visibility("default")))

INLINE int is_plain(char letter) { return (letter | 32) == 'n'; }
INLINE int is_letter(char letter) { return is_plain(letter) || (letter | 32) == 't' || (letter | 32) == 'c'; }
INLINE int too_short(idx ld, idx length) { return ld < 1 || ld < length; }

#define LEVELS(name, code, bytes, levels, ...) type == code ? levels :
INLINE int levels_of(int type) { return (void)type, EACH_NARROW(LEVELS) EACH_PANEL_TYPE(LEVELS) 0; }
INLINE int is_known(int type) { return bytes_in(type) > 0; }
INLINE int is_floating(int type) { return is_known(type) && !levels_of(type); }

/* Returns the position that the first bad size has in a Fortran call, or 0. */
INLINE int fault_in(const struct problem *x)
{
    return x->m < 0                                         ? 3
           : x->n < 0                                       ? 4
           : x->k < 0                                       ? 5
           : too_short(x->a.ld, x->a.along_k ? x->k : x->m) ? 8
           : too_short(x->b.ld, x->b.along_k ? x->k : x->n) ? 10
           : too_short(x->ldc, x->m)                        ? 13
                                                            : 0;
}

INLINE int lacks_a_matrix(const struct problem *x)
{
    return x->m && x->n && (!x->c || (x->k && x->alpha != 0 && !(x->a.data && x->b.data)));
}
