/* The one header between whoever makes a product and whoever serves it with tuned kernels. */
#ifndef HOSTFIT_PRODUCT_H
#define HOSTFIT_PRODUCT_H

#include <stdint.h>

#include "blas_threads.h"

/* `enum number`, `traits`, and for each type in C such as `float`, `TYPES_OF_float`. */
struct traits { int bytes; double rounding, least; int code; /* its hostfit_type */ };
struct types { uint8_t a, b, c, sums; }; /* each is an `enum number` */
@NUMBERS@

struct strides { int64_t a, b, c; }; /* in numbers, from one matrix of a batch to the next */

/* `batch` column-major products C = alpha * A * B + beta * C. */
struct product {
    struct types types;
    int a_along_k, b_along_k; /* whether a row of A, or a column of B, is contiguous */
    int is_plain;             /* whether the caller's letters are valid, and its vectors contiguous */
    int64_t m, n, k, lda, ldb, ldc, batch;
    const void *const *a, *const *b;
    void *const *c;
    double alpha, beta;
    int is_strided; /* if so, `a`, `b` and `c` list only the first matrices */
    struct strides strides;
    const float *bias; /* a number to add to each row of C, or null; only with beta 0, and never for `serve` */
};

static inline int code_of(struct types x) { return x.a << 12 | x.b << 8 | x.c << 4 | x.sums; }

/* The server defines this. It returns 0 with nothing written, if it cannot multiply. */
int serve(const struct product *, const struct team *);

#endif
