// Notes in the ledger which weights could be copied, and what that would cost. layers.py reads the notes.
#pragma once

#include "layers.h"

// The notes on a layer. Those on one of its copies begin with its largest error, in billionths and 1 more.
enum { CALLS, WATCHES, LOSSLESS_TYPES, CHECKSUM };

// The first call, the fourth, the sixteenth and so on.
inline bool is_sampled(uint64_t call) { return std::has_single_bit(call) && std::countr_zero(call) % 2 == 0; }

inline std::atomic_ref<int64_t> note_on(const Call &x, source from, int64_t fingerprint, int copy, int note)
{
    product layer = x;
    layer.n = 1, layer.ldb = x.k, from.layer = fingerprint, from.copy = copy;
    return std::atomic_ref(notes_on(&layer, &from, FORWARDED)[note]);
}

// Returns whether rounding explains the difference, where nothing else may.
inline bool measure(Call &x, const source &from, const at::TensorBase &result, int64_t fingerprint, const Layer &layer)
{
    const Copy copy = copy_of(x, x.data(), layer.type);
    const at::TensorBase ours = copy ? x.multiply(copy.get()) : at::TensorBase();
    if (copy && !ours.defined())
        return true; // such a call would be left to PyTorch
    const difference found = x.compare(ours, result);
    const int64_t error = 1 + 1e9 * std::min(found.to_spread, 1e9);
    const auto largest = note_on(x, from, fingerprint, layer.type, 0);
    for (int64_t known = 0; known < error && !largest.compare_exchange_weak(known, error);) {}
    return !copy || layer.allowed_error || found.is_rounding;
}

// It watches as a profile would, and returns whether a copy could have served the call.
inline bool record_layer(Call &x, const source &from, const at::TensorBase &result, bool &agrees)
{
    const std::lock_guard lock(watch_lock);
    const int64_t fingerprint = fingerprint_of(x);
    Watch *watch = watch_on(*x.weights);
    if (!watch && !(watch = start_watch(x, fingerprint)))
        return false;
    if (!watch->is_steady || fingerprint != watch->first_fingerprint)
        return false;
    if (++watch->calls == 1 && !chosen.layers.contains(fingerprint))
        return false; // most that come only once are activations, and would fill the ledger
    watch->is_steady = !watch->copies.drop_unless(watch->weights.checksum()) && watch->weights.are_writes_seen();
    if (!watch->is_steady)
        return false;
    const auto note = [&](int which) { return note_on(x, from, fingerprint, 0, which); };
    note(CALLS)++;
    if (watch->calls == 2) {
        note(WATCHES)++, note(CHECKSUM) = watch->copies.checksum;
        for (const auto &each : traits)
            note(LOSSLESS_TYPES) |= fits_exactly(x, x.data(), hostfit_type(each.code)) << each.code;
    }
    for (auto [each, end] = chosen.layers.equal_range(fingerprint); is_sampled(watch->calls) && each != end; ++each)
        agrees &= measure(x, from, result, fingerprint, each->second);
    return true;
}

// Notes a call that PyTorch has made. With kernels loaded, it also tries them on a few of the calls.
inline void record(Call &x, const source &from, const at::TensorBase &result, int64_t nanoseconds, handling usual)
{
    const bool is_tried = is_sampled(1 + next_turn(&x, &from)) && kernels.gemm && x.types.a != F32;
    bool agrees = !is_tried || x.compare(x.multiply(nullptr), result).is_rounding;
    if (looks_like_a_layer(x) && !serves_a_gradient() && record_layer(x, from, result, agrees))
        std::atomic_ref(notes_on(&x, &from, usual)[CALLS])++;
    note_call(&x, &from, nanoseconds, agrees ? usual : DIFFERED);
}
