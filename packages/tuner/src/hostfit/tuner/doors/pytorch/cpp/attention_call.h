// Reads the operands of PyTorch's fused attention, and computes it.
//
// To the rules and the ledger it is the product of keys and queries: m counts the keys, n the queries,
// and k is the width of a head.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu_cpu_dispatch.h>
#include <ATen/ops/empty_like_native.h>

#include <cmath>

#include "call.h"

using Attended = std::tuple<at::Tensor, at::Tensor>; // the output, and the logarithm of each softmax's sum

// Older releases lay the output out in one way whatever the query, and give NaN where all keys are masked.
inline bool attends_as_the_kernels_do()
{
    static const bool does = [] {
        const at::Tensor x = at::detail::empty_cpu({1, 2, 2, 2}, at::kFloat);
        const at::Tensor mask = at::detail::empty_cpu({2, 2}, at::kFloat);
        std::fill_n(static_cast<float *>(x.mutable_data_ptr()), 8, 1.f);
        std::fill_n(static_cast<float *>(mask.mutable_data_ptr()), 4, -INFINITY);
        const auto [output, logarithms] = at::cpu::_scaled_dot_product_flash_attention_for_cpu(x, x, x, 0, false, mask);
        const auto first = [](const at::Tensor &each) { return *static_cast<const float *>(each.const_data_ptr()); };
        return output.is_contiguous() && logarithms.stride(1) == 1 && first(output) == 0 && first(logarithms) == 0;
    }();
    return does;
}

// It is not plain if it is left to PyTorch, as every mistake is.
struct AttentionCall : product {
    AttentionCall(const at::Tensor &query, const at::Tensor &key, const at::Tensor &value, bool is_causal,
                  const std::optional<at::Tensor> &mask, std::optional<double> scale)
        : product{}, query(query)
    {
        const at::ScalarType type = query.scalar_type();
        const auto number = number_of(type);
        const auto has_rows = [&](const at::Tensor &x) {
            return is_ordinary(x, type) && x.dim() == 4 && x.numel() && x.stride(3) == 1 && x.stride(2) >= x.size(3);
        };
        if (!number || !has_rows(query) || !has_rows(key) || !has_rows(value) || key.sizes() != value.sizes() ||
            key.size(0) != query.size(0) || key.size(3) != query.size(3) || query.size(1) % key.size(1))
            return;
        m = key.size(2), n = query.size(2), k = query.size(3), batch = query.size(0) * query.size(1);
        types = {*number, *number, *number, F32}, a_along_k = b_along_k = true, a = b = &no_address;
        call = {query.size(0), query.size(1), n, m, k, query.size(1) / key.size(1), heads_of(query), heads_of(key), heads_of(value)};
        call.scale = scale.value_or(1 / std::sqrt(double(k))), call.is_causal = is_causal;
        is_plain = std::isnormal(call.scale) && (!mask || (!is_causal && read_mask(*mask))) && attends_as_the_kernels_do();
    }
    AttentionCall(const AttentionCall &) = delete;

    // Returns nothing if the kernels refuse, or if a score or a value is not finite: what follows from that is PyTorch's to say.
    std::optional<Attended> attend()
    {
        const at::Tensor output = at::native::empty_like(query, query.scalar_type(), at::kStrided, at::kCPU);
        const at::Tensor logarithms = at::detail::empty_strided_cpu({call.samples, call.heads, n}, {n * call.heads, 1, call.heads}, at::kFloat);
        std::vector<float> sums(logarithms.numel());
        call.output = heads_of(output), call.largest = static_cast<float *>(logarithms.mutable_data_ptr()), call.sums = sums.data();
        if (!kernels.attend || (output.stride(3) != 1 && k > 1) || kernels.attend(&call))
            return std::nullopt;
        bool is_finite = true;
        for (size_t at = 0; at < sums.size(); at++)
            is_finite &= std::isfinite(call.largest[at] += std::log(sums[at]));
        const heads out = call.output;
        for (int64_t head = 0; head < batch; head++) // its last query has multiplied every value that counts
            for (int64_t p = 0, first = head / call.heads * out.sample + head % call.heads * out.head + (n - 1) * out.row; p < k; p++)
                is_finite &= is_finite_at(types.c, out.data, first + p);
        return is_finite ? std::optional(Attended{output, logarithms}) : std::nullopt;
    }

    // Whether rounding explains how two outputs differ. PyTorch rounds the softmax to their type too.
    bool agree(const at::Tensor &ours, const at::Tensor &theirs) const
    {
        if (ours.strides() != theirs.strides())
            return false;
        product outputs{};
        void *const address = const_cast<void *>(theirs.const_data_ptr());
        outputs.types = {types.c, types.c, types.c, F64}, outputs.a = outputs.b = &no_address, outputs.c = &address;
        outputs.m = outputs.ldc = k, outputs.n = batch * n, outputs.batch = 1;
        return difference_from(&outputs, ours.const_data_ptr(), nullptr).to_size <= 1e-4 + 4 * traits[types.c].rounding;
    }

private:
    static heads heads_of(const at::Tensor &x)
    {
        const auto step = [&](int axis) { return x.dim() + axis < 0 || x.size(axis) == 1 ? 0 : x.stride(axis); };
        return {const_cast<void *>(x.const_data_ptr()), traits[*number_of(x.scalar_type())].code, step(-4), step(-3), step(-2)};
    }

    bool read_mask(const at::Tensor &mask)
    {
        const int64_t whole[] = {call.samples, call.heads, n};
        if (!(is_ordinary(mask, query.scalar_type()) || is_ordinary(mask, at::kFloat)) || (mask.dim() != 2 && mask.dim() != 4) ||
            mask.size(-1) != m || mask.stride(-1) != 1)
            return false;
        for (int axis = -mask.dim(); axis < -1; axis++)
            if (mask.size(axis) != 1 && mask.size(axis) != whole[axis + 4])
                return false;
        call.mask = heads_of(mask);
        return true;
    }

    const at::Tensor &query;
    attention call{};
    const void *const no_address = nullptr;
};
