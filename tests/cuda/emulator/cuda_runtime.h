// A stand-in for CUDA, so that the kernels' own source runs on the host. runtime.cpp has the rules.
#pragma once

#include <math.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
  unsigned x;
  dim3(unsigned x = 1) : x(x) {}
};

struct alignas(8) uint2 {
  unsigned x, y;
};

struct alignas(16) float4 {
  float x, y, z, w;
};

extern dim3 blockIdx, threadIdx;

using cudaStream_t = void*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration };

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

namespace emulator {

cudaError_t run_grid(const cudaLaunchConfig_t& config, void (*thread)(void*), void* call);

// Waits for the whole warp, and returns the word that each lane gave.
const uint64_t* exchange(unsigned mask, uint64_t word);

// The first use in each block fills the memory with NaN.
void enter_shared(void* memory, size_t bytes, uint64_t& last_block);
void* dynamic_memory();

template <typename T>
T& shared() {
  static T value;
  static uint64_t last_block;
  enter_shared(&value, sizeof value, last_block);
  return value;
}

template <typename T>
T* dynamic_shared() {
  return static_cast<T*>(dynamic_memory());
}

}  // namespace emulator

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  auto call = [&] { kernel(arguments...); };
  return emulator::run_grid(
      *config, [](void* erased) { (*static_cast<decltype(call)*>(erased))(); }, &call);
}

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "invalid configuration argument"; }

// The line tells one barrier from another.
void __syncthreads(int line = __builtin_LINE());

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int step) {
  uint64_t word = 0;
  std::memcpy(&word, &value, sizeof value);
  std::memcpy(&value, emulator::exchange(mask, word) + (threadIdx.x % 32 ^ step), sizeof value);
  return value;
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  const uint64_t* votes = emulator::exchange(mask, vote);
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= votes[lane] << lane;
  return lanes;
}

template <typename T>
void __stwb(T* address, const T& value) {
  *address = value;
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline float __uint_as_float(uint32_t x) { return __builtin_bit_cast(float, x); }
inline uint32_t __float_as_uint(float x) { return __builtin_bit_cast(uint32_t, x); }

inline void sincospif(float x, float* sine, float* cosine) {
  *sine = x == rintf(x) ? 0 : sin(M_PI * x);
  *cosine = cos(M_PI * x);
}
