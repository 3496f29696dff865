#define _GNU_SOURCE
#include "blas_threads.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "objects.h"

/* Only the first two take the domain. PyTorch exports the second, and not the first. */
static const char *const settings[] = {
    "MKL_Domain_Get_Max_Threads",
    "mkl_serv_domain_get_max_threads",
    "MKL_Get_Max_Threads",
    "scipy_openblas_get_num_threads64_",
    "scipy_openblas_get_num_threads",
    "openblas_get_num_threads64_",
    "openblas_get_num_threads",
    "flexiblas_get_num_threads",
    "nvpl_blas_get_max_threads",
    "bli_thread_get_num_threads",
    NULL,
};

static const char *setting_of(const struct object *object)
{
    const char *const *name = settings;
    while (*name && !defines(object, *name))
        name++;
    return *name;
}

thread_setting_fn *thread_setting(const struct object *object)
{
    const char *const name = setting_of(object);
    return name ? definition(object, name) : NULL;
}

static int has_setting(const struct object *object, const void *unused)
{
    (void)unused;
    return setting_of(object) != NULL;
}

int limit_in(const char *variable)
{
    const char *const text = getenv(variable);
    return text ? atoi(text) : 0;
}

static int intel_limit(void)
{
    const char *const mode = getenv("KMP_LIBRARY");
    const int limit = lowest(lowest(INT_MAX, limit_in("KMP_DEVICE_THREAD_LIMIT")), limit_in("KMP_ALL_THREADS"));
    return mode && !strcasecmp(mode, "serial") ? 1 : limit;
}

struct openmp openmp_in(const struct object *runtime)
{
    const struct openmp found = {
        .parallel = definition(runtime, "GOMP_parallel"),
        .max_threads = definition(runtime, "omp_get_max_threads"),
        .in_parallel = definition(runtime, "omp_in_parallel"),
        .thread_number = definition(runtime, "omp_get_thread_num"),
        .team_size = definition(runtime, "omp_get_num_threads"),
        .thread_limit = definition(runtime, "omp_get_thread_limit"),
        .max_active_levels = definition(runtime, "omp_get_max_active_levels"),
        .intel_limit = defines(runtime, "__kmpc_fork_call") ? intel_limit() : INT_MAX,
        .known_threads = definition(runtime, "kmp_get_num_known_threads"),
        .pause = definition(runtime, "omp_pause_resource_all"),
    };
    const int is_whole = found.max_threads && found.in_parallel && found.thread_number && found.team_size &&
                         found.thread_limit && found.max_active_levels;
    return is_whole && found.parallel ? found : (struct openmp){0};
}

static int uses_openmp(const struct object *object)
{
    return imports(object, "GOMP_parallel") || imports(object, "GOMP_parallel_start") ||
           imports(object, "__kmpc_fork_call");
}

/* A process may have several runtimes. A slot that the loader has filled tells which one is used. */
static struct openmp openmp_of(const struct objects *all, const struct object *user)
{
    static const char *const names[] = {"GOMP_parallel", "__kmpc_fork_call", "omp_get_max_threads", "omp_in_parallel"};
    for (size_t at = 0; at < sizeof names / sizeof *names; at++) {
        const struct object *const runtime = object_at(all, slot_value(user, names[at]));
        if (runtime && defines(runtime, "GOMP_parallel"))
            return openmp_in(runtime);
    }
    const struct object *const runtime = definer_from(all, root_of(all, user), "GOMP_parallel");
    return runtime ? openmp_in(runtime) : (struct openmp){0};
}

/* MKL's interface does not name the library that has its threads. */
static const struct object *mkl_threading_layer(const struct objects *all)
{
    for (const struct object *object = all->first; object < all->end; object++)
        if (!strncmp(file_name(object), "libmkl_", 7) && strstr(file_name(object), "_thread"))
            return object;
    return NULL;
}

struct blas_threads blas_threads_in(const struct objects *all, const struct object *library)
{
    struct blas_threads blas = {0};
    const struct object *owner = search_from(all, library, has_setting, NULL);
    if (owner) {
        blas.count = thread_setting(owner);
        blas.is_mkl = !strncasecmp(setting_of(owner), "mkl", 3);
    }
    owner = owner ? owner : library;
    if (blas.is_mkl && !strncmp(file_name(owner), "libmkl_", 7))
        owner = mkl_threading_layer(all);
    if (owner && uses_openmp(owner))
        blas.openmp = openmp_of(all, owner);
    if (!blas.count && !blas.openmp.parallel)
        blas.is_opaque = uses_openmp(library) || imports(library, "pthread_create") || imports(library, "dlsym");
    return blas;
}

int most_in_a_region(const struct openmp *openmp)
{
    if (openmp->in_parallel() || !openmp->max_active_levels())
        return 1;
    return lowest(openmp->intel_limit, openmp->thread_limit());
}

int threads_of(const struct blas_threads *blas)
{
    const struct openmp *const openmp = &blas->openmp;
    if (blas->is_opaque)
        return 0;
    const int own = blas->count ? blas->count(MKL_DOMAIN_BLAS) : openmp->parallel ? INT_MAX : 1;
    if (own <= 1) /* BLIS says -1 until it is told a number */
        return 1;
    if (!openmp->parallel)
        return own;
    const int threads = lowest(own, most_in_a_region(openmp));
    return blas->is_mkl ? threads : lowest(threads, openmp->max_threads());
}
