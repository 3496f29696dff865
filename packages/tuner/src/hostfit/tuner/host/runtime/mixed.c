/* The entry point for narrow types. It is compiled for f32 alone, and for any processor. */
#include <errno.h>

#include "arguments.h"

PUBLIC int hostfit_gemm_mixed(char trans_a, char trans_b, int m, int n, int k, float alpha,
                              const void *a, hostfit_type a_type, int lda, const void *b, hostfit_type b_type, int ldb,
                              float beta, void *c, hostfit_type c_type, int ldc, const float *scales, const float *bias)
{
    const struct operand left = {a, lda, !is_plain(trans_a), a_type}, right = {b, ldb, is_plain(trans_b), b_type};
    const struct epilogue epilogue = {c_type, scales, bias};
    const int needs_epilogue = is_narrow(c_type) || scales || bias || is_in_panels(a_type);
    const struct problem x = {m, n, k, left, right, c, ldc, alpha, beta, needs_epilogue ? &epilogue : NULL, 0};
    if (!is_letter(trans_a) || !is_letter(trans_b) || !is_known(a_type) || !is_floating(b_type) || !is_floating(c_type) ||
        fault_in(&x) || lacks_a_matrix(&x))
        return EINVAL;
    if (is_in_panels(a_type) && !(left.along_k && right.along_k && lda * bytes_in(a_type) >= panel_bytes(panel_type_of(a_type), k)))
        return EINVAL;
    run_anyhow(&x);
    return 0;
}
