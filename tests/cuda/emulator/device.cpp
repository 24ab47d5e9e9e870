// Stands in for csrc/cuda/device.cpp. All memory starts as NaN, so that what a kernel fails to
// write shows, and each piece is an allocation of its own, so that AddressSanitizer guards its
// ends.
#include "device.h"

#include <ATen/ops/empty.h>

#include "cuda/queue.cuh"
#include "cuda/served.cuh"
#include "cuda_bf16.h"
#include "cuda_fp16.h"

namespace tsbias {

std::vector<std::string> served_ops() { return {kServedOps.begin(), kServedOps.end()}; }

at::Tensor empty(const at::Tensor&, const std::vector<int64_t>& shape, at::ScalarType dtype) {
  at::Tensor tensor = at::empty(shape, dtype);
  if (tensor.numel()) std::memset(tensor.data_ptr(), 0xff, tensor.nbytes());
  return tensor;
}

struct Queue::State {
  std::vector<at::Tensor> scratch;
};

Queue::Queue(const View& tensor) : state_(std::make_unique<State>()) {
  if (!tensor) throw std::invalid_argument("a missing tensor names no GPU");
}

Queue::~Queue() = default;

cudaStream_t Queue::stream() const { return nullptr; }

void* Queue::allocate(size_t bytes) {
  return state_->scratch.emplace_back(empty({}, {static_cast<int64_t>(bytes)}, at::kByte))
      .data_ptr();
}

}  // namespace tsbias

float __half2float(__half x) { return c10::Half(__half_as_ushort(x), c10::Half::from_bits()); }

__half __float2half_rn(float x) { return __ushort_as_half(c10::Half(x).x); }

float __bfloat162float(__nv_bfloat16 x) {
  return c10::BFloat16(__bfloat16_as_ushort(x), c10::BFloat16::from_bits());
}

__nv_bfloat16 __float2bfloat16_rn(float x) { return __ushort_as_bfloat16(c10::BFloat16(x).x); }
