// Asks Linux which pages of this process were written. See userfaultfd(2) and PAGEMAP_SCAN(2const).
#pragma once

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <filesystem>

#include "own_file.h"

inline const uintptr_t page_bytes = sysconf(_SC_PAGESIZE);

struct Range {
    uintptr_t start, end;

    size_t bytes() const { return end - start; }
    const char *data() const { return reinterpret_cast<const char *>(start); }
    bool overlaps(const Range &other) const { return start < other.end && other.start < end; }

    // The pages that hold some of it, and those that hold nothing else.
    Range outer_pages() const { return {start & -page_bytes, (end + page_bytes - 1) & -page_bytes}; }
    Range inner_pages() const
    {
        const uintptr_t first = (start + page_bytes - 1) & -page_bytes;
        return {first, std::max(first, end & -page_bytes)};
    }
};

// It is never freed: a thread may still be at work at the exit.
inline class PageTable {
public:
    // From now on the kernel marks each of these pages that is written, be it by a thread or by a system
    // call, and the write goes on at once. Returns false before Linux 6.7, or if seccomp forbids it.
    bool protect(Range pages)
    {
        const int file = faults.get();
        if (file < 0 || pagemap.get() < 0 || has_pinned_memory())
            return false;
        madvise(reinterpret_cast<void *>(pages.start), pages.bytes(), POPULATE_READ); // later, each page would fault alone
        uffdio_register registration{{pages.start, pages.bytes()}, UFFDIO_REGISTER_MODE_WP};
        Protection protection{{pages.start, pages.bytes()}, 1};
        return !ioctl(file, UFFDIO_REGISTER, &registration) && !ioctl(file, _IOWR(UFFDIO, 6, Protection), &protection);
    }

    void unprotect(Range pages)
    {
        uffdio_range range{pages.start, pages.bytes()};
        ioctl(faults.get(), UFFDIO_UNREGISTER, &range);
    }

    // False too if the protection has ended, as it does in a forked child.
    bool are_unwritten(Range pages)
    {
        uint64_t found[3];
        Scan scan{.start = pages.start, .end = pages.end, .found = uintptr_t(found)};
        return !pages.bytes() || !ioctl(pagemap.get(), _IOWR('f', 16, Scan), &scan);
    }

    // A write to a private mapping of a file gives the process a page of its own. Every kernel shows
    // that, and to anyone, but asking takes longer and the mark cannot be taken back.
    bool are_the_files(Range pages)
    {
        constexpr uint64_t PRESENT = 1ull << 63, SWAPPED = 1ull << 62, OF_A_FILE = 1ull << 61;
        const int file = pagemap.get();
        uint64_t entries[512];
        bool is_any_own = false;
        for (uintptr_t page = pages.start / page_bytes, end = pages.end / page_bytes; page < end; page += std::size(entries)) {
            const size_t count = std::min<size_t>(std::size(entries), end - page);
            if (pread(file, entries, count * sizeof *entries, page * sizeof *entries) != ssize_t(count * sizeof *entries))
                return false;
            for (size_t at = 0; at < count; at++)
                is_any_own |= entries[at] & (PRESENT | SWAPPED) && !(entries[at] & OF_A_FILE);
        }
        return !is_any_own;
    }

    // The descriptors that a child inherits still stand for its parent's memory.
    void leave_the_parent() { faults.close(), pagemap.close(); }

private:
    // The system's headers may be older than its kernel, so these are spelt out.
    static constexpr int USER_MODE_ONLY = 1, POPULATE_READ = 22;
    static constexpr uint64_t WP_UNPOPULATED = 1 << 13, WP_ASYNC = 1 << 15, CHECK_WPASYNC = 1 << 1, WRITTEN = 1 << 1;

    struct Protection { // uffdio_writeprotect
        uffdio_range range;
        uint64_t mode;
    };

    struct Scan { // pm_scan_arg, for the first written page
        uint64_t size = sizeof(Scan), flags = CHECK_WPASYNC, start, end, walk_end = 0, found, most_found = 1, most_pages = 1;
        uint64_t inverted = 0, required = WRITTEN, any_of = 0, returned = WRITTEN;
    };

    static int open_faults()
    {
        const int file = syscall(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY);
        uffdio_api api{UFFD_API, WP_ASYNC | WP_UNPOPULATED};
        if (file < 0 || !ioctl(file, UFFDIO_API, &api))
            return file;
        close(file);
        return -1;
    }

    // RDMA and io_uring write to the pages that they have pinned without the page table. Linux does not
    // say which those are. A page that is pinned later is marked as written, which leads here again.
    static bool has_pinned_memory()
    {
        if (number_in("/proc/self/status", "VmPin: %ld"))
            return true;
        std::error_code error; // VmPin may leave out a privileged process's buffers for io_uring
        for (std::filesystem::directory_iterator each("/proc/self/fd", error), end; each != end; each.increment(error))
            if (read_symlink(each->path(), error) == "anon_inode:[io_uring]" &&
                number_in("/proc/self/fdinfo" / each->path().filename(), "UserBufs: %ld"))
                return true;
        return false;
    }

    // Returns -1 if no line has the pattern.
    static long number_in(const std::string &path, const char *pattern)
    {
        long number = -1;
        if (FILE *const file = std::fopen(path.c_str(), "re")) {
            for (char line[256]; std::fgets(line, sizeof line, file) && std::sscanf(line, pattern, &number) != 1;) {}
            std::fclose(file);
        }
        return number;
    }

    OwnFile faults{open_faults}, pagemap{[] { return open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC); }};
} &page_table = *new PageTable;
