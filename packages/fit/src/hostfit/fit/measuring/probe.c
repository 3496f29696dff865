/* Preloaded into an observed run. It estimates the time spent in the allocator, and lists the files
 * that are opened. The environment names a file for each, and the first run asks only for the list. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* One call in EVERY is timed. A longer one than LONG is rare, and so counts only for itself. */
enum { EVERY = 61, LONG_NANOSECONDS = 20000, MOST_FILES = 20000 };

static int64_t *allocating; /* nanoseconds, of all processes */
static int64_t clock_cost;
static char files_path[PATH_MAX];
static __thread __attribute__((tls_model("initial-exec"))) int until_timed, is_resolving;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int open_directly(const char *path, int flags) { return syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC); }

__attribute__((constructor)) static void start(void)
{
    const char *const counter = getenv("HOSTFIT_PROBE_COUNTER"), *const files = getenv("HOSTFIT_PROBE_FILES");
    snprintf(files_path, sizeof files_path, "%s", files ? files : "");
    const int file = counter ? open_directly(counter, O_RDWR) : -1;
    if (file < 0)
        return;
    clock_cost = LONG_NANOSECONDS;
    for (int turn = 0; turn < 20; turn++) {
        const int64_t first = now(), cost = now() - first;
        clock_cost = cost < clock_cost ? cost : clock_cost;
    }
    void *const mapped = mmap(NULL, sizeof *allocating, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    allocating = mapped == MAP_FAILED ? NULL : mapped;
    close(file);
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that the moment of the metric is known */
}

/* An older dlsym calls calloc, and copes when that fails. */
static void *resolve(const char *name)
{
    if (is_resolving)
        return NULL;
    is_resolving = 1;
    void *const found = dlsym(RTLD_NEXT, name);
    is_resolving = 0;
    return found;
}

#define NEXT(name)                           \
    static __typeof__(name) *next;           \
    if (!next)                               \
        next = resolve(#name)

static inline int64_t start_timing(void)
{
    if (--until_timed > 0 || !allocating)
        return 0;
    until_timed = EVERY;
    return now();
}

static inline void end_timing(const int64_t *start)
{
    const int64_t spent = *start ? now() - *start - clock_cost : 0;
    if (spent > 0)
        __atomic_add_fetch(allocating, spent < LONG_NANOSECONDS ? spent * EVERY : spent, __ATOMIC_RELAXED);
}

#define TIMED __attribute__((cleanup(end_timing))) const int64_t start = start_timing()

void *malloc(size_t size) { NEXT(malloc); TIMED; return next ? next(size) : NULL; }
void *calloc(size_t count, size_t size) { NEXT(calloc); TIMED; return next ? next(count, size) : NULL; }
void *realloc(void *old, size_t size) { NEXT(realloc); TIMED; return next ? next(old, size) : NULL; }
void *aligned_alloc(size_t step, size_t size) { NEXT(aligned_alloc); TIMED; return next(step, size); }
int posix_memalign(void **place, size_t step, size_t size) { NEXT(posix_memalign); TIMED; return next(place, step, size); }

void free(void *block)
{
    NEXT(free);
    TIMED;
    if (next)
        next(block);
}

/* Each entry is a letter and a path. A file is read, written anew, or updated with what it held.
 * The list is opened anew each time, as a program may close or reuse any descriptor. */
static void list(int file, char way)
{
    static int count;
    if (way == 'r' && __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED) > MOST_FILES)
        return;
    char link[40], entry[PATH_MAX + 2] = {way};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    const ssize_t length = readlink(link, entry + 1, PATH_MAX);
    const int listing = open_directly(files_path, O_WRONLY | O_APPEND);
    if (listing >= 0 && length > 0)
        syscall(SYS_write, listing, entry, length + 2);
    close(listing);
}

static int listed(int file)
{
    if (file < 0 || !*files_path)
        return file;
    const int callers_errno = errno, is_read = (syscall(SYS_fcntl, file, F_GETFL) & O_ACCMODE) == O_RDONLY;
    struct stat state;
    list(file, is_read ? 'r' : !fstat(file, &state) && state.st_size ? 'a' : 'w');
    errno = callers_errno;
    return file;
}

/* A file that takes another's name counts as written anew. */
static int renamed(int error, int folder, const char *path)
{
    const int callers_errno = errno;
    const int file = error || !*files_path ? -1 : syscall(SYS_openat, folder, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file >= 0)
        list(file, 'w'), close(file);
    errno = callers_errno;
    return error;
}

int rename(const char *old, const char *path) { NEXT(rename); return renamed(next(old, path), AT_FDCWD, path); }
int renameat(int from, const char *old, int to, const char *path) { NEXT(renameat); return renamed(next(from, old, to, path), to, path); }

#ifdef RENAME_NOREPLACE
int renameat2(int from, const char *old, int to, const char *path, unsigned flags)
{
    NEXT(renameat2);
    return renamed(next(from, old, to, path, flags), to, path);
}
#endif

#define MODE_AFTER(flags) ({ va_list rest; va_start(rest, flags); const int mode = va_arg(rest, int); va_end(rest); mode; })

#define DEFINE_OPENERS(open, openat, fopen)                                                      \
    int open(const char *path, int flags, ...)                                                   \
    {                                                                                            \
        NEXT(open);                                                                              \
        return listed(next(path, flags, MODE_AFTER(flags)));                                     \
    }                                                                                            \
    int openat(int folder, const char *path, int flags, ...)                                     \
    {                                                                                            \
        NEXT(openat);                                                                            \
        return listed(next(folder, path, flags, MODE_AFTER(flags)));                             \
    }                                                                                            \
    FILE *fopen(const char *path, const char *mode)                                              \
    {                                                                                            \
        NEXT(fopen);                                                                             \
        FILE *const file = next(path, mode);                                                     \
        listed(file ? fileno(file) : -1);                                                        \
        return file;                                                                             \
    }

DEFINE_OPENERS(open, openat, fopen)
#ifdef __GLIBC__
DEFINE_OPENERS(open64, openat64, fopen64)
#endif
