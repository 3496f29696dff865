// Recognises a layer's weights, and makes narrow copies of them.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cstring>
#include <memory>

#include "checksum.h"
#include "call.h"

// Whether A could be the weights of a layer: a matrix of some size that has its storage to itself.
inline bool looks_like_a_layer(const Call &x)
{
    constexpr int64_t FEWEST_WEIGHTS = 128 * 128;
    const at::TensorBase &a = *x.weights;
    return a.dim() == 2 && x.b_along_k && x.m * x.k >= FEWEST_WEIGHTS && x.lda == (x.a_along_k ? x.k : x.m) &&
           !a.storage_offset() && a.storage().nbytes() == a.nbytes();
}

inline uint64_t layout_of(const Call &x) { return mixed_into(x.m << 3 | x.type << 1 | x.a_along_k, x.k << 32); }

// A layer's *fingerprint* is the same in each run. It comes from its layout and a sample of its weights.
inline int64_t fingerprint_of(const Call &x)
{
    constexpr uint64_t SAMPLES = 32;
    const uint64_t words = x.weights->nbytes() / sizeof(uint64_t), stretch = words / SAMPLES;
    const char *const data = x.data();
    uint64_t hash = layout_of(x);
    for (uint64_t at = 0, word; at < SAMPLES; at++) {
        std::memcpy(&word, data + (at * stretch + mixed_into(1, at) % stretch) * sizeof word, sizeof word);
        hash = mixed_into(hash, word);
    }
    return hash >> 1 | 1;
}

// Whether a copy of f32 weights in this type would lose nothing.
inline bool fits_exactly(const Call &x, const char *weights, hostfit_type type)
{
    if (x.type != HOSTFIT_F32 || (type != HOSTFIT_F16 && type != HOSTFIT_BF16))
        return false;
    constexpr int64_t BLOCK = 4096;
    constexpr int32_t LEAST_NORMAL = std::bit_cast<int32_t>(0x1p-14f), LARGEST = std::bit_cast<int32_t>(65504.f);
    const float *const data = reinterpret_cast<const float *>(weights);
    for (int64_t first = 0; first < x.m * x.k; first += BLOCK) {
        const int64_t end = std::min(first + BLOCK, x.m * x.k);
        int32_t bits = 0, is_beyond_f16 = 0;
        for (int64_t at = first; at < end; at++) {
            const int32_t size = std::bit_cast<int32_t>(data[at]) & INT32_MAX;
            // Beside one half, a float's last bit is that of the least f16.
            const int32_t on_the_grid = std::bit_cast<int32_t>(std::bit_cast<float>(size) + 0.5f - 0.5f);
            bits |= size;
            is_beyond_f16 |= (size > LARGEST) | ((size < LEAST_NORMAL) & (on_the_grid != size));
        }
        if (type == HOSTFIT_BF16 ? bits & 0xffff : (bits & 0x1fff) || is_beyond_f16)
            return false;
    }
    return true;
}

inline std::atomic<int64_t> bytes_in_copies;

// Returns null if there is none. It is mapped on its own, so that freeing gives it back whatever the allocator.
inline std::shared_ptr<char> mapped_memory(size_t bytes)
{
    void *const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return nullptr;
    madvise(memory, bytes, MADV_HUGEPAGE);
    bytes_in_copies += bytes;
    return {static_cast<char *>(memory), [bytes](char *memory) { munmap(memory, bytes), bytes_in_copies -= bytes; }};
}

using Copy = std::shared_ptr<const void>;

// `weights` are laid out as A is. Returns null if there is no memory, or the type cannot hold them.
inline Copy copy_of(const Call &x, const char *weights, hostfit_type type)
{
    const std::shared_ptr<char> copy = mapped_memory(kernels.packed_bytes(type, x.m, x.k));
    const int64_t output_step = x.a_along_k ? x.k : 1, input_step = x.a_along_k ? 1 : x.m;
    return !copy || kernels.pack(copy.get(), type, x.m, x.k, weights, x.type, output_step, input_step) ? nullptr : copy;
}
