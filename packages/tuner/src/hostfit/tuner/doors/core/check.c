/* Tells how far the kernels' result is from that of the program's own code. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"

enum { FEWEST_FOR_A_SPREAD = 16 };

static double number(enum number type, const void *matrix, int64_t at)
{
    if (type == F64 || type == F32)
        return type == F64 ? ((const double *)matrix)[at] : ((const float *)matrix)[at];
    /* An f16 is laid into an f32's bits, whose exponent has a larger bias. */
    const uint32_t half = ((const uint16_t *)matrix)[at], size = half & 0x7fff;
    const uint32_t bits = type == BF16 ? half << 16 : (half & 0x8000) << 16 | size << 13 | (size >= 0x7c00 ? 0x7f800000 : 0);
    float value;
    memcpy(&value, &bits, sizeof value);
    return type == BF16 ? value : value * 0x1p112;
}

static double norm(const struct product *x, enum number type, const void *matrix, int64_t line, int64_t ld, int along_k)
{
    double sum = 0;
    for (int64_t p = 0; p < x->k; p++) {
        const double value = number(type, matrix, along_k ? line * ld + p : line + p * ld);
        sum += value * value;
    }
    return sqrt(sum);
}

/* `norms` has room for those of A's rows and of B's columns. */
static int is_each_within_rounding(const struct product *x, const void *served, const void *before, double *norms)
{
    double *const rows = norms, *const columns = rows + x->m;
    for (int64_t line = 0; line < x->m + x->n; line++)
        norms[line] = -1; /* each takes a while, and few are needed */
    /* The two norms bound every partial sum, and each of k additions may round one. */
    const double rounding = (16 + (x->k < 64 ? x->k : 8 * sqrt(x->k))) * 2 * traits[x->types.sums].rounding;
    const double underflow = (x->k + 1) * traits[x->types.sums].least;
    const struct types types = x->types;
    int agrees = 1;
    for (int64_t j = 0; j < x->n; j++)
        for (int64_t i = 0; i < x->m; i++) {
            const double ours = number(types.c, served, i + j * x->m), theirs = number(types.c, *x->c, i + j * x->ldc);
            if (!isfinite(theirs) || fabs(ours - theirs) <= rounding * fabs(theirs)) {
                agrees &= !isfinite(theirs) == !isfinite(ours);
                continue;
            }
            rows[i] = rows[i] < 0 ? norm(x, types.a, *x->a, i, x->lda, x->a_along_k) : rows[i];
            columns[j] = columns[j] < 0 ? norm(x, types.b, *x->b, j, x->ldb, x->b_along_k) : columns[j];
            const double old = x->beta ? x->beta * number(types.c, before, i + j * x->m) : x->bias ? x->bias[i] : 0;
            agrees &= fabs(ours - theirs) <= rounding * (fabs(x->alpha) * rows[i] * columns[j] + fabs(old)) + underflow;
        }
    return agrees;
}

struct difference difference_from(const struct product *x, const void *ours, const void *before)
{
    const struct traits output = traits[x->types.c];
    const int is_narrow = x->types.c != x->types.sums;
    double *const norms = is_narrow ? NULL : malloc((x->m + x->n) * sizeof *norms);
    double errors = 0, sizes = 0, shares = 0;
    int is_rounding = 1;
    for (int64_t at = 0; at < x->batch; at++) {
        void *matrices[3];
        const struct product one = product_at(x, at, matrices);
        const int64_t offset = at * x->m * x->n * output.bytes;
        const char *const served = (const char *)ours + offset;
        is_rounding &= !norms || is_each_within_rounding(&one, served, x->beta ? (const char *)before + offset : NULL, norms);
        for (int64_t j = 0; j < x->n; j++) {
            double sum = 0, squares = 0, error = 0;
            for (int64_t i = 0; i < x->m; i++) {
                const double our = number(x->types.c, served, i + j * x->m), their = number(x->types.c, *one.c, i + j * x->ldc);
                if (isfinite(their))
                    error += isfinite(our) ? (our - their) * (our - their) : INFINITY, sum += their, squares += their * their;
            }
            const double spread = x->m < FEWEST_FOR_A_SPREAD ? squares : squares - sum * sum / x->m;
            errors += error, sizes += squares, shares += !error ? 0 : spread > 0 ? error / spread : INFINITY;
        }
    }
    const double to_size = errors ? sqrt(errors / sizes) : 0, to_spread = errors ? sqrt(shares / (x->batch * x->n)) : 0;
    /* With a narrow result, the program's own code may have rounded on the way. No bound then holds for each number. */
    if (!norms)
        is_rounding = to_size <= 4 * output.rounding + 0x1p-18 * sqrt(16. + x->k);
    free(norms);
    return (struct difference){to_size, to_spread, is_rounding};
}
