/* Every name that the interposer defines, with its form in signatures.h. */
#ifndef HOSTFIT_SPELLINGS_H
#define HOSTFIT_SPELLINGS_H

/* The wheels of numpy and scipy add a prefix, and builds with 64-bit integers a suffix. */
#define SPELLINGS(DO, routine, FORM, real)        \
    DO(routine##_, FORTRAN_##FORM, real)          \
    DO(routine##_64_, FORTRAN_##FORM, real)       \
    DO(cblas_##routine, CBLAS_##FORM, real)       \
    DO(cblas_##routine##64_, CBLAS_##FORM, real)  \
    DO(cblas_##routine##_64, CBLAS_##FORM, real)  \
    DO(scipy_##routine##_, FORTRAN_##FORM, real)  \
    DO(scipy_##routine##_64_, FORTRAN_##FORM, real) \
    DO(scipy_cblas_##routine, CBLAS_##FORM, real) \
    DO(scipy_cblas_##routine##64_, CBLAS_##FORM, real)

/* MKL's *bare* names, such as `sgemm`. A library that is no BLAS may use one for something else. */
#ifdef __x86_64__
#define BARE_SPELLINGS(DO, routine, ROUTINE, FORM, real) \
    DO(routine, routine##_, FORTRAN_##FORM, real)        \
    DO(ROUTINE, routine##_, FORTRAN_##FORM, real)        \
    DO(routine##_64, routine##_64_, FORTRAN_##FORM, real) \
    DO(ROUTINE##_64, routine##_64_, FORTRAN_##FORM, real)
#else
#define BARE_SPELLINGS(DO, routine, ROUTINE, FORM, real)
#endif

#define NAMES(DO, DO_BARE, routine, ROUTINE, FORM, real) \
    SPELLINGS(DO, routine, FORM, real) BARE_SPELLINGS(DO_BARE, routine, ROUTINE, FORM, real)

#define ROUTINES(DO, DO_BARE, x, X, real)                               \
    NAMES(DO, DO_BARE, x##gemm, X##GEMM, GEMM, real)                  \
    NAMES(DO, DO_BARE, x##gemv, X##GEMV, GEMV, real)                  \
    NAMES(DO, DO_BARE, x##gemm_batch, X##GEMM_BATCH, BATCH, real)     \
    NAMES(DO, DO_BARE, x##gemm_batch_strided, X##GEMM_BATCH_STRIDED, STRIDED, real)

#define EACH_SYMBOL(DO, DO_BARE) ROUTINES(DO, DO_BARE, s, S, float) ROUTINES(DO, DO_BARE, d, D, double)

#endif
