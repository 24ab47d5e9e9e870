// The GPU's stream and memory, both torch's.
#include "device.h"

#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAGuard.h>

#include "queue.cuh"
#include "served.cuh"

namespace tsbias {

std::vector<std::string> served_ops() { return {kServedOps.begin(), kServedOps.end()}; }

at::Tensor empty(const at::Tensor& like, const std::vector<int64_t>& shape, at::ScalarType dtype) {
  return at::empty(shape, like.options().dtype(dtype));
}

struct Queue::State {
  explicit State(c10::DeviceIndex device) : guard(device) {}

  c10::cuda::CUDAGuard guard;
  // Freed while kernels still run, which is safe: torch reuses memory only on the same stream.
  std::vector<at::Tensor> scratch;
};

Queue::Queue(const View& tensor) : state_(std::make_unique<State>(tensor.device)) {}

Queue::~Queue() = default;

cudaStream_t Queue::stream() const { return c10::cuda::getCurrentCUDAStream(); }

void* Queue::allocate(size_t bytes) {
  const auto options = at::TensorOptions(state_->guard.current_device()).dtype(at::kByte);
  return state_->scratch.emplace_back(at::empty({static_cast<int64_t>(bytes)}, options)).data_ptr();
}

}  // namespace tsbias
