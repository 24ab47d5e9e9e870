// A kernel's only way to the GPU. device.cpp implements it with torch, and the tests on the host.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <climits>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>

#include "view.h"

#define TSBIAS_DEVICE __device__ __forceinline__

namespace tsbias {

TSBIAS_INLINE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

struct Grid {
  int64_t blocks;
  int threads;
  size_t shared_bytes = 0;
};

// While it lives, the tensor's GPU is the current one, and work goes to torch's stream there.
class Queue {
 public:
  explicit Queue(const View& tensor);
  ~Queue();

  // Uninitialised float32 memory for this queue's launches. Each row starts on 16 bytes.
  View scratch(std::initializer_list<int64_t> shape) {
    View view;
    std::copy(shape.begin(), shape.end(), view.size);
    const int last = static_cast<int>(shape.size()) - 1;
    int64_t floats = ceil_div(view.size[last], 4) * 4;
    view.stride[last] = 1;
    for (int axis = last - 1; axis >= 0; --axis) {
      view.stride[axis] = floats;
      floats *= view.size[axis];
    }
    view.data = allocate(floats * sizeof(float));
    return view;
  }

  template <typename... Parameters, typename... Arguments>
  void launch(void (*kernel)(Parameters...), const Grid& grid, const Arguments&... arguments) {
    if (grid.blocks > INT_MAX) throw std::length_error("tsbias: too many blocks for one launch");
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
    config.blockDim = dim3(grid.threads);
    config.dynamicSmemBytes = grid.shared_bytes;
    config.stream = stream();
    const cudaError_t error = cudaLaunchKernelEx(&config, kernel, arguments...);
    if (error == cudaSuccess) return;
    cudaGetLastError();  // or torch would report it again, as its own
    throw std::runtime_error(std::string("a tsbias kernel failed to launch: ") +
                             cudaGetErrorString(error));
  }

 private:
  cudaStream_t stream() const;
  void* allocate(size_t bytes);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tsbias
