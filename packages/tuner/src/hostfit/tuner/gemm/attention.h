/* Scaled dot-product attention, as the library offers it to the door for PyTorch. */
#ifndef HOSTFIT_ATTENTION_H
#define HOSTFIT_ATTENTION_H

#include <stdint.h>

/* A matrix for each head of each sample, with contiguous rows. The steps are in numbers. */
struct heads {
    void *data;
    int type; /* its hostfit_type */
    int64_t sample, head, row;
};

/* output = softmax(scale * query * transpose(key) + mask) * value. A query that may see no key gets zeros. */
struct attention {
    int64_t samples, heads, queries, keys, width;
    int64_t group; /* so many heads in a row share their keys and values */
    struct heads query, key, value, output, mask; /* the mask's data may be null */
    float scale;
    int is_causal;
    float *largest, *sums; /* it leaves each softmax's largest term and its divisor here, by sample, query and head */
};

/* Returns 0, or an errno if the results are not to be used. */
int hostfit_attention(const struct attention *);

#endif
