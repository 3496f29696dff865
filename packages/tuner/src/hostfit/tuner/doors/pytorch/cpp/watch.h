// Keeps copies from going stale. A *watch* holds those of one storage, for as long as its checksum stays.
//
// It takes the place of the storage's deleter, and so ends with the weights.
#pragma once

#include <ATen/MapAllocator.h>
#include <c10/core/impl/COW.h>

#include <mutex>
#include <utility>

#include "contents.h"
#include "weights.h"

// All that follows needs it, unless it says otherwise, and so do all `Contents`.
inline std::mutex watch_lock;

inline Range range_of(const Call &x) { return {uintptr_t(x.data()), uintptr_t(x.data()) + x.weights->nbytes()}; }

// The copies of weights that have one checksum.
struct Copies {
    int64_t checksum = 0;
    std::map<int64_t, Copy> by_fingerprint; // null where these weights must not be copied

    // Drops them if the weights have another checksum now, and says whether they had one before.
    bool drop_unless(int64_t now)
    {
        const int64_t before = std::exchange(checksum, now);
        if (before != now)
            by_fingerprint.clear();
        return before && before != now;
    }

    // `make` is given weights that have the checksum, and returns a copy or null.
    template <class Make> Copy of(Contents &weights, int64_t fingerprint, Make make)
    {
        drop_unless(weights.checksum());
        if (const auto found = by_fingerprint.find(fingerprint); found != by_fingerprint.end())
            return found->second;
        const Range range = weights.range;
        Copy made = weights.are_writes_seen() ? make(range.data()) : nullptr;
        if (!weights.is_surely_untouched()) { // another thread may even have written, and put back what was there
            made.reset();
            const std::shared_ptr<char> snapshot = mapped_memory(range.bytes());
            if (!snapshot)
                return nullptr;
            std::memcpy(snapshot.get(), range.data(), range.bytes());
            if (checksum != checksum_of(snapshot.get(), range.bytes()))
                return nullptr;
            made = make(snapshot.get());
        }
        return by_fingerprint[fingerprint] = made;
    }
};

struct Watch {
    Contents weights;
    int64_t first_fingerprint;
    Copies copies;
    at::DataPtr original;
    int64_t calls = 0;     // that the ledger has met,
    bool is_steady = true; // and whether it has found the same weights in each
};

// It takes the lock, but not for the weights' own deleter, which may wait for Python's.
inline void end_watch(void *context)
{
    Watch *const watch = static_cast<Watch *>(context);
    const at::DataPtr original = std::move(watch->original);
    const std::lock_guard lock(watch_lock);
    delete watch;
}

inline at::DataPtr &data_of(const at::TensorBase &tensor) { return const_cast<at::DataPtr &>(tensor.storage().data_ptr()); }
inline Watch *watch_on(const at::TensorBase &tensor) { return data_of(tensor).cast_context<Watch>(end_watch); }

// Returns null if others can write to A unseen, or if PyTorch knows its storage by the deleter.
inline Watch *start_watch(const Call &x, int64_t fingerprint)
{
    at::DataPtr &own = data_of(*x.weights);
    if (c10::impl::cow::is_cow_data_ptr(own) || at::MapAllocator::fromDataPtr(own))
        return nullptr;
    std::optional<PrivateMapping> mapping = PrivateMapping::of(range_of(x));
    if (!mapping)
        return nullptr;
    // Other threads may be reading the address, so it stays where it is throughout.
    Watch *const watch = new Watch{{range_of(x), std::move(mapping)}, fingerprint};
    watch->original = std::exchange(own, at::DataPtr(own.get(), watch, end_watch, own.device()));
    return watch;
}

// Puts the storage back as it was. It takes the lock.
inline void stop_watch(const at::TensorBase &tensor)
{
    at::DataPtr ours; // which ends the watch once the lock is free again
    const std::lock_guard lock(watch_lock);
    if (Watch *const watch = watch_on(tensor))
        ours = std::exchange(data_of(tensor), std::move(watch->original));
}
