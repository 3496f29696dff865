// Finds out who else can write to some memory. A private mapping still shows what others write to its file.
#pragma once

#include <linux/magic.h>
#include <sys/vfs.h>

#include <cinttypes>
#include <cstdlib>
#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "page_table.h"

class MappedFile {
public:
    MappedFile(const std::string &path, uint64_t inode) : file([=] { return open_if_on_disk(path, inode); }) {}

    // All weights of one file share a descriptor. Returns null if a write to the file could go unseen.
    static std::shared_ptr<MappedFile> at(const std::string &path, uint64_t inode)
    {
        static auto &known = *new std::map<std::pair<std::string, uint64_t>, std::weak_ptr<MappedFile>>;
        std::erase_if(known, [](const auto &each) { return each.second.expired(); });
        std::shared_ptr<MappedFile> found = known[{path, inode}].lock();
        if (!found)
            known[{path, inode}] = found = std::make_shared<MappedFile>(path, inode);
        return found->file.get() < 0 ? nullptr : found;
    }

    // Returns a number that any later write changes, or nothing while there is no such number. It is
    // the ctime, which unlike the mtime cannot be set back.
    std::optional<int64_t> version()
    {
        constexpr int64_t COARSEST_CLOCK = 2; // seconds, within which two writes may get the same time
        const int number = file.get();
        const timespec changed = file.status.st_ctim;
        const int64_t version = changed.tv_sec * 1'000'000'000 + changed.tv_nsec;
        if (number < 0 || std::abs(std::time(nullptr) - changed.tv_sec) <= COARSEST_CLOCK)
            return std::nullopt;
        if (version != settled) {
            lseek(number, 0, SEEK_DATA); // a write sets the time first; this waits for the lock that it holds
            fdatasync(number);           // one through a shared mapping sets it only if it finds its page clean
            settled = version;
        }
        return version;
    }

private:
    // The pages of a file in memory are never clean. An overlay may set the upper bits of an inode.
    static int open_if_on_disk(const std::string &path, uint64_t inode)
    {
        struct stat status;
        struct statfs system;
        if (stat(path.c_str(), &status) || !S_ISREG(status.st_mode) || uint32_t(status.st_ino) != uint32_t(inode) ||
            statfs(path.c_str(), &system))
            return -1;
        const uint32_t type = system.f_type;
        return type == TMPFS_MAGIC || type == RAMFS_MAGIC || type == HUGETLBFS_MAGIC ? -1 : open(path.c_str(), O_RDONLY | O_CLOEXEC);
    }

    OwnFile file;
    std::optional<int64_t> settled;
};

// Memory that only this process can write to, unless it is through the file.
struct PrivateMapping {
    std::shared_ptr<MappedFile> file; // or null

    // Returns nothing if any of the range is shared, or if a write to its file could go unseen.
    static std::optional<PrivateMapping> of(Range range)
    {
        FILE *const maps = std::fopen("/proc/self/maps", "re");
        if (!maps)
            return std::nullopt;
        PrivateMapping mapping;
        char *line = nullptr;
        for (size_t room = 0; range.start < range.end && getline(&line, &room, maps) > 0;) {
            char *rest, access[5];
            const Range area{std::strtoul(line, &rest, 16), std::strtoul(rest + 1, &rest, 16)};
            if (area.end <= range.start)
                continue;
            uint64_t inode;
            int path_at = 0;
            if (area.start > range.start || std::sscanf(rest, "%4s %*s %*s %" SCNu64 " %n", access, &inode, &path_at) != 2 || access[3] != 'p')
                break;
            if (inode) {
                const std::string path(rest + path_at);
                const auto file = MappedFile::at(path.substr(0, path.find('\n')), inode);
                if (!file || (mapping.file && mapping.file != file))
                    break;
                mapping.file = file;
            }
            range.start = area.end;
        }
        std::free(line), std::fclose(maps);
        return range.start < range.end ? std::nullopt : std::optional(mapping);
    }
};
