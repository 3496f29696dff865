/* The entry points for narrow types, and the packed form of weights that docs/host.md describes.
 * It is compiled for f32 alone, and for any processor. */
#include <errno.h>
#include <string.h>

#include "arguments.h"
#include "narrow.h"

enum { ALIGNMENT = 64 };

static const char MARK[4] = "HFW1";

struct header {
    char mark[sizeof MARK];
    int32_t type, outputs, inputs;
};

struct layout {
    idx scales, rows, row_bytes; /* the first two are where those start */
};

#define LEVELS(name, code, bytes, levels, limit) type == code ? levels :
#define LIMIT(name, code, bytes, levels, limit) type == code ? limit :

static int levels_of(hostfit_type type) { return EACH_NARROW(LEVELS) 0; }
static int is_known(hostfit_type type) { return bytes_in(type) > 0; }
static int is_floating(hostfit_type type) { return is_known(type) && !levels_of(type); }

PUBLIC int hostfit_gemm_mixed(char trans_a, char trans_b, int m, int n, int k, float alpha,
                              const void *a, hostfit_type a_type, int lda, const void *b, hostfit_type b_type, int ldb,
                              float beta, void *c, hostfit_type c_type, int ldc, const float *scales, const float *bias)
{
    const struct operand left = {a, lda, !is_plain(trans_a), a_type}, right = {b, ldb, is_plain(trans_b), b_type};
    const struct epilogue epilogue = {c_type, scales, bias};
    const int needs_epilogue = is_narrow(c_type) || scales || bias;
    const struct problem x = {m, n, k, left, right, c, ldc, alpha, beta, needs_epilogue ? &epilogue : NULL, 0};
    if (!is_letter(trans_a) || !is_letter(trans_b) || !is_known(a_type) || !is_floating(b_type) || !is_floating(c_type) ||
        fault_in(&x) || lacks_a_matrix(&x))
        return EINVAL;
    run_anyhow(&x);
    return 0;
}

static struct layout layout_of(hostfit_type type, idx outputs, idx inputs)
{
    const idx scales = levels_of(type) ? round_up(outputs * sizeof(float), ALIGNMENT) : 0;
    return (struct layout){ALIGNMENT, ALIGNMENT + scales, round_up(inputs * bytes_in(type), ALIGNMENT)};
}

PUBLIC size_t hostfit_packed_bytes(hostfit_type type, int outputs, int inputs)
{
    if (!is_known(type) || outputs < 1 || inputs < 1 || inputs > INT32_MAX - ALIGNMENT)
        return 0;
    const struct layout layout = layout_of(type, outputs, inputs);
    return layout.rows + (size_t)outputs * layout.row_bytes;
}

/* Weights are rounded a block at a time. Loops of a fixed length are those that compilers vectorise. */
enum { BLOCK_OUTPUTS = 32, BLOCK_INPUTS = 128 };

struct weights {
    const void *data;
    int storage;
    idx outputs, inputs, output_step, input_step;
};

INLINE void read_stored_as(int storage, float block[restrict][BLOCK_INPUTS], const struct weights *all, idx output, idx input)
{
    const idx height = lesser(BLOCK_OUTPUTS, all->outputs - output), width = lesser(BLOCK_INPUTS, all->inputs - input);
    const idx down = all->output_step, along = all->input_step;
    const void *const first = moved(all->data, storage, output * down + input * along);
    if (height < BLOCK_OUTPUTS || width < BLOCK_INPUTS)
        memset(block, 0, BLOCK_OUTPUTS * sizeof *block);
    if (along == 1 && width == BLOCK_INPUTS) {
        for (idx i = 0; i < height; i++)
            for (idx p = 0; p < BLOCK_INPUTS; p++)
                block[i][p] = number_at(first, storage, i * down + p);
    } else {
        for (idx p = 0; p < width; p++)
            for (idx i = 0; i < height; i++)
                block[i][p] = number_at(first, storage, i * down + p * along);
    }
}

/* Reads the block that starts at this weight. Past the last output or input it holds zeros. */
static void read_block(float block[restrict][BLOCK_INPUTS], const struct weights *all, idx output, idx input)
{
#define READ_AS(name, code, bytes, levels, ...) !levels && all->storage == code ? read_stored_as(code, block, all, output, input) :
    EACH_NARROW(READ_AS) read_stored_as(AS_REAL, block, all, output, input);
}

/* Finds the largest size among each output's weights in a row of blocks. Sizes are compared as their
 * bits, in which NaN is above infinity, and those above `most` are left out. */
static void find_largest(int32_t largest[BLOCK_OUTPUTS], const struct weights *all, idx output, int32_t most)
{
    float block[BLOCK_OUTPUTS][BLOCK_INPUTS];
    memset(largest, 0, BLOCK_OUTPUTS * sizeof *largest);
    for (idx input = 0; input < all->inputs; input += BLOCK_INPUTS) {
        read_block(block, all, output, input);
        for (idx i = 0; i < BLOCK_OUTPUTS; i++) {
            int32_t found = largest[i];
            for (idx p = 0; p < BLOCK_INPUTS; p++) {
                const int32_t size = bits_of(block[i][p]) & INT32_MAX, counted = size & -(size <= most);
                found = counted > found ? counted : found;
            }
            largest[i] = found;
        }
    }
}

/* A finite weight must stay finite, and a type with a scale holds no other. */
static int can_hold(hostfit_type type, const struct weights *all)
{
    const int32_t limit = bits_of(EACH_NARROW(LIMIT) 0);
    int32_t largest[BLOCK_OUTPUTS];
    for (idx output = 0; type != HOSTFIT_F32 && output < all->outputs; output += BLOCK_OUTPUTS) {
        find_largest(largest, all, output, levels_of(type) ? INT32_MAX : F32_INFINITY - 1);
        for (idx i = 0; i < BLOCK_OUTPUTS; i++)
            if (largest[i] >= limit)
                return 0;
    }
    return 1;
}

/* Rounds one line of a block, and writes its first bytes. Only a scale needs the output's largest weight. */
static void round_line(void *to, idx bytes, hostfit_type type, const float line[restrict BLOCK_INPUTS], double largest)
{
    const double factor = largest ? levels_of(type) / largest : 0;
#define ROUND(name, code, size, levels, ...)                                           \
    if (type == code) {                                                                \
        name##_t rounded[BLOCK_INPUTS];                                                \
        for (idx p = 0; p < BLOCK_INPUTS; p++)                                         \
            rounded[p] = levels ? to_##name(line[p] * factor) : to_##name(line[p]);    \
        memcpy(to, rounded, bytes);                                                    \
    }
    EACH_NARROW(ROUND)
    if (type == HOSTFIT_F32)
        memcpy(to, line, bytes);
}

PUBLIC int hostfit_pack(void *packed, hostfit_type type, int outputs, int inputs,
                        const void *weights, hostfit_type weights_type, ptrdiff_t output_step, ptrdiff_t input_step)
{
    if (!hostfit_packed_bytes(type, outputs, inputs) || !is_floating(weights_type) || !weights || !packed ||
        (uintptr_t)packed % sizeof(float))
        return EINVAL;
    const struct weights all = {weights, weights_type, outputs, inputs, output_step, input_step};
    if (!can_hold(type, &all))
        return ERANGE;
    const struct layout layout = layout_of(type, outputs, inputs);
    struct header header = {"", type, outputs, inputs};
    memcpy(header.mark, MARK, sizeof MARK);
    memcpy(memset(packed, 0, layout.rows), &header, sizeof header);
    float *const scales = (float *)((char *)packed + layout.scales), block[BLOCK_OUTPUTS][BLOCK_INPUTS];
    for (idx output = 0; output < outputs; output += BLOCK_OUTPUTS) {
        const idx height = lesser(BLOCK_OUTPUTS, outputs - output);
        int32_t largest[BLOCK_OUTPUTS] = {0};
        if (levels_of(type))
            find_largest(largest, &all, output, INT32_MAX);
        for (idx i = 0; levels_of(type) && i < height; i++)
            scales[output + i] = (double)float_with(largest[i]) / levels_of(type);
        for (idx input = 0; input < inputs; input += BLOCK_INPUTS) {
            const idx done = input * bytes_in(type), bytes = lesser(BLOCK_INPUTS * bytes_in(type), layout.row_bytes - done);
            read_block(block, &all, output, input);
            for (idx i = 0; i < height; i++)
                round_line((char *)packed + layout.rows + (output + i) * layout.row_bytes + done, bytes, type, block[i],
                           float_with(largest[i]));
        }
    }
    return 0;
}

PUBLIC int hostfit_linear(int rows, const void *x, hostfit_type x_type, int ldx, const void *packed,
                          const float *bias, void *y, hostfit_type y_type, int ldy)
{
    struct header header;
    if (!packed || (uintptr_t)packed % sizeof(float) || memcmp(packed, MARK, sizeof MARK))
        return EINVAL;
    memcpy(&header, packed, sizeof header);
    if (!hostfit_packed_bytes(header.type, header.outputs, header.inputs))
        return EINVAL;
    const struct layout layout = layout_of(header.type, header.outputs, header.inputs);
    const float *const scales = levels_of(header.type) ? (const float *)((const char *)packed + layout.scales) : NULL;
    return hostfit_gemm_mixed('T', 'N', header.outputs, rows, header.inputs, 1, (const char *)packed + layout.rows,
                              header.type, layout.row_bytes / bytes_in(header.type), x, x_type, ldx, 0, y, y_type, ldy,
                              scales, bias);
}
