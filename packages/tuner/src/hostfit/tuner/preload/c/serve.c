/* Hands a call to the tuned kernels. It is compiled once for each type, and for any processor. */
#include "call.h"
#include "gemm.h"
#include "processor.h"

static int kernels_can_run;

__attribute__((constructor)) static void check_processor(void) { kernels_can_run = has_instructions(); }

int TYPED(serve)(const struct call *call)
{
    for (idx at = 0; kernels_can_run && at < call->batch; at++) {
        const struct operand a = {call->a[at], call->lda, call->a_along_k};
        const struct operand b = {call->b[at], call->ldb, call->b_along_k};
        const struct problem x = {call->m, call->n, call->k, a, b, call->c[at], call->ldc, call->alpha, call->beta};
        if (!run_tuned(&x))
            return 0;
        /* Only the first can fail: its memory is kept for the rest, which make do with any threads. */
        serving_team.may_decline = 0;
    }
    return kernels_can_run;
}
