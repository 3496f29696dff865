/* Plain loops: for another processor, no memory, or nothing to multiply. */
#include "narrow.h"
#include "panels.h"
#include "processor.h"

enum { ROWS = 256 };

int kernels_can_run;

__attribute__((constructor)) static void check_processor(void) { kernels_can_run = storages_with_instructions(); }

/* A and B are not read if alpha is 0. */
void run_plainly(const struct problem *x)
{
    const struct operand a = x->a, b = x->b;
    const idx a_line = a.along_k ? a.ld : 1, a_step = a.along_k ? 1 : a.ld;
    const idx b_line = b.along_k ? b.ld : 1, b_step = b.along_k ? 1 : b.ld;
    const idx depth = x->alpha == 0 ? 0 : x->k;
    if (!depth && x->beta == 1 && !has_epilogue(x))
        return;
    struct problem whole = *x;
    struct epilogue epilogue = has_epilogue(x) ? *x->epilogue : (struct epilogue){AS_REAL, NULL, NULL};
    if (!depth) /* an empty sum stays 0 even if its factors are not finite */
        whole.alpha = 0, epilogue.scales = NULL;
    for (idx j = 0; j < x->n; j++) {
        for (idx first = 0; first < x->m; first += ROWS) {
            const idx count = lesser(ROWS, x->m - first);
            real sums[ROWS] = {0};
            for (idx p = 0; p < depth; p++) {
                const real factor = number_at(b.data, b.storage, j * b_line + p * b_step);
                for (idx i = 0; is_in_panels(a.storage) && i < count; i++)
                    sums[i] += number_in_panels(a, x->k, first + i, p) * factor;
                for (idx i = 0; !is_in_panels(a.storage) && i < count; i++)
                    sums[i] += number_at(a.data, a.storage, (first + i) * a_line + p * a_step) * factor;
            }
            for (idx i = 0; i < count; i++)
                finish_number(&whole, &epilogue, first + i, j, sums[i]);
        }
    }
}
