// What each device provides beside its kernels. Unlike them, these see torch's tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>
#include <vector>

#include "view.h"

namespace tsbias {

inline Dtype dtype_of(const at::Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kFloat:
      return Dtype::float32;
    case at::kBFloat16:
      return Dtype::bfloat16;
    case at::kHalf:
      return Dtype::float16;
    case at::kLong:
      return Dtype::int64;
    default:
      TORCH_CHECK_TYPE(false, "tsbias kernels take float32, bfloat16 or float16, got ",
                       tensor.scalar_type());
  }
}

inline View view_of(const at::Tensor& tensor) {
  // Kernels write only to new results, so a lazily copied input need not be materialised.
  View view{const_cast<void*>(tensor.const_data_ptr()), dtype_of(tensor), tensor.get_device()};
  std::copy(tensor.sizes().begin(), tensor.sizes().end(), view.size);
  std::copy(tensor.strides().begin(), tensor.strides().end(), view.stride);
  return view;
}

// The names of the ops that the device serves; Python sends the others to their fallbacks.
std::vector<std::string> served_ops();

// A new tensor on the device of `like`.
at::Tensor empty(const at::Tensor& like, const std::vector<int64_t>& shape, at::ScalarType dtype);

// The CPU alone has these three. On a GPU, torch's allocator and cuBLAS do their work.
void empty_cache();
void pool_all_tensors();
// out = left · right + bias
void matrix_product(const at::Tensor& left, const at::Tensor& right,
                    const std::optional<at::Tensor>& bias, at::Tensor out);

}  // namespace tsbias
