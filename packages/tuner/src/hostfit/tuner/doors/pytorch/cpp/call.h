// Reads PyTorch's operands as a product of the kernels, and computes it.
//
// PyTorch's `left @ right` is row-major, so it is the column-major product with `right` as A. Then m
// counts a layer's outputs, k its inputs, and n the rows of a batch.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/TensorBase.h>
#include <dlfcn.h>

#include <algorithm>
#include <climits>
#include <optional>
#include <vector>

#include "hostfit_gemm.h"

extern "C" {
#include "attention.h"
#include "core.h"
#include "rules.h"
}

// The tuned library. It is loaded on its own, so that its sgemm takes no call from the program's BLAS.
inline struct Kernels {
    decltype(&hostfit_gemm_mixed) gemm;
    decltype(&hostfit_packed_bytes) packed_bytes;
    decltype(&hostfit_pack) pack;
    decltype(&hostfit_linear) linear;
    decltype(&hostfit_attention) attend;

    bool load(const char *path)
    {
        void *const library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        const auto find = [&]<class Function>(Function &function, const char *name) {
            return function = reinterpret_cast<Function>(dlsym(library, name));
        };
        // One for f32 alone has only the first, and a stored one may have only the others.
        const bool attends = library && find(attend, "hostfit_attention");
        return library && ((find(gemm, "hostfit_gemm_mixed") && find(packed_bytes, "hostfit_packed_bytes") &&
                            find(pack, "hostfit_pack") && find(linear, "hostfit_linear")) || attends);
    }
} kernels;

// An operand is a number of lines, each with k numbers.
struct Operand {
    int64_t lines, ld;
    bool along_k; // whether a line is contiguous; otherwise neighbouring lines are
};

inline std::optional<uint8_t> number_of(at::ScalarType type)
{
    return type == at::kFloat ? F32 : type == at::kHalf ? F16 : type == at::kBFloat16 ? std::optional<uint8_t>(BF16) : std::nullopt;
}

// Whether one of the types of `number_of` is finite at this place.
inline bool is_finite_at(int type, const void *numbers, int64_t at)
{
    const uint32_t exponent = type == F32 ? 0x7f800000 : type == F16 ? 0x7c00 : 0x7f80;
    return ((type == F32 ? static_cast<const uint32_t *>(numbers)[at] : static_cast<const uint16_t *>(numbers)[at]) & exponent) != exponent;
}

// Any other key means something that the kernels know nothing of, such as a negated view.
inline bool is_ordinary(const at::TensorBase &tensor, at::ScalarType type)
{
    using Key = c10::DispatchKey;
    static const uint64_t known =
        c10::DispatchKeySet{Key::CPU, Key::AutogradCPU, Key::ADInplaceOrView, Key::AutocastCPU}.raw_repr();
    return !(tensor.key_set().raw_repr() & ~known) && tensor.scalar_type() == type &&
           tensor.has_storage() && tensor.storage().data();
}

// A vector, which is one line, has no `line_axis`. The stride of an axis of length 1 means nothing.
inline std::optional<Operand> operand_of(const at::TensorBase &tensor, std::optional<int> line_axis, int k_axis)
{
    const int64_t lines = line_axis ? tensor.size(*line_axis) : 1, k = tensor.size(k_axis);
    const int64_t line_step = lines > 1 ? tensor.stride(*line_axis) : k, k_step = k > 1 ? tensor.stride(k_axis) : 1;
    if (std::min(lines, k) < 1 || std::max({lines, k, line_step, k_step}) > INT_MAX)
        return std::nullopt;
    if (k_step == 1 && line_step >= k)
        return Operand{lines, line_step, true};
    if ((line_step == 1 || lines == 1) && k_step >= lines)
        return Operand{lines, k_step, false};
    return std::nullopt;
}

// It points into itself, and so stays where it is made.
struct Call : product {
    const at::TensorBase *weights; // which are A
    hostfit_type type;
    at::DimVector shape; // of the result

    // It is not plain if it is left to PyTorch, as every mistake is: the error is then its own.
    Call(const at::TensorBase &left, const at::TensorBase &right, int left_axes, int right_axes,
         const at::TensorBase *added = nullptr)
        : product{}, weights(right_axes == 1 ? &left : &right)
    {
        const at::ScalarType given = left.scalar_type();
        if (!number_of(given) || !is_ordinary(left, given) || !is_ordinary(right, given) || left.dim() != left_axes ||
            right.dim() != right_axes)
            return;
        const bool is_vector = right_axes == 1, is_batch = right_axes == 3;
        const at::TensorBase &inputs = is_vector ? right : left;
        const auto first = is_vector ? operand_of(left, -2, -1) : operand_of(right, -1, -2);
        const auto second = is_vector ? operand_of(right, std::nullopt, -1) : operand_of(left, -2, -1);
        k = left.size(-1), batch = is_batch ? left.size(0) : 1;
        if (!first || !second || right.size(is_vector ? -1 : -2) != k || (is_batch && (!batch || right.size(0) != batch)))
            return;
        if (added && (!is_ordinary(*added, given) || added->dim() != 1 || added->size(0) != first->lines))
            return;
        const uint8_t number = *number_of(given);
        types = {number, number, number, F32}, type = hostfit_type(traits[number].code);
        m = ldc = first->lines, lda = first->ld, a_along_k = first->along_k;
        n = second->lines, ldb = second->ld, b_along_k = second->along_k;
        addresses[0] = weights->const_data_ptr(), addresses[1] = inputs.const_data_ptr();
        a = addresses, b = addresses + 1, c = &result_address, alpha = 1;
        is_strided = true, strides = {weights->stride(0), inputs.stride(0), m * n};
        const int64_t whole[] = {batch, n, m};
        shape.assign(whole + 3 - right_axes, whole + 3);
        added_tensor = added, is_plain = true;
    }
    Call(const Call &) = delete;

    const char *data() const { return static_cast<const char *>(*a); }

    // Reads A in place, unless it is given a packed copy. Returns an undefined tensor if it is left to PyTorch.
    at::TensorBase multiply(const void *packed)
    {
        read_bias();
        const at::TensorBase result = at::detail::empty_cpu(shape, weights->scalar_type());
        result_address = result.mutable_data_ptr();
        int error = packed ? kernels.linear(n, *b, type, ldb, packed, bias, *c, type, m) : 0;
        for (int64_t at = 0; !packed && !error && at < batch; at++) {
            void *matrices[3];
            product_at(this, at, matrices);
            error = kernels.gemm(a_along_k ? 'T' : 'N', b_along_k ? 'N' : 'T', m, n, k, 1, matrices[0], type, lda,
                                 matrices[1], type, ldb, 0, matrices[2], type, m, nullptr, bias);
        }
        return error || (packed && !has_finite_rows()) ? at::TensorBase() : result;
    }

    // Rounding makes small weights 0, and so infinity times them NaN. An input that is not finite spoils
    // every result of its row, so the first of each tells.
    bool has_finite_rows() const
    {
        bool is_finite = true;
        for (int64_t j = 0; j < n; j++)
            is_finite &= is_finite_at(types.c, *c, j * m);
        return is_finite;
    }

    difference compare(const at::TensorBase &ours, const at::TensorBase &theirs)
    {
        result_address = const_cast<void *>(theirs.const_data_ptr());
        return ours.defined() ? difference_from(this, ours.const_data_ptr(), nullptr) : difference{INFINITY, INFINITY, false};
    }

private:
    const void *addresses[2];
    void *result_address;
    const at::TensorBase *added_tensor;
    std::vector<float> widened_bias;

    template <class Number> void widen_bias()
    {
        widened_bias.resize(m), bias = widened_bias.data();
        const Number *const from = static_cast<const Number *>(added_tensor->const_data_ptr());
        for (int64_t i = 0, step = added_tensor->stride(0); i < m; i++)
            widened_bias[i] = from[i * step];
    }

    void read_bias()
    {
        if (added_tensor && types.a == F32 && added_tensor->stride(0) == 1)
            bias = static_cast<const float *>(added_tensor->const_data_ptr());
        else if (added_tensor)
            types.a == F32 ? widen_bias<float>() : types.a == F16 ? widen_bias<at::Half>() : widen_bias<at::BFloat16>();
    }
};
