// Takes the place of PyTorch's CPU kernels for matrix products and for fused attention.
//
// These lie beneath autograd, autocast, tensor subclasses, tracing and every other layer of PyTorch,
// so all of those work as before. A call that no rule covers goes to the kernel that was there.
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_lazy_clone_native.h>
#include <ATen/ops/addmm_cpu_dispatch.h>
#include <ATen/ops/bmm_cpu_dispatch.h>
#include <ATen/ops/mm_cpu_dispatch.h>
#include <ATen/ops/mv_native.h>
#include <pthread.h>
#include <torch/library.h>

#include <cstdio>

#include "attention_call.h"
#include "recording.h"

#define PUBLIC extern "C" __attribute__((visibility("default")))

namespace {

struct rules table; // with no sizes in use, it serves nothing
bool records_layers;

int threads_of_pytorch() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

std::optional<Reading> choose(const Call &x, int threads)
{
    const auto is_served = [&](int copy) { return rules_serve(table, x.m, x.n, x.k, kind_of(&x, copy), threads); };
    unsigned copies = 0;
    for (const auto &each : traits)
        copies |= (each.code && !chosen.layers.empty() && is_served(each.code)) << each.code;
    if (copies && looks_like_a_layer(x) && !serves_a_gradient())
        if (auto reading = chosen.choose_a_copy(x, copies))
            return reading;
    return is_served(0) ? std::optional(Reading{}) : std::nullopt;
}

template <class Original> at::Tensor run(Call &&x, Original original)
{
    const int threads = threads_of_pytorch();
    const std::optional<Reading> reading = x.is_plain ? choose(x, threads) : std::nullopt;
    const int64_t start = modes.is_watching ? now() : 0;
    at::TensorBase ours = reading ? x.multiply(reading->copy.get()) : at::TensorBase();
    const bool is_served = ours.defined();
    at::Tensor result = is_served && !modes.is_checking ? at::Tensor(std::move(ours)) : original();
    if (!modes.is_watching)
        return result;

    const int64_t nanoseconds = now() - start;
    const source from{x.batch > 1 ? "aten::bmm" : "aten::mm", "", 0, threads, is_served ? reading->type : 0};
    handling how = is_served ? SERVED : x.types.a == F32 ? HANDED_ON : FORWARDED;
    difference found{};
    if (is_served && modes.is_checking) {
        found = x.compare(ours, result);
        how = found.is_rounding || found.to_spread <= reading->allowed_error ? AGREED : DIFFERED;
    }
    if (records_layers && x.is_plain && modes.is_recording)
        record(x, from, result, nanoseconds, how);
    else
        note_call(x.is_plain ? &x : nullptr, &from, nanoseconds, how);
    if (how == DIFFERED && should_show_difference())
        std::fprintf(stderr, "hostfit: PyTorch's product %ldx%ldx%ld differs by %.2g of its size\n", x.m, x.n, x.k, found.to_size);
    return result;
}

bool is_one(const at::Scalar &value) { return value.isFloatingPoint() ? value.equal(1.0) : value.isIntegral(false) && value.equal(1); }

at::Tensor addmm(const at::Tensor &bias, const at::Tensor &left, const at::Tensor &right, const at::Scalar &beta, const at::Scalar &alpha)
{
    Call call(left, right, 2, 2, &bias);
    call.is_plain &= is_one(alpha) && is_one(beta);
    return run(std::move(call), [&] { return at::cpu::addmm(bias, left, right, beta, alpha); });
}

at::Tensor mm(const at::Tensor &left, const at::Tensor &right)
{
    return run(Call(left, right, 2, 2), [&] { return at::cpu::mm(left, right); });
}

at::Tensor bmm(const at::Tensor &left, const at::Tensor &right)
{
    return run(Call(left, right, 3, 3), [&] { return at::cpu::bmm(left, right); });
}

at::Tensor mv(const at::Tensor &left, const at::Tensor &right)
{
    return run(Call(left, right, 2, 1), [&] { return at::native::mv(left, right); });
}

// Only a fit enters these calls in the ledger, as they are no products to tune.
Attended attend(const at::Tensor &query, const at::Tensor &key, const at::Tensor &value, double dropout, bool is_causal,
                const std::optional<at::Tensor> &mask, std::optional<double> scale)
{
    AttentionCall x(query, key, value, is_causal, mask, scale);
    const source from{"attention", "", 0, threads_of_pytorch()};
    x.is_plain &= dropout == 0;
    const bool is_recorded = x.is_plain && records_layers && modes.is_recording;
    const bool is_served = x.is_plain && rules_serve(table, x.m, x.n, x.k, kind_of(&x, 0) | ATTENTION | BATCH, from.threads);
    const std::optional<Attended> ours = is_served || (is_recorded && is_sampled(1 + next_turn(&x, &from))) ? x.attend() : std::nullopt;
    if (ours && is_served && !modes.is_checking) {
        if (modes.is_watching)
            note_call(nullptr, &from, 0, SERVED);
        return *ours;
    }
    const int64_t start = is_recorded ? now() : 0;
    Attended result = at::cpu::_scaled_dot_product_flash_attention_for_cpu(query, key, value, dropout, is_causal, mask, scale);
    const int64_t nanoseconds = is_recorded ? now() - start : 0;
    const bool differs = ours && !x.agree(std::get<0>(*ours), std::get<0>(result));
    if (is_recorded || ours)
        note_call(is_recorded ? &x : nullptr, &from, nanoseconds, differs ? DIFFERED : is_recorded ? HANDED_ON : AGREED);
    if (differs && should_show_difference())
        std::fprintf(stderr, "hostfit: PyTorch's attention of %ld queries to %ld keys differs\n", x.n, x.m);
    return result;
}

// It needs the storage's deleter for itself.
at::Tensor lazy_clone(const at::Tensor &tensor)
{
    if (tensor.has_storage())
        stop_watch(tensor);
    return at::native::_lazy_clone(tensor);
}

bool is_replaced(const char *name)
{
    const std::string state = c10::Dispatcher::singleton().findSchemaOrThrow(name, "").dumpState();
    return state.find("\nCPU (inactive)") != std::string::npos;
}

__attribute__((destructor)) void report()
{
    const long differed = tally.calls[DIFFERED], checked = tally.calls[AGREED] + differed;
    const long served = tally.calls[SERVED] + checked, forwarded = tally.calls[FORWARDED] + tally.calls[HANDED_ON];
    if (modes.is_checking && checked)
        std::fprintf(stderr, "hostfit: checked %ld of PyTorch's products, and %ld differed\n", checked, differed);
    if (modes.is_reporting && served + forwarded)
        std::fprintf(stderr, "hostfit: served %ld of PyTorch's products, %ld of them from copies, and left it %ld\n",
                     served, tally.from_copies, forwarded);
}

} // namespace

// The rules come first. Only a scan changes them later, and it has a single thread.

PUBLIC void hostfit_torch_serve(const box *boxes, const uint32_t *starts, int varying_in_use, int bucket_bits)
{
    static auto &own_boxes = *new std::vector<box>;
    static auto &own_starts = *new std::vector<uint32_t>;
    own_starts.assign(starts, starts + (1 << bucket_bits) + 1), own_boxes.assign(boxes, boxes + own_starts.back());
    table = {own_boxes.data(), own_starts.data(), varying_in_use, bucket_bits};
}

PUBLIC void hostfit_torch_copy(int64_t fingerprint, hostfit_type type, double allowed_error, int64_t checksum)
{
    chosen.layers.emplace(fingerprint, Layer{type, allowed_error, checksum});
}

// Returns the fingerprint of the weights in `left @ right`.
PUBLIC int64_t hostfit_torch_fingerprint(c10::TensorImpl *left, c10::TensorImpl *right)
{
    using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
    const at::TensorBase tensors[] = {at::TensorBase(Pointer::reclaim_copy(left)), at::TensorBase(Pointer::reclaim_copy(right))};
    const Call x(tensors[0], tensors[1], 2, 2);
    return x.is_plain && looks_like_a_layer(x) ? fingerprint_of(x) : 0;
}

PUBLIC int64_t hostfit_torch_checksum(const char *weights, size_t bytes) { return checksum_of(weights, bytes); }

PUBLIC int64_t hostfit_torch_bytes_in_copies() { return bytes_in_copies; }

// The kernels may be null. Returns null, or why it cannot start.
PUBLIC const char *hostfit_torch_start(const char *kernels_path, const char *python, bool is_for_a_scan, bool is_for_a_fit)
{
    if (is_replaced("aten::addmm") || is_replaced("aten::mm") || is_replaced("aten::bmm"))
        return "another extension has replaced its matrix products";
    if (kernels_path && !kernels.load(kernels_path))
        return dlerror();
    start_watching(PYTORCH_DOOR);
    is_scanning = is_for_a_scan, records_layers = is_for_a_fit;
    if (const product none{}; modes.is_recording) {
        const source from{"python", python};
        notes_on(&none, &from, FORWARDED); // which tells a fit that this was loaded, and by which Python
    }
    pthread_atfork([] { watch_lock.lock(); }, [] { watch_lock.unlock(); }, [] { page_table.leave_the_parent(), watch_lock.unlock(); });

    struct : c10::WarningHandler {
        void process(const c10::Warning &) override {}
    } silence; // PyTorch warns of each kernel that is replaced
    const c10::WarningUtils::WarningHandlerGuard quietly(&silence);
    torch::Library &library = *new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CPU, "hostfit", 0);
    library.impl("addmm", TORCH_FN(addmm)).impl("mm", TORCH_FN(mm)).impl("bmm", TORCH_FN(bmm)).impl("mv", TORCH_FN(mv));
    if (!is_replaced("aten::_scaled_dot_product_flash_attention_for_cpu"))
        library.impl("_scaled_dot_product_flash_attention_for_cpu", TORCH_FN(attend));
    library.impl("_lazy_clone", TORCH_FN(lazy_clone));
    return nullptr;
}
