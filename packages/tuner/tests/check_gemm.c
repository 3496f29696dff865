/* Checks the library at each size on standard input, such as "3 4 5 NT f32", against float64.
 * Operands and working memory lie against unmapped pages, so any stray access is fatal. */
#define _GNU_SOURCE
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hostfit_gemm.h"
#include "number.h"
#include "threads.h"

static int round_number, is_double;

static void *guarded(size_t size)
{
    const size_t page = sysconf(_SC_PAGESIZE), bytes = (size + page - 1) / page * page;
    char *block = mmap(NULL, bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(block + page, bytes, PROT_READ | PROT_WRITE);
    return memset(round_number & 1 ? block + page + bytes - size : block + page, 0xff, size); /* NaN */
}

static int threads(void) { return round_number == 2 ? 1 : 4; }

void *workspace(size_t bytes)
{
    if (bytes > (size_t)threads() * MOST_WORKING_BYTES) {
        fprintf(stderr, "it asked for %zu bytes\n", bytes);
        exit(1);
    }
    return round_number == 3 ? NULL : guarded(bytes);
}

struct team current_team(void) { return (struct team){.threads = threads()}; }

static double get(const void *x, int at) { return is_double ? ((double *)x)[at] : ((float *)x)[at]; }

static void set(void *x, int at, double value)
{
    if (is_double)
        ((double *)x)[at] = value;
    else
        ((float *)x)[at] = value;
}

static void *matrix(int rows, int cols, int ld)
{
    void *x = guarded(((size_t)ld * (cols - 1) + rows) * (is_double ? 8 : 4));
    for (int j = 0; j < cols; j++)
        for (int i = 0; i < rows; i++)
            set(x, i + j * ld, 2 * drand48() - 1);
    return x;
}

#define MULTIPLY(...) (is_double ? cblas_dgemm(__VA_ARGS__) : cblas_sgemm(__VA_ARGS__))

static int is_right(int m, int n, int k, int ta, int tb, float alpha, float beta, int pad)
{
    const int lda = (ta ? k : m) + pad, ldb = (tb ? n : k) + pad, ldc = m + pad;
    const void *a = matrix(ta ? k : m, ta ? m : k, lda), *b = matrix(tb ? n : k, tb ? k : n, ldb);
    void *c = matrix(m, n, ldc);
    double *expected = malloc(sizeof(double) * m * n);
    for (int j = 0; j < n; j++) {
        for (int i = 0; i < m; i++) {
            double sum = 0;
            for (int p = 0; p < k; p++)
                sum += get(a, ta ? p + i * lda : i + p * lda) * get(b, tb ? j + p * ldb : p + j * ldb);
            expected[i + j * m] = alpha * sum + beta * get(c, i + j * ldc);
            if (beta == 0)
                set(c, i + j * ldc, NAN);
        }
    }
    if (pad)
        MULTIPLY(CblasRowMajor, 111 + tb, 111 + ta, n, m, k, alpha, b, ldb, a, lda, beta, c, ldc);
    else
        MULTIPLY(CblasColMajor, 111 + ta, 111 + tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    const double allowed = (is_double ? 2e-15 : 1e-6) * (k + 10);
    int right = 1;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < (j < n - 1 ? ldc : m); i++)
            right &= i < m ? fabs(get(c, i + j * ldc) - expected[i + j * m]) < allowed
                           : isnan(get(c, i + j * ldc)) != 0;
    free(expected);
    return right;
}

int main(void)
{
    const float alphas[] = {1, -0.5f, 2, 1.5f, 0}, betas[] = {0, 1.25f, 1, 0.5f, 0};
    int m, n, k, bits, count = 0;
    char ta, tb;
    while (scanf("%d %d %d %c%c f%d", &m, &n, &k, &ta, &tb, &bits) == 6) {
        fprintf(stderr, "%dx%dx%d %c%c f%d\n", m, n, k, ta, tb, bits);
        is_double = bits == 64;
        for (round_number = 0; round_number < 5; round_number++)
            if (!is_right(m, n, k, ta == 'T', tb == 'T', alphas[round_number], betas[round_number],
                          round_number == 2 ? 3 : 0))
                return 1;
        count++;
    }
    printf("%d right\n", count);
    return 0;
}
