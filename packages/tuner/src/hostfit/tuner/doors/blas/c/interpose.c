/* The entry points. Integers are forwarded as the 64 bits of their register or stack slot, or as the
 * same pointer, so one definition fits libraries of either width. */
#include <stdio.h>

#include "signatures.h"

#if !defined(__LP64__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The interposer needs a little-endian 64-bit machine."
#endif

#define NOINLINE __attribute__((noinline))

static __thread int depth; /* Netlib's cblas_sgemm calls sgemm_, and that is one product */

__attribute__((constructor)) static void start(void) { start_watching(BLAS_DOOR); }

__attribute__((destructor)) static void finish(void)
{
    const long differed = tally.calls[DIFFERED], checked = tally.calls[AGREED] + differed;
    if (checked && (!modes.is_recording || modes.is_reporting))
        fprintf(stderr, "hostfit: checked %ld calls, and %ld differed\n", checked, differed);
    if (modes.is_reporting)
        print_ledger();
}

/* A size is served only at the numbers of threads at which it was found to win. */
static int takes_on(const struct product *call, struct route *route, int kind, struct team *team)
{
    const int threads = threads_on(route);
    *team = (struct team){threads, 1, route->threads.openmp};
    return is_served(call->m, call->n, call->k, kind, threads);
}

INLINE int can_serve(const struct product *call, struct route *route, struct team *team)
{
    const int kind = kind_of(call, 0);
    return is_served(call->m, call->n, call->k, kind, ANY_THREADS) && call->is_plain && is_valid(call) &&
           call->alpha != 0 && !has_traps(float_state()) && takes_on((const struct product[]){*call}, route, kind, team);
}

/* Returns 0 if the BLAS is to make the call after all. */
INLINE int serve_as_the_blas_would(const struct product *call, const struct team *team)
{
    const uint64_t before = float_state();
    return serve(call, team) && (!(float_state() & ~before & TELLING_FLAGS) || settle_flags(call, before));
}

struct watch {
    struct check *check;
    struct source source;
    struct stopwatch stopwatch;
    int was_served;
};

enum way { FORWARD, SERVE, CHECK };
enum { SLICE_NANOSECONDS = 100000000, TURNS_FOR_A_CHECK = 8 };

/* Shares the calls of one size between the kernels and the BLAS, and checks one in 16. The parity of
 * a count gives the Thue-Morse sequence, which falls into step with no loop of the program's. Two
 * pools of threads would disturb each other as they spin, so those take turns in slices of time. */
static enum way way_to_compare(const struct product *call, const struct source *source, const struct team *team)
{
    static int64_t first_call;
    int64_t none = 0;
    __atomic_compare_exchange_n(&first_call, &none, now(), 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    const int64_t turn = next_turn(call, source);
    const int64_t slice = (now() - __atomic_load_n(&first_call, __ATOMIC_RELAXED)) / SLICE_NANOSECONDS;
    const int has_two_pools = team->threads > 1 && !team->openmp.parallel;
    if (turn && __builtin_parityll(has_two_pools ? slice + 1 : turn))
        return SERVE;
    return turn % TURNS_FOR_A_CHECK ? FORWARD : CHECK;
}

static struct watch begin_watch(const struct product *call, struct route *route)
{
    struct team team;
    const int is_ours = !depth++ && can_serve(call, route, &team);
    struct watch watch = {.source = {route->symbol->name, route->library, route->hash, modes.is_recording ? threads_on(route) : 0}};
    const enum way usual = modes.is_checking ? CHECK : SERVE;
    const enum way way = !is_ours ? FORWARD : modes.is_comparing ? way_to_compare(call, &watch.source, &team) : usual;
    int64_t nanoseconds;
    if (way == CHECK && (watch.check = start_check(call, &team, &nanoseconds)) && modes.is_comparing)
        enter_in_ledger(call, &watch.source, nanoseconds, SERVED_A_DUPLICATE);
    watch.stopwatch = start_stopwatch();
    watch.was_served = way == SERVE && serve_as_the_blas_would(call, &team);
    return watch;
}

static void end_watch(struct watch watch, const struct product *call)
{
    const int64_t nanoseconds = read_stopwatch(watch.stopwatch);
    const enum handling handling = watch.check ? check_agrees(watch.check, call) ? AGREED : DIFFERED : watch.was_served ? SERVED : FORWARDED;
    if (!--depth && is_valid(call))
        note_call(call, &watch.source, nanoseconds, handling);
    if (handling == DIFFERED && should_show_difference())
        fprintf(stderr, "hostfit: %s differs at %ldx%ldx%ld\n", watch.source.routine, call->m, call->n, call->k);
}

/* A BLAS may spread groups over its threads, and the kernels spread only the matrices of one. */
static int can_serve_group(const struct product *call, struct route *route)
{
    struct team team;
    return can_serve(call, route, &team) && call->batch >= team.threads;
}

#define EACH_PRIVATE_ENTRY(DO, ...)                                                                 \
    DO(0, __VA_ARGS__) DO(1, __VA_ARGS__) DO(2, __VA_ARGS__) DO(3, __VA_ARGS__) DO(4, __VA_ARGS__)  \
    DO(5, __VA_ARGS__) DO(6, __VA_ARGS__) DO(7, __VA_ARGS__) DO(8, __VA_ARGS__) DO(9, __VA_ARGS__)  \
    DO(10, __VA_ARGS__) DO(11, __VA_ARGS__) DO(12, __VA_ARGS__) DO(13, __VA_ARGS__)                 \
    DO(14, __VA_ARGS__) DO(15, __VA_ARGS__)

#define DEFINE_PRIVATE_ENTRY(index, FORM, real)                                                     \
    static void FORM##_##real##_##index(FORM##_PARAMETERS(real))                                    \
    {                                                                                               \
        FORM##_##real(FORM##_ARGUMENTS, &FORM##_##real##_routes[index]);                            \
    }
#define LIST_PRIVATE_ENTRY(index, FORM, real) (routine_fn *)FORM##_##real##_##index,

/* A Fortran routine takes the lengths of its letters last, though a caller in C leaves them out. So
 * they are always passed on, and a routine that has none ignores them. */
#define FORWARD_CALL(FORM, real) \
    ((void (*)(FORM##_PARAMETERS(real), size_t, size_t))route->routine)(FORM##_ARGUMENTS, 1, 1)

#define DEFINE_HANDLER(name, FORM, real)                                                            \
    static NOINLINE void name(FORM##_PARAMETERS(real), struct route *route)                         \
    {                                                                                               \
        const struct product call = FORM##_CALL(TYPES_OF_##real);                                   \
        struct team team;                                                                           \
        if (modes.is_watching) {                                                                    \
            const struct product copy = call;                                                       \
            const struct watch watch = begin_watch(&copy, route);                                   \
            if (!watch.was_served)                                                                  \
                FORWARD_CALL(FORM, real);                                                           \
            end_watch(watch, &copy);                                                                \
        } else if (!can_serve(&call, route, &team) ||                                              \
                   !serve_as_the_blas_would((const struct product[]){call}, &team)) {               \
            FORWARD_CALL(FORM, real);                                                               \
        }                                                                                           \
    }

/* Several groups become one call each, if all can be served or if they are being watched. */
#define DEFINE_HANDLER_OF_GROUPS(name, FORM, real)                                                  \
    DEFINE_HANDLER(name##_group, FORM, real)                                                        \
    static int name##_may_split(FORM##_PARAMETERS(real), struct route *route)                       \
    {                                                                                               \
        const struct product call = FORM##_CALL(TYPES_OF_##real);                                   \
        (void)groups;                                                                               \
        return call.batch >= 0 && (modes.is_watching || can_serve_group(&call, route));             \
    }                                                                                               \
    static NOINLINE void name(FORM##_PARAMETERS(real), struct route *route)                         \
    {                                                                                               \
        const int64_t count = FORM##_GROUPS;                                                        \
        int is_split = count > 0;                                                                   \
        for (int64_t at = 0, first = 0; count > 1 && is_split && at < count; first += AT(NTH(batch)), at++) \
            is_split = name##_may_split(FORM##_GROUP, route);                                       \
        if (!is_split)                                                                              \
            FORWARD_CALL(FORM, real);                                                               \
        for (int64_t at = 0, first = 0; is_split && at < count; first += AT(NTH(batch)), at++)      \
            name##_group(FORM##_GROUP, route);                                                      \
    }

static __thread struct route *pending_route; /* from a bare name's entry to its handler */

#define DEFINE_SIGNATURE(HANDLER, FORM, real)                                                       \
    HANDLER(FORM##_##real, FORM, real)                                                              \
    static struct route FORM##_##real##_routes[MOST_ROUTES];                                        \
    EACH_PRIVATE_ENTRY(DEFINE_PRIVATE_ENTRY, FORM, real)                                            \
    static void FORM##_##real##_pending(FORM##_PARAMETERS(real))                                    \
    {                                                                                               \
        FORM##_##real(FORM##_ARGUMENTS, pending_route);                                             \
    }                                                                                               \
    static const struct signature FORM##_##real##_signature = {                                     \
        FORM##_##real##_routes, (routine_fn *)FORM##_##real##_pending,                              \
        {EACH_PRIVATE_ENTRY(LIST_PRIVATE_ENTRY, FORM, real)}};

#define DEFINE_SIGNATURES(HANDLER, FORM)                                                            \
    DEFINE_SIGNATURE(HANDLER, FORTRAN_##FORM, float) DEFINE_SIGNATURE(HANDLER, FORTRAN_##FORM, double) \
    DEFINE_SIGNATURE(HANDLER, CBLAS_##FORM, float) DEFINE_SIGNATURE(HANDLER, CBLAS_##FORM, double)

DEFINE_SIGNATURES(DEFINE_HANDLER, GEMM)
DEFINE_SIGNATURES(DEFINE_HANDLER, GEMV)
DEFINE_SIGNATURES(DEFINE_HANDLER, STRIDED)
DEFINE_SIGNATURES(DEFINE_HANDLER_OF_GROUPS, BATCH)

/* The entry has a private name too, as the public one may be bound to another object. */
#define DEFINE_SYMBOL(name, FORM, real)                                                             \
    static void name##_entry(FORM##_PARAMETERS(real));                                              \
    static struct symbol_state name##_state;                                                        \
    static const struct symbol name##_symbol = {#name, NULL, (routine_fn *)name##_entry,            \
                                                &FORM##_##real##_signature, &name##_state};         \
    static void name##_entry(FORM##_PARAMETERS(real))                                               \
    {                                                                                               \
        FORM##_##real(FORM##_ARGUMENTS, route_of(&name##_symbol, __builtin_return_address(0)));     \
    }                                                                                               \
    PUBLIC void name(FORM##_PARAMETERS(real)) __attribute__((alias(#name "_entry")));

/* The arguments of a bare name are unknown until its route is, so its entry is in bare.S. */
#define DEFINE_BARE_SYMBOL(name, twin, FORM, real)                                                  \
    __attribute__((visibility("hidden"))) routine_fn name##_entry;                                  \
    static struct symbol_state name##_state;                                                        \
    __attribute__((used)) const struct symbol name##_symbol = {#name, #twin, name##_entry,          \
                                                               &FORM##_##real##_signature, &name##_state};

__attribute__((used)) routine_fn *target_of_bare_name(const struct symbol *symbol, const void *return_address)
{
    struct route *const route = pending_route = route_of(symbol, return_address);
    return route->is_foreign ? route->routine : symbol->signature->pending_entry;
}

EACH_SYMBOL(DEFINE_SYMBOL, DEFINE_BARE_SYMBOL)

#define LIST_SYMBOL(name, ...) &name##_symbol,
const struct symbol *const symbols[SYMBOLS] = {EACH_SYMBOL(LIST_SYMBOL, LIST_SYMBOL)};
