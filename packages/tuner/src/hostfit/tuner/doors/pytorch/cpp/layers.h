// The layers that the fit chose to copy, and which copy a call may read.
#pragma once

#include <map>
#include <unordered_map>

#include "gradient.h"
#include "watch.h"

struct Layer {
    hostfit_type type;
    double allowed_error; // or 0 if the copy must be exact
    int64_t checksum;     // of the weights whose error was measured, or 0 if any will do

    // Its first call decides, so that each later one gives the same bits wherever the weights have moved.
    std::optional<bool> is_copied;
};

// What the kernels are to read in one call: a copy of some type, or with type 0 the weights themselves.
struct Reading {
    int type = 0;
    Copy copy;
    double allowed_error = 0;
};

// They are filled before the first call, and never freed: a thread may still be at work at the exit.
inline struct Layers {
    std::unordered_multimap<int64_t, Layer> layers; // by fingerprint; one has several only to be measured

    // `types` has a bit for each that the rules serve at this size.
    std::optional<Reading> choose_a_copy(const Call &x, unsigned types)
    {
        const std::lock_guard lock(watch_lock);
        std::erase_if(unwatched, [](const auto &each) { return each.first.expired(); });
        const int64_t fingerprint = fingerprint_of(x);
        const auto found = layers.find(fingerprint);
        Watch *watch = watch_on(*x.weights);
        if (found == layers.end()) {
            if (watch && !watch->copies.by_fingerprint.empty())
                watch->copies.drop_unless(watch->weights.checksum());
            return std::nullopt;
        }
        Layer &layer = found->second;
        if (!(types >> layer.type & 1) || layer.is_copied == false)
            return std::nullopt;
        if (!watch)
            watch = start_watch(x, fingerprint);
        if (!layer.is_copied && !*(layer.is_copied = can_be_copied(watch)))
            return std::nullopt;

        Copies &copies = watch ? watch->copies : unwatched[x.weights->storage().getWeakStorageImpl()];
        const auto make = [&](const char *weights) {
            const bool are_measured = !layer.checksum || layer.checksum == copies.checksum;
            return are_measured && (layer.allowed_error || fits_exactly(x, weights, layer.type)) ? copy_of(x, weights, layer.type) : nullptr;
        };
        std::optional<Contents> unseen;
        const Copy copy = copies.of(watch ? watch->weights : unseen.emplace(range_of(x), std::nullopt), fingerprint, make);
        return copy ? std::optional(Reading{layer.type, copy, layer.allowed_error}) : std::nullopt;
    }

private:
    // Says why not, the first time.
    bool can_be_copied(Watch *watch)
    {
        if (watch && watch->weights.are_writes_seen())
            return true;
        if (!std::exchange(has_explained, true))
            std::fprintf(stderr, "hostfit: some of PyTorch's weights are read in place, as a write to them could go unseen: %s.\n",
                         watch ? "userfaultfd is refused or older than Linux 6.7, or memory is pinned, and they are not mapped from a file"
                               : "they are shared, or mapped from a file that is in memory or deleted");
        return false;
    }

    // For weights that have moved out of sight since, as into shared memory. Each call takes their checksum.
    std::map<c10::weak_intrusive_ptr<c10::StorageImpl>, Copies> unwatched;
    bool has_explained = false;
} &chosen = *new Layers;
