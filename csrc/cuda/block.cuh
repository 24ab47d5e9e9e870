// How a block finds its work, and how its threads share and add up values.
#pragma once

#include "kernels.h"
#include "matrix.cuh"

namespace tsbias {

// Each kernel's launch bounds also name a number of blocks, which fixes its budget of registers.
// Left to choose, the compiler spills some to fit one block more.
constexpr int kWarp = 32, kThreads = 256, kWarps = kThreads / kWarp;
constexpr unsigned kAllLanes = 0xffffffff;

#ifdef __CUDACC__
// The block's one T in shared memory.
template <typename T>
TSBIAS_DEVICE T& shared() {
  __shared__ T value;
  return value;
}

// The shared memory that the launch asked for.
template <typename T>
TSBIAS_DEVICE T* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char dynamic_bytes[];
  return reinterpret_cast<T*>(dynamic_bytes);
}
#else
using emulator::dynamic_shared;
using emulator::shared;
#endif

TSBIAS_DEVICE int lane_index() { return threadIdx.x % kWarp; }
TSBIAS_DEVICE int warp_index() { return threadIdx.x / kWarp; }

// Cuts `items` matrices into tiles, one for each block.
template <int kHeight, int kWidth>
class Tiles {
 public:
  struct Corner {
    int64_t item, row, column;
  };

  Tiles(int64_t items, int64_t rows, int64_t columns)
      : items_(items), down_(ceil_div(rows, kHeight)), across_(ceil_div(columns, kWidth)) {}

  Grid grid(int threads) const { return {items_ * down_ * across_, threads}; }

  TSBIAS_DEVICE Corner own() const {
    // A launch has under 2^31 blocks, and 64-bit division is slow.
    const unsigned down = static_cast<unsigned>(down_), across = static_cast<unsigned>(across_);
    const unsigned band = blockIdx.x / across;
    return {band / down, int64_t{band % down} * kHeight, int64_t{blockIdx.x % across} * kWidth};
  }

 private:
  int64_t items_, down_, across_;
};

// A tile's item, where items count through two axes and the second has `inner` entries.
struct Split {
  int64_t outer, inner;
};

TSBIAS_DEVICE Split split(int64_t item, int64_t inner) {
  const unsigned index = static_cast<unsigned>(item), size = static_cast<unsigned>(inner);
  return {index / size, index % size};
}

// Over each run of `kLanes` lanes. The whole warp must call it; every lane gets the result.
template <int kLanes = kWarp>
TSBIAS_DEVICE float warp_sum(float x) {
#pragma unroll
  for (int step = kLanes / 2; step > 0; step /= 2) x += __shfl_xor_sync(kAllLanes, x, step);
  return x;
}

TSBIAS_DEVICE float warp_max(float x) {
#pragma unroll
  for (int step = kWarp / 2; step > 0; step /= 2) x = fmaxf(x, __shfl_xor_sync(kAllLanes, x, step));
  return x;
}

// The sum of term(0) to term(count - 1), by one warp.
template <typename Term>
TSBIAS_DEVICE float warp_sum_of(int64_t count, const Term& term) {
  float sum = 0;
  for (int64_t i = lane_index(); i < count; i += kWarp) sum += term(i);
  return warp_sum(sum);
}

// Turns a logit of one row into its softmax. A warp makes it from the row's `count` logits.
class Softmax {
 public:
  template <typename Logit>
  TSBIAS_DEVICE Softmax(int64_t count, const Logit& logit) {
    float largest = -INFINITY;
    for (int64_t i = lane_index(); i < count; i += kWarp) largest = fmaxf(largest, logit(i));
    largest = warp_max(largest);
    largest_ = largest;
    share_ = 1 / warp_sum_of(count, [&](int64_t i) { return expf(logit(i) - largest); });
  }

  TSBIAS_DEVICE float operator()(float logit) const { return expf(logit - largest_) * share_; }

 private:
  float largest_, share_;
};

// A block of kThreads, as slices of `kAcross` threads that each work on other rows.
template <int kAcross>
struct Slices {
  static constexpr int kCount = kThreads / kAcross;

  TSBIAS_DEVICE static int index() { return threadIdx.x / kAcross; }
  TSBIAS_DEVICE static int place() { return threadIdx.x % kAcross; }

  template <typename T>
  struct Board {
    T values[kCount][kAcross];

    // Over the first `slices`, at this thread's place.
    TSBIAS_DEVICE T sum(int slices = kCount) const {
      T total = {};
      for (int slice = 0; slice < slices; ++slice) total += values[slice][place()];
      return total;
    }
  };

  // Shows each thread's value to all the others. A kernel may do so once.
  template <typename T>
  TSBIAS_DEVICE static const Board<T>& post(const T& value) {
    Board<T>& board = shared<Board<T>>();
    board.values[index()][place()] = value;
    __syncthreads();
    return board;
  }
};

// Adds up the rows of each item of `parts`, float32 [1 or 2, N, D], into a vector of any type.
void sum_rows(Queue& queue, const View& parts, const View& first, const View& second = {});

}  // namespace tsbias
