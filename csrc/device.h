// What each device provides beside its kernels. Unlike them, these see torch's tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>
#include <vector>

namespace tsbias {

// The names of the ops that the device serves; Python sends the others to their fallbacks.
std::vector<std::string> served_ops();

// A new tensor on the device of `like`.
at::Tensor empty(const at::Tensor& like, const std::vector<int64_t>& shape, at::ScalarType dtype);

// The CPU alone has these two. On a GPU, torch's allocator and cuBLAS do their work.
void empty_cache();
// out = left · right + bias
void matrix_product(const at::Tensor& left, const at::Tensor& right,
                    const std::optional<at::Tensor>& bias, at::Tensor out);

}  // namespace tsbias
