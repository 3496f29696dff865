/* The packed form of weights that docs/host.md describes. It is compiled for f32 alone, and for any processor. */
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
    idx scales, rows; /* where those start */
    idx row_bytes, outputs_in_a_row; /* a row is one output's weights, or a panel */
};

#define LIMIT(name, code, bytes, levels, limit) type == code ? limit :

static struct layout layout_of(hostfit_type type, idx outputs, idx inputs)
{
    const idx scales = levels_of(type) ? round_up(outputs * sizeof(float), ALIGNMENT) : 0;
    if (is_in_panels(type))
        return (struct layout){ALIGNMENT, ALIGNMENT + scales, panel_bytes(panel_type_of(type), inputs), PANEL_LINES};
    return (struct layout){ALIGNMENT, ALIGNMENT + scales, round_up(inputs * bytes_in(type), ALIGNMENT), 1};
}

PUBLIC size_t hostfit_packed_bytes(hostfit_type type, int outputs, int inputs)
{
    if (!is_known(type) || outputs < 1 || inputs < 1)
        return 0;
    const struct layout layout = layout_of(type, outputs, inputs);
    const size_t bytes = layout.rows + (size_t)divide_up(outputs, layout.outputs_in_a_row) * layout.row_bytes;
    return layout.row_bytes / bytes_in(type) <= INT32_MAX ? bytes : 0;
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
    const int32_t limit = bits_of(EACH_NARROW(LIMIT) __builtin_inff());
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

/* Rounds one line of a block into its place in a panel. */
INLINE void round_into_panel(char *panel, struct panel_type type, idx inputs, idx line, idx input,
                             const float numbers[restrict BLOCK_INPUTS], double largest)
{
    char *const words = panel + factor_bytes(inputs, type.block) + 4 * line;
    for (idx first = input; first < lesser(input + BLOCK_INPUTS, inputs); first += type.block, numbers += type.block) {
        int32_t size = 0;
        for (idx p = 0; p < type.block; p++)
            size = (int32_t)(bits_of(numbers[p]) & INT32_MAX) > size ? (int32_t)(bits_of(numbers[p]) & INT32_MAX) : size;
        const int factor = size ? lesser(LARGEST_FACTOR * (float_with(size) / largest) + 1, LARGEST_FACTOR) : 0;
        const double to_levels = size ? type.levels * LARGEST_FACTOR / (factor * largest) : 0;
        union { uint8_t bytes[BLOCK_INPUTS]; int16_t pairs[BLOCK_INPUTS]; uint32_t words[BLOCK_INPUTS / 2]; } rounded;
        for (idx p = 0; p < type.block; p++) {
            const int whole = numbers[p] * to_levels + __builtin_copysign(0.5, numbers[p]);
            type.bytes == 1 ? (void)(rounded.bytes[p] = whole + BYTE_OF_ZERO) : (void)(rounded.pairs[p] = whole);
        }
        ((uint8_t *)panel)[first / type.block * PANEL_LINES + line] = factor;
        const idx count = lesser(type.block, round_up(inputs, PANEL_STEPS) - first) * type.bytes / 4;
        for (idx at = 0; at < count; at++)
            memcpy(words + (first * type.bytes / 4 + at) * 4 * PANEL_LINES, rounded.words + at, 4);
    }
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
            scales[output + i] = (double)float_with(largest[i]) / levels_of(type) / (is_in_panels(type) ? LARGEST_FACTOR : 1);
        char *const rows = (char *)packed + layout.rows + output / layout.outputs_in_a_row * layout.row_bytes;
        for (idx i = 0; is_in_panels(type) && i < height; i += PANEL_LINES)
            memset(rows + i / PANEL_LINES * layout.row_bytes, 0, factor_bytes(inputs, panel_type_of(type).block));
        for (idx input = 0; input < inputs; input += BLOCK_INPUTS) {
            const idx done = input * bytes_in(type), bytes = lesser(BLOCK_INPUTS * bytes_in(type), layout.row_bytes - done);
            read_block(block, &all, output, input);
            for (idx i = 0; !is_in_panels(type) && i < height; i++)
                round_line(rows + i * layout.row_bytes + done, bytes, type, block[i], float_with(largest[i]));
#define INTO_PANELS(name, code, ...)                                                                             \
    for (idx i = 0; type == code && i < round_up(height, PANEL_LINES); i++)                                      \
        round_into_panel(rows + i / PANEL_LINES * layout.row_bytes, panel_type_of(code), inputs, i % PANEL_LINES, input, \
                         block[i], float_with(largest[i]));
            EACH_PANEL_TYPE(INTO_PANELS)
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
