/* Which calls are served. The table is compiled in, so that the search is cut to fit it. */
#include "call.h"
#include "served.h" /* build.py writes it, and stored.py reads `boxes` back from a built library */

/* By this, a later release tells whether a stored library has a fault that it knows. */
__attribute__((used)) static const char revision[] = "hostfit preload, revision 3";

int is_served(int64_t m, int64_t n, int64_t k, int kind, int threads)
{
    return rules_serve((struct rules){boxes, starts, VARYING_IN_USE, BUCKET_BITS}, m, n, k, kind, threads);
}
