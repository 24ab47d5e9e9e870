// How a kernel sees a tensor. Kernels include nothing of torch's tensor library.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define TSBIAS_INLINE __host__ __device__ __forceinline__
#else
#define TSBIAS_INLINE inline __attribute__((always_inline))
#endif

namespace tsbias {

enum class Dtype : int { float32, bfloat16, float16, int64 };

// Up to four axes, of which the last has stride 1. A missing or empty tensor has no data.
struct View {
  void* data = nullptr;
  Dtype dtype = Dtype::float32;
  int device = -1;  // which GPU holds it
  int64_t size[4] = {1, 1, 1, 1};
  int64_t stride[4] = {0, 0, 0, 0};

  TSBIAS_INLINE explicit operator bool() const { return data != nullptr; }

  TSBIAS_INLINE int64_t offset(int64_t i, int64_t j = 0, int64_t k = 0) const {
    return i * stride[0] + j * stride[1] + k * stride[2];
  }

  // For a tensor whose type is fixed.
  template <typename T>
  TSBIAS_INLINE T* at(int64_t i = 0, int64_t j = 0, int64_t k = 0) const {
    return static_cast<T*>(data) + offset(i, j, k);
  }
};

// A tensor of any rank, as [its first axis, all the others].
struct FlatView : View {};

// An argument that only decides the shape or type of a result.
struct Unused {};

}  // namespace tsbias
