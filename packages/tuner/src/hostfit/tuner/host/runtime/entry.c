/* The CBLAS and Fortran entry points. Unlike the kernels, this file is compiled for any processor. */
#include <errno.h>
#include <stdio.h>

#include "arguments.h"

#define IF_PRESENT __attribute__((weak, visibility("default")))

/* The error handlers of the program, or of its other BLAS. */
IF_PRESENT void xerbla_(const char *routine, const int *position, size_t routine_length);
IF_PRESENT void cblas_xerbla(int position, const char *routine, const char *form, ...);
IF_PRESENT extern int RowMajorStrg; /* tells Netlib's handler that positions are swapped */

static void refuse(const char *routine, int position, int fortran_position)
{
    if (xerbla_)
        xerbla_(FORTRAN_NAME, &fortran_position, sizeof FORTRAN_NAME - 1);
    else
        fprintf(stderr, "%s: argument %d is not valid\n", routine, position);
}

PUBLIC void FORTRAN_GEMM(const char *trans_a, const char *trans_b, const int *m, const int *n,
                         const int *k, const real *alpha, const real *a, const int *lda,
                         const real *b, const int *ldb, const real *beta, real *c, const int *ldc)
{
    const struct operand left = {a, *lda, !is_plain(*trans_a), AS_REAL}, right = {b, *ldb, is_plain(*trans_b), AS_REAL};
    const struct problem x = {*m, *n, *k, left, right, c, *ldc, *alpha, *beta, NULL, 0};
    const int fault = !is_letter(*trans_a) ? 1 : !is_letter(*trans_b) ? 2 : fault_in(&x);
    if (fault)
        refuse(FORTRAN_NAME, fault, fault);
    else
        run_anyhow(&x);
}

/* `position` counts the order too, and is that in the column-major call. */
static void refuse_cblas(int position, int by_rows)
{
    const int swapped = position == 4 ? 5 : position == 5 ? 4 : position == 9 ? 11 : position == 11 ? 9 : position;
    const int as_typed = by_rows ? swapped : position;
    if (cblas_xerbla && &RowMajorStrg) {
        RowMajorStrg = by_rows;
        cblas_xerbla(position, CBLAS_NAME, "");
        RowMajorStrg = 0;
    } else if (cblas_xerbla) {
        cblas_xerbla(as_typed, CBLAS_NAME, "");
    } else {
        refuse(CBLAS_NAME, as_typed, position - 1);
    }
}

INLINE int is_transpose(int value) { return value >= CblasNoTrans && value <= CblasConjTrans; }

/* Returns the position of the first bad argument, as `refuse_cblas` takes it, or 0. */
INLINE int read_cblas(struct problem *x, int order, int trans_a, int trans_b, int m, int n, int k, real alpha,
                      const real *a, int lda, const real *b, int ldb, real beta, real *c, int ldc)
{
    const int by_rows = order == CblasRowMajor;
    const struct operand left = {a, lda, (trans_a != CblasNoTrans) != by_rows, AS_REAL};
    const struct operand right = {b, ldb, (trans_b == CblasNoTrans) != by_rows, AS_REAL};
    /* A row-major product is the column-major one with its operands swapped. */
    *x = by_rows ? (struct problem){n, m, k, right, left, c, ldc, alpha, beta, NULL, 0}
                 : (struct problem){m, n, k, left, right, c, ldc, alpha, beta, NULL, 0};
    const int fault = !by_rows && order != CblasColMajor ? 1 : !is_transpose(trans_a) ? 2 : !is_transpose(trans_b) ? 3 : 0;
    return fault ? fault : fault_in(x) ? fault_in(x) + 1 : 0;
}

PUBLIC void CBLAS_GEMM(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE trans_a,
                       enum CBLAS_TRANSPOSE trans_b, int m, int n, int k, real alpha, const real *a,
                       int lda, const real *b, int ldb, real beta, real *c, int ldc)
{
    struct problem x;
    const int fault = read_cblas(&x, order, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    if (fault)
        refuse_cblas(fault, order == CblasRowMajor);
    else
        run_anyhow(&x);
}

PUBLIC int STRIDED_GEMM(int order, int trans_a, int trans_b,
                        int m, int n, int k, real alpha, const real *a, int lda, ptrdiff_t a_stride, const real *b,
                        int ldb, ptrdiff_t b_stride, real beta, real *c, int ldc, ptrdiff_t c_stride, int count)
{
    struct problem x;
    if (read_cblas(&x, order, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) || count < 0 ||
        (count && lacks_a_matrix(&x)) || (count > 1 && x.n && -x.m < c_stride && c_stride < x.m))
        return EINVAL;
    const idx bytes = sizeof(real), left = order == CblasRowMajor ? b_stride : a_stride;
    const idx right = order == CblasRowMajor ? a_stride : b_stride;
    const struct batch batch = {count, left * bytes, right * bytes, c_stride * bytes, NULL, NULL, NULL};
    if (m && n && k && alpha != 0 && has_kernels(&x) && run_batch(&x, &batch))
        return 0;
    for (idx at = 0; at < count; at++) {
        run_anyhow(&x);
        x.a.data = (const real *)x.a.data + left, x.b.data = (const real *)x.b.data + right, x.c = (real *)x.c + c_stride;
    }
    return 0;
}
