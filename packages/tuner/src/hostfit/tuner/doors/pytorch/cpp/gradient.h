// Gradients never come from a copy.
#pragma once

#include <ATen/SavedTensorHooks.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/autograd/forward_grad.h>

namespace torch::autograd {
TORCH_API int get_current_graph_task_id(); // its header takes long to compile
}

// Whether this call may be part of a gradient. The tensors cannot tell, as torch.func has unwrapped them.
inline bool serves_a_gradient()
{
    const bool is_in_backward = torch::autograd::get_current_graph_task_id() != -1;
    const bool is_in_function = !c10::InferenceMode::is_enabled() && !c10::AutogradState::get_tls_state().get_fw_grad_mode();
    const bool is_in_func_grad = !at::SavedTensorDefaultHooks::is_enabled(); // it also works under no_grad
    return c10::GradMode::is_enabled() || is_in_backward || is_in_function || is_in_func_grad ||
           torch::autograd::ForwardADLevel::try_get_by_idx(0);
}
