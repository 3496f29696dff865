// A stand-in for cuBLAS and cuBLASLt: plain loops. Of the one algorithm's tiles, 1 is right, 2 is
// wrong, 3 faults the device, 4 is refused when it is checked and 5 only when it is run.
#pragma once

#include <unistd.h>

#include <cstdint>

#include "cuda_runtime.h"

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_INVALID_VALUE = 7, FAULT = 13, CUBLAS_STATUS_NOT_SUPPORTED = 15 };
enum cudaDataType { CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasComputeType_t { CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32 };
enum cublasLtMatmulAlgoCapAttributes_t { CUBLASLT_ALGO_CAP_TILE_IDS, CUBLASLT_ALGO_CAP_STAGES_IDS };
enum cublasLtMatmulAlgoConfigAttributes_t {
    CUBLASLT_ALGO_CONFIG_ID, CUBLASLT_ALGO_CONFIG_TILE_ID, CUBLASLT_ALGO_CONFIG_SPLITK_NUM,
    CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, CUBLASLT_ALGO_CONFIG_STAGES_ID
};
enum { CUBLASLT_MATMUL_DESC_TRANSA, CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_GEMM_DEFAULT, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES };
enum { CUBLASLT_REDUCTION_SCHEME_NONE, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE };
using cublasHandle_t = void *;
using cublasLtHandle_t = void *;
using cublasLtMatmulPreferenceOpaque_t = int;
struct cublasLtMatmulDescOpaque_t { int32_t transposes[2]; };
struct cublasLtMatrixLayoutOpaque_t { cudaDataType type; int rows, cols, ld; };
struct cublasLtMatmulAlgo_t { uint64_t data[8]; };
struct cublasLtMatmulHeuristicResult_t { cublasLtMatmulAlgo_t algo; size_t workspaceSize; cublasStatus_t state; };
using Product = cublasLtMatmulDescOpaque_t;
using Layout = cublasLtMatrixLayoutOpaque_t;
using Algo = cublasLtMatmulAlgo_t;

#define SUCCEEDS(name) inline cublasStatus_t name(...) { return CUBLAS_STATUS_SUCCESS; }
SUCCEEDS(cublasCreate) SUCCEEDS(cublasDestroy) SUCCEEDS(cublasLtCreate) SUCCEEDS(cublasLtDestroy) SUCCEEDS(cublasSetStream)
SUCCEEDS(cublasLtMatmulDescInit) SUCCEEDS(cublasLtMatmulPreferenceInit) SUCCEEDS(cublasLtMatmulPreferenceSetAttribute)
constexpr cublasStatus_t OK = CUBLAS_STATUS_SUCCESS;

inline size_t cublasLtGetVersion() { return 130102; }
inline const char *cublasGetStatusString(cublasStatus_t status) { return status == FAULT ? "the device faulted" : "refused"; }
inline cublasStatus_t cublasLtMatrixLayoutInit(Layout *to, cudaDataType type, int rows, int cols, int ld) { return *to = {type, rows, cols, ld}, OK; }
inline cublasStatus_t cublasLtMatmulDescSetAttribute(Product *to, int what, const int32_t *value, size_t) { return to->transposes[what] = *value, OK; }
inline cublasStatus_t cublasLtMatmulAlgoConfigSetAttribute(Algo *to, int what, const uint32_t *value, size_t) { return to->data[what] = *value, OK; }
inline cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const Algo *of, int what, int32_t *value, size_t, size_t *) { return *value = of->data[what], OK; }

inline cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const Algo *, int what, uint32_t *ids, size_t room, size_t *bytes)
{
    for (size_t at = 0; at < room / 4; at++)
        ids[at] = at + 1;
    return *bytes = what == CUBLASLT_ALGO_CAP_TILE_IDS ? 20 : 0, OK;
}

inline cublasStatus_t cublasLtMatmulAlgoCheck(void *, Product *, Layout *, Layout *, Layout *, Layout *, const Algo *algo, void *)
{
    return algo->data[1] == 4 || algo->data[2] > 2 ? CUBLAS_STATUS_NOT_SUPPORTED : OK;
}

inline cublasStatus_t cublasLtMatmulAlgoGetHeuristic(void *, Product *, Layout *a, Layout *, Layout *, Layout *, int *, int,
                                                     cublasLtMatmulHeuristicResult_t *results, int *count)
{
    if (a->rows == 77) // the size at which listing fails
        return FAULT;
    return *results = {{{21, 1, 1, 0, 0, 0, 0, ~0ull}}, 0, OK}, *count = 1, OK;
}

template <class T>
void loops(int ta, int tb, int m, int n, int k, float alpha, const void *a, int lda, const void *b, int ldb, float beta, void *c, int ldc)
{
    for (int at = 0; at < m * n; at++) {
        const int i = at % m, j = at / m;
        float sum = 0;
        for (int p = 0; p < k; p++)
            sum += float(((const T *)a)[ta ? p + i * lda : i + p * lda]) * float(((const T *)b)[tb ? j + p * ldb : p + j * ldb]);
        T &to = ((T *)c)[i + j * ldc];
        to = T(alpha * sum + (beta ? beta * float(to) : 0));
    }
}

inline auto loops_for(cudaDataType type) { return type == CUDA_R_32F ? loops<float> : type == CUDA_R_16F ? loops<__half> : loops<__nv_bfloat16>; }

// It is slow, so that every other candidate beats it.
inline cublasStatus_t cublasGemmEx(void *, int ta, int tb, int m, int n, int k, const float *alpha, const void *a, cudaDataType type, int lda,
                                   const void *b, int, int ldb, const float *beta, void *c, int, int ldc, int, int)
{
    return usleep(20000), loops_for(type)(ta, tb, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc), OK;
}

inline cublasStatus_t cublasLtMatmul(void *, Product *product, const float *alpha, const void *a, Layout *of_a, const void *b, Layout *of_b,
                                     const float *beta, void *, Layout *, void *c, Layout *of_c, const Algo *algo, void *, size_t, void *)
{
    const auto [ta, tb] = product->transposes;
    const int k = ta ? of_a->rows : of_a->cols, tile = algo->data[1];
    if (algo->data[7] != ~0ull || k != (tb ? of_b->cols : of_b->rows) || tile > 2)
        return tile == 3 ? FAULT : CUBLAS_STATUS_NOT_SUPPORTED;
    return loops_for(of_a->type)(ta, tb, of_c->rows, of_c->cols, k - (tile == 2), *alpha, a, of_a->ld, b, of_b->ld, *beta, c, of_c->ld), OK;
}
