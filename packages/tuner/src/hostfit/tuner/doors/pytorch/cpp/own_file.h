// A file descriptor that stays open inside someone else's program.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <functional>

// The program may close it, as a daemon closes all, and its number may then stand for another file.
class OwnFile {
public:
    explicit OwnFile(std::function<int()> open) : open(std::move(open)) {}
    OwnFile(const OwnFile &) = delete;
    ~OwnFile() { close(); }

    // Opens it if need be, and brings `status` up to date. Returns -1 if it cannot be opened.
    int get()
    {
        if (!is_open() && (number = open()) >= 0 && fstat(number, &status))
            ::close(number), number = -1;
        return number;
    }

    void close()
    {
        if (is_open())
            ::close(number);
        number = -1;
    }

    struct stat status{};

private:
    bool is_open()
    {
        struct stat now;
        if (number < 0 || fstat(number, &now) || now.st_dev != status.st_dev || now.st_ino != status.st_ino)
            return false;
        status = now;
        return true;
    }

    const std::function<int()> open;
    int number = -1;
};
