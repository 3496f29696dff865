/* The forms in which a BLAS takes a product. The macros expect `route` in scope. */
#include "call.h"

enum { BY_ROWS = 101, BY_COLUMNS = 102, PLAIN = 111, CONJUGATED = 113 };

#define VALUE(number) (route->is_wide ? (number) : (int32_t)(number))
#define AT(pointer) (route->is_wide ? *(const int64_t *)(pointer) : *(const int32_t *)(pointer))

/* Returns the CBLAS constant for a Fortran letter, or 0. */
INLINE int of_letter(char letter)
{
    return (letter | 32) == 'n' ? PLAIN : (letter | 32) == 't' || (letter | 32) == 'c' ? CONJUGATED : 0;
}

INLINE int is_known(int order, int trans)
{
    return (order == BY_ROWS || order == BY_COLUMNS) && trans >= PLAIN && trans <= CONJUGATED;
}

/* A row-major product is the column-major one with its operands swapped. */
INLINE struct product gemm(struct types types, int order, int trans_a, int trans_b, int64_t m, int64_t n,
                        int64_t k, double alpha, const void *const *a, int64_t lda, const void *const *b,
                        int64_t ldb, double beta, void *const *c, int64_t ldc, int64_t batch)
{
    const int known = is_known(order, trans_a) && is_known(order, trans_b);
    if (order == BY_ROWS)
        return (struct product){types, trans_b != PLAIN, trans_a == PLAIN, known,
                             n, m, k, ldb, lda, ldc, batch, b, a, c, alpha, beta, 0, {0}};
    return (struct product){types, trans_a != PLAIN, trans_b == PLAIN, known,
                         m, n, k, lda, ldb, ldc, batch, a, b, c, alpha, beta, 0, {0}};
}

/* A matrix-vector product is one with a single column. */
INLINE struct product gemv(struct types types, int order, int trans, int64_t m, int64_t n, double alpha,
                        const void *const *a, int64_t lda, const void *const *x, int64_t x_step,
                        double beta, void *const *y, int64_t y_step)
{
    const int64_t rows = trans == PLAIN ? m : n, k = trans == PLAIN ? n : m;
    const int is_plain = is_known(order, trans) && x_step == 1 && y_step == 1;
    return (struct product){types, (trans != PLAIN) != (order == BY_ROWS), 1, is_plain,
                         rows, 1, k, lda, k, rows, 1, a, x, y, alpha, beta, 0, {0}};
}

INLINE struct product strided(struct product x, int order, int64_t a, int64_t b, int64_t c, int64_t batch)
{
    x.batch = batch, x.is_strided = 1;
    x.strides = order == BY_ROWS ? (struct strides){b, a, c} : (struct strides){a, b, c};
    x.is_plain &= a >= 0 && b >= 0 && c >= (__int128)x.ldc * x.n;
    return x;
}

/* A batch of one matrix. */
#define IN(matrix) ((const void *[]){matrix})
#define OUT(matrix) ((void *[]){matrix})

/* Each form of routine has its parameters, their names, and the call that they describe. */
#define FORTRAN_GEMM_PARAMETERS(real)                                                               \
    const char *ta, const char *tb, const void *m, const void *n, const void *k, const real *alpha, \
        const void *a, const void *lda, const void *b, const void *ldb, const real *beta, void *c,  \
        const void *ldc
#define FORTRAN_GEMM_ARGUMENTS ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc
#define FORTRAN_GEMM_CALL(types)                                                                    \
    gemm(types, BY_COLUMNS, of_letter(*ta), of_letter(*tb), AT(m), AT(n), AT(k), *alpha, IN(a),     \
         AT(lda), IN(b), AT(ldb), *beta, OUT(c), AT(ldc), 1)

#define FORTRAN_GEMV_PARAMETERS(real)                                                               \
    const char *trans, const void *m, const void *n, const real *alpha, const void *a,              \
        const void *lda, const void *x, const void *x_step, const real *beta, void *y,              \
        const void *y_step
#define FORTRAN_GEMV_ARGUMENTS trans, m, n, alpha, a, lda, x, x_step, beta, y, y_step
#define FORTRAN_GEMV_CALL(types)                                                                    \
    gemv(types, BY_COLUMNS, of_letter(*trans), AT(m), AT(n), *alpha, IN(a), AT(lda), IN(x),         \
         AT(x_step), *beta, OUT(y), AT(y_step))

#define CBLAS_GEMM_PARAMETERS(real)                                                                 \
    int order, int ta, int tb, int64_t m, int64_t n, int64_t k, real alpha, const void *a,          \
        int64_t lda, const void *b, int64_t ldb, real beta, void *c, int64_t ldc
#define CBLAS_GEMM_ARGUMENTS order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc
#define CBLAS_GEMM_CALL(types)                                                                      \
    gemm(types, order, ta, tb, VALUE(m), VALUE(n), VALUE(k), alpha, IN(a), VALUE(lda), IN(b),       \
         VALUE(ldb), beta, OUT(c), VALUE(ldc), 1)

#define CBLAS_GEMV_PARAMETERS(real)                                                                 \
    int order, int trans, int64_t m, int64_t n, real alpha, const void *a, int64_t lda,             \
        const void *x, int64_t x_step, real beta, void *y, int64_t y_step
#define CBLAS_GEMV_ARGUMENTS order, trans, m, n, alpha, a, lda, x, x_step, beta, y, y_step
#define CBLAS_GEMV_CALL(types)                                                                      \
    gemv(types, order, trans, VALUE(m), VALUE(n), alpha, IN(a), VALUE(lda), IN(x),                  \
         VALUE(x_step), beta, OUT(y), VALUE(y_step))

#define FORTRAN_STRIDED_PARAMETERS(real)                                                            \
    const char *ta, const char *tb, const void *m, const void *n, const void *k, const real *alpha, \
        const void *a, const void *lda, const void *a_stride, const void *b, const void *ldb,       \
        const void *b_stride, const real *beta, void *c, const void *ldc, const void *c_stride,     \
        const void *batch
#define FORTRAN_STRIDED_ARGUMENTS ta, tb, m, n, k, alpha, a, lda, a_stride, b, ldb, b_stride, beta, c, ldc, c_stride, batch
#define FORTRAN_STRIDED_CALL(types) \
    strided(FORTRAN_GEMM_CALL(types), BY_COLUMNS, AT(a_stride), AT(b_stride), AT(c_stride), AT(batch))

#define CBLAS_STRIDED_PARAMETERS(real)                                                              \
    int order, int ta, int tb, int64_t m, int64_t n, int64_t k, real alpha, const void *a,          \
        int64_t lda, int64_t a_stride, const void *b, int64_t ldb, int64_t b_stride, real beta,     \
        void *c, int64_t ldc, int64_t c_stride, int64_t batch
#define CBLAS_STRIDED_ARGUMENTS order, ta, tb, m, n, k, alpha, a, lda, a_stride, b, ldb, b_stride, beta, c, ldc, c_stride, batch
#define CBLAS_STRIDED_CALL(types) \
    strided(CBLAS_GEMM_CALL(types), order, VALUE(a_stride), VALUE(b_stride), VALUE(c_stride), VALUE(batch))

/* These two take *groups* of equal products, with a list for each argument. CALL is the first group,
 * and GROUP has the arguments for group `at` alone, whose matrices start at `first`. */
#define NTH(integers) ((const char *)(integers) + at * (route->is_wide ? 8 : 4))
#define GROUP_OF_EITHER                                                                             \
    ta + at, tb + at, NTH(m), NTH(n), NTH(k), alpha + at, a + first, NTH(lda), b + first, NTH(ldb), \
        beta + at, c + first, NTH(ldc)

#define FORTRAN_BATCH_PARAMETERS(real)                                                              \
    const char *ta, const char *tb, const void *m, const void *n, const void *k, const real *alpha, \
        const void *const *a, const void *lda, const void *const *b, const void *ldb,               \
        const real *beta, void *const *c, const void *ldc, const void *groups, const void *batch
#define FORTRAN_BATCH_ARGUMENTS ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups, batch
#define FORTRAN_BATCH_GROUPS AT(groups)
#define FORTRAN_BATCH_GROUP GROUP_OF_EITHER, &(int64_t){1}, NTH(batch)
#define FORTRAN_BATCH_CALL(types)                                                                   \
    gemm(types, BY_COLUMNS, of_letter(*ta), of_letter(*tb), AT(m), AT(n), AT(k), *alpha, a,         \
         AT(lda), b, AT(ldb), *beta, c, AT(ldc), AT(batch))

#define CBLAS_BATCH_PARAMETERS(real)                                                                \
    int order, const int *ta, const int *tb, const void *m, const void *n, const void *k,           \
        const real *alpha, const void *const *a, const void *lda, const void *const *b,             \
        const void *ldb, const real *beta, void *const *c, const void *ldc, int64_t groups,         \
        const void *batch
#define CBLAS_BATCH_ARGUMENTS order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups, batch
#define CBLAS_BATCH_GROUPS VALUE(groups)
#define CBLAS_BATCH_GROUP order, GROUP_OF_EITHER, 1, NTH(batch)
#define CBLAS_BATCH_CALL(types) \
    gemm(types, order, *ta, *tb, AT(m), AT(n), AT(k), *alpha, a, AT(lda), b, AT(ldb), *beta, c, AT(ldc), AT(batch))
