// A stand-in for cuBLAS and cuBLASLt: plain loops. Of the suggested algorithm's tiles, 1 is right, 2
// is wrong, 3 faults the device, 4 is refused when it is checked and 5 only when it is run.
// Like the real ones, both add in the type of C unless they are told not to.
#pragma once

#include <unistd.h>

#include <cstdint>

#include "cublas_api.h"
#include "cuda_runtime.h"

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_INVALID_VALUE = 7, FAULT = 13, CUBLAS_STATUS_NOT_SUPPORTED = 15 };
enum cudaDataType { CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasComputeType_t { CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32 };
enum cublasLtMatmulAlgoCapAttributes_t {
    CUBLASLT_ALGO_CAP_TILE_IDS, CUBLASLT_ALGO_CAP_STAGES_IDS, CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT, CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX
};
enum cublasLtMatmulAlgoConfigAttributes_t {
    CUBLASLT_ALGO_CONFIG_ID, CUBLASLT_ALGO_CONFIG_TILE_ID, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME,
    CUBLASLT_ALGO_CONFIG_STAGES_ID, CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION,
    CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID
};
enum { CUBLASLT_MATMUL_DESC_TRANSA, CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_GEMM_DEFAULT, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION };
enum { CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK };
enum { CUBLASLT_CLUSTER_SHAPE_END = 2, CUBLASLT_MATMUL_INNER_SHAPE_END = 2 };
enum {
    CUBLASLT_REDUCTION_SCHEME_NONE, CUBLASLT_REDUCTION_SCHEME_INPLACE, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
    CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE = 4, CUBLASLT_REDUCTION_SCHEME_MASK = 7
};
struct Blas { cudaStream_t stream; bool has_long_sums, has_workspace; };
using cublasHandle_t = Blas *;
using cublasLtHandle_t = void *;
using cublasLtMatmulPreferenceOpaque_t = int;
struct cublasLtMatmulDescOpaque_t { int32_t transposes[2]; };
struct cublasLtMatrixLayoutOpaque_t { cudaDataType type; int rows, cols, ld; };
struct cublasLtMatmulAlgo_t { uint32_t data[14]; uint64_t seal; };
struct cublasLtMatmulHeuristicResult_t { cublasLtMatmulAlgo_t algo; size_t workspaceSize; cublasStatus_t state; };
using Product = cublasLtMatmulDescOpaque_t;
using Layout = cublasLtMatrixLayoutOpaque_t;
using Algo = cublasLtMatmulAlgo_t;

#define SUCCEEDS(name) inline cublasStatus_t name(...) { return CUBLAS_STATUS_SUCCESS; }
SUCCEEDS(cublasDestroy) SUCCEEDS(cublasLtCreate) SUCCEEDS(cublasLtDestroy)
SUCCEEDS(cublasLtMatmulDescInit) SUCCEEDS(cublasLtMatmulPreferenceInit) SUCCEEDS(cublasLtMatmulPreferenceSetAttribute)
constexpr cublasStatus_t OK = CUBLAS_STATUS_SUCCESS;

inline cublasStatus_t cublasCreate(Blas **blas) { return *blas = new Blas(), OK; }
inline cublasStatus_t cublasSetMathMode(Blas *blas, int mode) { return blas->has_long_sums = mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, OK; }
inline cublasStatus_t cublasSetStream(Blas *blas, cudaStream_t stream) { return blas->stream = stream, blas->has_workspace = false, OK; }
inline cublasStatus_t cublasSetWorkspace(Blas *blas, void *, size_t) { return blas->has_workspace = true, OK; }
inline size_t cublasLtGetVersion() { return 130102; }
inline const char *cublasGetStatusString(cublasStatus_t status) { return status == FAULT ? "the device faulted" : "refused"; }
inline cublasStatus_t cublasLtMatrixLayoutInit(Layout *to, cudaDataType type, int rows, int cols, int ld) { return *to = {type, rows, cols, ld}, OK; }
inline cublasStatus_t cublasLtMatmulDescSetAttribute(Product *to, int what, const int32_t *value, size_t) { return to->transposes[what] = *value, OK; }

inline cublasStatus_t copy_setting(void *to, const void *from, int what, size_t bytes)
{
    return bytes == (what >= CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID ? 2 : 4) ? memcpy(to, from, bytes), OK : CUBLAS_STATUS_INVALID_VALUE;
}

inline cublasStatus_t cublasLtMatmulAlgoConfigSetAttribute(Algo *to, int what, const void *value, size_t bytes) { return copy_setting(&to->data[what], value, what, bytes); }
inline cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const Algo *of, int what, void *value, size_t bytes, size_t *) { return copy_setting(value, &of->data[what], what, bytes); }

// The heuristic suggests the kind 21, and never the kind 22.
inline cublasStatus_t cublasLtMatmulAlgoGetIds(void *, int, int, int, int, int, int, int, int *ids, int *count) { return ids[0] = 21, ids[1] = 22, *count = 2, OK; }
inline cublasStatus_t cublasLtMatmulAlgoInit(void *, int, int, int, int, int, int, uint32_t id, Algo *to) { return *to = {{id}, ~0ull}, OK; }

inline cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const Algo *algo, int what, uint32_t *ids, size_t room, size_t *bytes)
{
    for (size_t at = 0; at < room / 4; at++)
        ids[at] = at + 1;
    return *bytes = what == CUBLASLT_ALGO_CAP_STAGES_IDS ? 0 : what == CUBLASLT_ALGO_CAP_TILE_IDS && algo->data[0] == 21 ? 20 : 4, OK;
}

inline cublasStatus_t cublasLtMatmulAlgoCheck(void *, Product *, Layout *, Layout *, Layout *, Layout *, const Algo *algo, void *)
{
    return algo->data[1] % 4 == 0 || algo->data[2] > 2 ? CUBLAS_STATUS_NOT_SUPPORTED : OK;
}

inline cublasStatus_t cublasLtMatmulAlgoGetHeuristic(void *, Product *, Layout *a, Layout *, Layout *, Layout *, int *, int,
                                                     cublasLtMatmulHeuristicResult_t *results, int *count)
{
    if (a->rows == 77) // the size at which listing fails
        return FAULT;
    return results[0] = results[1] = {{{21, 1, 1}, ~0ull}, 0, OK}, *count = 2, OK;
}

template <class T>
void loops(int ta, int tb, int m, int n, int k, float alpha, const void *a, int lda, const void *b, int ldb, float beta, void *c, int ldc, bool has_short_sums)
{
    for (int at = 0; at < m * n; at++) {
        const int i = at % m, j = at / m;
        float sum = 0;
        for (int p = 0; p < k; p++, sum = has_short_sums ? float(T(sum)) : sum)
            sum += float(((const T *)a)[ta ? p + i * lda : i + p * lda]) * float(((const T *)b)[tb ? j + p * ldb : p + j * ldb]);
        T &to = ((T *)c)[i + j * ldc];
        to = T(alpha * sum + (beta ? beta * float(to) : 0));
    }
}

inline auto loops_for(cudaDataType type) { return type == CUDA_R_32F ? loops<float> : type == CUDA_R_16F ? loops<__half> : loops<__nv_bfloat16>; }

// It is slow, so that every other candidate beats it.
inline cublasStatus_t cublasGemmEx(Blas *blas, int ta, int tb, int m, int n, int k, const float *alpha, const void *a, cudaDataType type, int lda,
                                   const void *b, int, int ldb, const float *beta, void *c, int, int ldc, int, int)
{
    submit(blas->stream, [=, alpha = *alpha, beta = *beta] {
        usleep(20000), loops_for(type)(ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, !blas->has_long_sums);
    });
    return blas->has_workspace ? OK : FAULT;
}

inline cublasStatus_t cublasLtMatmul(void *, Product *product, const float *alpha, const void *a, Layout *of_a, const void *b, Layout *of_b,
                                     const float *beta, void *, Layout *, void *c, Layout *of_c, const Algo *algo, void *, size_t, cudaStream_t stream)
{
    const int ta = product->transposes[0], tb = product->transposes[1];
    const int k = ta ? of_a->rows : of_a->cols, tile = algo->data[1];
    if (algo->seal != ~0ull || k != (tb ? of_b->cols : of_b->rows) || tile > 2)
        return tile == 3 ? FAULT : CUBLAS_STATUS_NOT_SUPPORTED;
    const bool has_short_sums = algo->data[CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME] & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    submit(stream, [=, alpha = *alpha, beta = *beta, lda = of_a->ld, ldb = of_b->ld, to = *of_c] {
        loops_for(to.type)(ta, tb, to.rows, to.cols, k - (tile == 2), alpha, a, lda, b, ldb, beta, c, to.ld, has_short_sums);
    });
    return OK;
}
