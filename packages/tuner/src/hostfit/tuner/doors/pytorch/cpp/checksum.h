// A *checksum* covers every byte, and is never 0. Profiles store them, so the way to take one must stay.
#pragma once

#include <cstdint>
#include <cstring>

inline uint64_t mixed_into(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

constexpr size_t CHECKSUM_BLOCK = 64;

// `block_at` returns the address of the block that starts at so many bytes.
template <class Blocks> int64_t checksum_of(size_t bytes, Blocks block_at)
{
    constexpr size_t LANES = CHECKSUM_BLOCK / sizeof(uint64_t);
    uint64_t lanes[LANES] = {}, checksum = 0;
    const auto add = [&](const char *block) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane++) {
            uint64_t word;
            std::memcpy(&word, block + lane * sizeof word, sizeof word);
            lanes[lane] = mixed_into(lanes[lane], word);
        }
    };
    for (size_t at = 0; at + CHECKSUM_BLOCK < bytes; at += CHECKSUM_BLOCK)
        add(block_at(at));
    add(block_at(bytes - CHECKSUM_BLOCK));
    for (const uint64_t each : lanes)
        checksum = mixed_into(checksum, each);
    return checksum >> 1 | 1;
}

inline int64_t checksum_of(const char *data, size_t bytes)
{
    return checksum_of(bytes, [data](size_t at) { return data + at; });
}
