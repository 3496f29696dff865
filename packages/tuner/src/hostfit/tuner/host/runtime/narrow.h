/* Single numbers of any storage, in code that any processor can run. Rounding is to the nearest even. */
#ifndef HOSTFIT_NARROW_H
#define HOSTFIT_NARROW_H

#include <stdint.h>

#include "gemm.h"

union single {
    uint32_t bits;
    float value;
};

enum { F32_INFINITY = 0x7f800000 };

INLINE float float_with(uint32_t bits) { return (union single){.bits = bits}.value; }
INLINE uint32_t bits_of(float value) { return (union single){.value = value}.bits; }

#include "conversions.h"

INLINE real number_at(const void *data, int storage, idx at)
{
#define READ(name, code, ...) storage == code ? from_##name(((const name##_t *)data)[at]) :
    return !is_narrow(storage) ? ((const real *)data)[at] : EACH_NARROW(READ) 0;
}

/* Not for a type that needs a scale. */
INLINE void set_number(void *data, int storage, idx at, real value)
{
#define WRITE(name, code, ...) storage == code ? (void)(((name##_t *)data)[at] = to_##name(value)) :
    EACH_NARROW(WRITE) (void)(((real *)data)[at] = value), (void)storage;
}

/* Turns one sum into its entry of C. */
INLINE void finish_number(const struct problem *x, const struct epilogue *epilogue, idx i, idx j, real sum)
{
    real value = x->alpha * (epilogue->scales ? epilogue->scales[i] * sum : sum);
    if (epilogue->bias)
        value += epilogue->bias[i];
    if (x->beta != 0)
        value += x->beta * number_at(x->c, epilogue->storage, i + j * x->ldc);
    set_number(x->c, epilogue->storage, i + j * x->ldc, value);
}

#endif
