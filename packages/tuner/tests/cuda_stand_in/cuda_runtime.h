// A stand-in for CUDA that runs kernels on the CPU. Each thread of a block is a fiber, which runs
// until it waits at a barrier. It was written for these tests, and says nothing about speed.
#pragma once

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#define __device__ inline
#define __global__ static
#define __shared__ static
using std::min;

enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation = 2, cudaErrorInvalidConfiguration = 9 };
enum { cudaMemcpyDefault, cudaDevAttrL2CacheSize, cudaDevAttrComputeCapabilityMajor, cudaStreamCaptureModeRelaxed, cudaEventRecordExternal };
using Task = std::function<void()>;
using cudaGraph_t = std::vector<Task> *;
using cudaGraphExec_t = cudaGraph_t;
struct Stream { cudaGraph_t capture; long launches; };
using cudaStream_t = Stream *;
using cudaEvent_t = std::chrono::steady_clock::time_point *;
struct cudaDeviceProp { char name[256]; };
struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

// Work runs at once, or joins the graph that is being captured. Either way, launching it takes a
// second on the clock that events read, which a timing must not see.
inline void submit(cudaStream_t stream, Task work)
{
    if (stream)
        stream->launches++;
    if (stream && stream->capture)
        stream->capture->push_back(work);
    else
        work();
}

namespace {
dim3 threadIdx, blockIdx, blockDim, gridDim;

struct Barrier { unsigned waiting, generation; };
struct Fiber { ucontext_t context; bool has_ended; char stack[1 << 15]; };
Fiber fibers[256];
ucontext_t scheduler;
Barrier block_barrier, warp_barriers[8];
unsigned current, progress;
std::function<void()> body;

inline void wait_at(Barrier &barrier, unsigned threads)
{
    const unsigned generation = barrier.generation;
    progress++;
    if (++barrier.waiting == threads)
        barrier = {0, generation + 1};
    while (barrier.generation == generation)
        swapcontext(&fibers[current].context, &scheduler);
}

inline void __syncthreads() { wait_at(block_barrier, blockDim.x * blockDim.y); }

inline float __shfl_down_sync(unsigned, float value, unsigned distance)
{
    static float values[256];
    values[current] = value;
    wait_at(warp_barriers[current / 32], 32);
    value = current % 32 + distance < 32 ? values[current + distance] : value;
    wait_at(warp_barriers[current / 32], 32);
    return value;
}

inline void run_block(unsigned threads)
{
    for (unsigned at = 0; at < threads; at++) {
        Fiber &fiber = fibers[at];
        getcontext(&fiber.context);
        fiber.context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
        fiber.context.uc_link = &scheduler, fiber.has_ended = false;
        makecontext(&fiber.context, [] { body(), fibers[current].has_ended = true, progress++; }, 0);
    }
    for (unsigned running = threads; running;) {
        running = progress = 0;
        for (current = 0; current < threads; current++) {
            threadIdx = dim3(current % blockDim.x, current / blockDim.x, 0);
            if (!fibers[current].has_ended)
                swapcontext(&scheduler, &fibers[current].context);
            running += !fibers[current].has_ended;
        }
        if (running && !progress)
            fputs("some threads never reach a barrier\n", stderr), exit(1);
    }
}

template <class Argument>
cudaError_t cudaLaunchKernel(void (*kernel)(Argument), dim3 grid, dim3 block, void **arguments, size_t, cudaStream_t stream)
{
    if (!grid.x || !grid.y || !grid.z || grid.y > 65535 || block.x * block.y > 256)
        return cudaErrorInvalidConfiguration;
    submit(stream, [=, argument = *static_cast<Argument *>(*arguments)] {
        body = [=] { kernel(argument); };
        blockDim = block, gridDim = grid;
        for (unsigned at = 0; at < grid.x * grid.y * grid.z; at++) {
            blockIdx = dim3(at % grid.x, at / grid.x % grid.y, at / grid.x / grid.y);
            run_block(block.x * block.y);
        }
    });
    return cudaSuccess;
}
} // namespace

// Memory ends at a page that cannot be touched.
inline cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    const size_t span = (bytes / 65536 + 1) * 65536;
    char *const start = (char *)mmap(nullptr, span + 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *memory = start + span - bytes;
    return mprotect(start, span, PROT_READ | PROT_WRITE) ? cudaErrorMemoryAllocation : cudaSuccess;
}

inline cudaError_t cudaFree(void *) { return cudaSuccess; }
inline cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, int) { return memcpy(to, from, bytes), cudaSuccess; }
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaGetDevice(int *device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp *to, int) { return strcpy(to->name, "Stand-in \"GPU\""), cudaSuccess; }
inline cudaError_t cudaDeviceGetAttribute(int *value, int what, int) { return *value = what == cudaDevAttrL2CacheSize ? 4096 : 9, cudaSuccess; }
inline cudaError_t cudaStreamCreate(cudaStream_t *stream) { return *stream = new Stream(), cudaSuccess; }
inline cudaError_t cudaEventCreate(cudaEvent_t *event) { return *event = new std::chrono::steady_clock::time_point, cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return stream->capture ? cudaErrorInvalidConfiguration : cudaSuccess; }
inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) { return stream->capture = new std::vector<Task>, cudaSuccess; }
inline cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) { return *graph = std::exchange(stream->capture, nullptr), cudaSuccess; }
inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *ready, cudaGraph_t graph, int) { return *ready = new std::vector<Task>(*graph), cudaSuccess; }
inline cudaError_t cudaGraphUpload(cudaGraphExec_t, cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return delete graph, cudaSuccess; }
inline const char *cudaGetErrorString(cudaError_t) { return "a CUDA error"; }

inline cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream)
{
    return submit(stream, [=] { std::for_each(graph->begin(), graph->end(), [](Task &work) { work(); }); }), cudaSuccess;
}

inline cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, int)
{
    return submit(stream, [=] { *event = std::chrono::steady_clock::now() + std::chrono::seconds(stream->launches); }), cudaSuccess;
}

inline cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    return *milliseconds = std::chrono::duration<float, std::milli>(*end - *start).count(), cudaSuccess;
}

// A 16-bit number with so many bits of fraction.
template <int BITS> struct Short {
    static constexpr int BIAS = (1 << (14 - BITS)) - 1;
    unsigned short bits;
    Short() = default;
    explicit Short(float value)
    {
        const int exponent = std::max(std::ilogb(value), 1 - BIAS);
        bits = std::isnan(value) ? 0x7fff : (value < 0) << 15 | (((exponent + BIAS - 1) << BITS) + std::lrint(std::ldexp(std::fabs(value), BITS - exponent)));
    }
    explicit operator float() const
    {
        const int exponent = (bits & 0x7fff) >> BITS, fraction = bits % (1 << BITS) + (exponent ? 1 << BITS : 0);
        return exponent > 2 * BIAS ? NAN : std::ldexp(float(bits >> 15 ? -fraction : fraction), std::max(exponent, 1) - BIAS - BITS);
    }
};
using __half = Short<10>;
using __nv_bfloat16 = Short<7>;
