/* Hands a product to the tuned kernels. It is compiled once for each type, and for any processor. */
#include "gemm.h"
#include "product.h"

int TYPED(serve)(const struct product *whole)
{
    const struct operand a = {*whole->a, whole->lda, whole->a_along_k, AS_REAL};
    const struct operand b = {*whole->b, whole->ldb, whole->b_along_k, AS_REAL};
    const struct problem x = {whole->m, whole->n, whole->k, a, b, *whole->c, whole->ldc, whole->alpha, whole->beta, NULL, 0};
    if (!has_kernels(&x))
        return 0;
    if (whole->batch == 1)
        return run_tuned(&x);
    const struct strides by = whole->strides;
    const idx bytes = sizeof(real);
    const struct batch listed = {whole->batch, 0, 0, 0, whole->a, whole->b, whole->c};
    const struct batch strided = {whole->batch, by.a * bytes, by.b * bytes, by.c * bytes, NULL, NULL, NULL};
    return run_batch(&x, whole->is_strided ? &strided : &listed);
}
