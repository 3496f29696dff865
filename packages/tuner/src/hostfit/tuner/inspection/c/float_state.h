/* A thread's floating-point state: its modes, such as how it rounds, and the flags that arithmetic
 * has raised. <fenv.h> would bring libm in, and costs more than a small product. */
#ifndef HOSTFIT_FLOAT_STATE_H
#define HOSTFIT_FLOAT_STATE_H

#include <stdint.h>

/* The memory clobbers keep the arithmetic on each side where it is. */
#if defined(__x86_64__)

enum { FLAG_INVALID = 1, FLAG_OVERFLOW = 8, FLAG_UNDERFLOW = 16, ALL_FLAGS = 0x3f };

static inline uint64_t float_state(void)
{
    uint32_t state;
    __asm__ volatile("stmxcsr %0" : "=m"(state) : : "memory");
    return state;
}

static inline void set_float_state(uint64_t state) { __asm__ volatile("ldmxcsr %0" : : "m"((uint32_t){state}) : "memory"); }
static inline int has_traps(uint64_t state) { return (~state >> 7 & ALL_FLAGS) != 0; }

#elif defined(__aarch64__) /* FPCR is the upper half, and FPSR the lower */

enum { FLAG_INVALID = 1, FLAG_OVERFLOW = 4, FLAG_UNDERFLOW = 8, ALL_FLAGS = 0x9f };

static inline uint64_t float_state(void)
{
    uint64_t modes, flags;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(modes), "=r"(flags) : : "memory");
    return modes << 32 | (uint32_t)flags;
}

static inline void set_float_state(uint64_t state)
{
    __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(state >> 32), "r"(state & UINT32_MAX) : "memory");
}

static inline int has_traps(uint64_t state) { return (state >> 40 & ALL_FLAGS) != 0; }

#else

enum { FLAG_INVALID, FLAG_OVERFLOW = 0, FLAG_UNDERFLOW = 0, ALL_FLAGS = 0 };

static inline uint64_t float_state(void) { return 0; }
static inline void set_float_state(uint64_t state) { (void)state; }
static inline int has_traps(uint64_t state) { return (int)state; }

#endif
#endif
