// Knows the checksum of some memory at any time, and reads the memory only if it may have been written.
//
// The kernel tells of writes to the pages that hold nothing else. The *ends* share their pages with
// neighbours, so they are kept and compared. Whatever goes wrong, the checksum is taken again.
#pragma once

#include <cstring>
#include <set>

#include "checksum.h"
#include "mapping.h"

// A scan never writes to its weights, and they stand for the program's, which may be mapped from a
// file. So it pays for each question to the kernel, but needs no answer.
inline bool is_scanning;

class Contents {
public:
    // Without a mapping, no write is seen.
    Contents(Range range, std::optional<PrivateMapping> mapping) : range(range), mapping(std::move(mapping)) { all.insert(this); }
    Contents(const Contents &) = delete;

    ~Contents()
    {
        all.erase(this);
        if (was_protected)
            page_table.unprotect(range.outer_pages());
    }

    const Range range;

    int64_t checksum()
    {
        const bool is_marked = !are_unmarked(range.inner_pages());
        if (!is_marked && !is_in_doubt && has_the_same_file() && has_the_same_ends())
            return known_checksum;
        if (is_marked)
            clear_marks();
        is_in_doubt = false;
        if (mapping && mapping->file)
            file_version = mapping->file->version();
        const Range inner = range.inner_pages();
        const size_t bytes = range.bytes(), last = std::min(bytes, range.end - std::min(inner.end, range.end) + CHECKSUM_BLOCK);
        head.assign(range.data(), std::min(bytes, inner.start - range.start + CHECKSUM_BLOCK));
        tail.assign(range.data() + bytes - last, last);
        // The ends are read from what is kept of them, as another thread may be writing.
        return known_checksum = checksum_of(bytes, [&](size_t at) {
            return at + CHECKSUM_BLOCK <= head.size() ? &head[at] : at >= bytes - last ? &tail[at - (bytes - last)] : range.data() + at;
        });
    }

    // If they are not, `checksum` reads all of the memory each time.
    bool are_writes_seen()
    {
        if (!known_checksum)
            checksum();
        return marks != NONE;
    }

    // Since the last `checksum`, which must be under the same hold of the lock.
    bool is_surely_untouched() { return are_unmarked(range.outer_pages()) && has_the_same_file(); }

private:
    bool are_unmarked(Range pages) const
    {
        if (marks == OWN_PAGES)
            return page_table.are_the_files(pages) || is_scanning;
        return marks == PROTECTION && page_table.are_unwritten(pages);
    }

    void clear_marks()
    {
        if (!mapping)
            return;
        const Range pages = range.outer_pages();
        for (Contents *const other : all)
            other->is_in_doubt |= other->range.inner_pages().overlaps(pages); // its marks go too
        if (page_table.protect(pages))
            marks = PROTECTION, was_protected = true;
        else
            marks = is_scanning || (mapping->file && page_table.are_the_files(range.inner_pages())) ? OWN_PAGES : NONE;
    }

    bool has_the_same_file() const { return !mapping->file || (file_version && file_version == mapping->file->version()); }

    bool has_the_same_ends() const
    {
        return !std::memcmp(range.data(), head.data(), head.size()) &&
               !std::memcmp(range.data() + range.bytes() - tail.size(), tail.data(), tail.size());
    }

    static inline std::set<Contents *> &all = *new std::set<Contents *>;

    const std::optional<PrivateMapping> mapping;
    enum { NONE, PROTECTION, OWN_PAGES } marks = NONE; // what shows that a page was written
    bool was_protected = false, is_in_doubt = false;
    std::optional<int64_t> file_version;
    std::string head, tail;
    int64_t known_checksum = 0;
};
