// For kernels that read each step of a series many times. A block holds a few channels of one item
// at every step: in shared memory, or in scratch where the series is too long for that.
#pragma once

#include "block.cuh"

namespace tsbias {

struct Strips {
  int64_t items, length, per_item;
  int quads = 8;  // across a strip
  View overflow;

  Strips(Queue& queue, int64_t items, int64_t length, int64_t channels)
      : items(items), length(length) {
    constexpr int64_t kSharedQuads = 48 * 1024 / sizeof(Quad);
    while (quads > 1 && 2 * quads >= channels) quads /= 2;
    // Under two quads, a row of a strip would fill only half of a memory transaction.
    const bool fits = length * std::min(quads, 2) <= kSharedQuads;
    while (fits && length * quads > kSharedQuads) quads /= 2;
    per_item = ceil_div(channels, 4 * quads);
    if (!fits) overflow = queue.scratch({items * per_item, length * quads * 4});
  }

  Grid grid() const {
    return {items * per_item, kThreads, overflow ? 0 : length * quads * sizeof(Quad)};
  }
};

// A thread's quad of channels. It takes every `stride`-th step from `first` on, and can read all.
class Strip {
 public:
  int64_t item, index, column, length;
  int first, stride;

  TSBIAS_DEVICE explicit Strip(const Strips& strips)
      : length(strips.length),
        first(threadIdx.x / strips.quads),
        stride(kThreads / strips.quads),
        quads_(strips.quads) {
    const Split place = split(blockIdx.x, strips.per_item);
    const int quad = threadIdx.x % quads_;
    item = place.outer;
    index = place.inner;
    column = 4 * (index * quads_ + quad);
    steps_ =
        quad + (strips.overflow ? reinterpret_cast<Quad*>(strips.overflow.at<float>(blockIdx.x))
                                : dynamic_shared<Quad>());
  }

  // Sets each step t to step(t, a quad of each matrix).
  template <typename Step, typename... Matrices>
  TSBIAS_DEVICE void fill(const Step& step, const Matrices&... matrices) const {
    const auto put = [&](int64_t t, const auto&... quads) {
      steps_[t * quads_] = step(t, quads...);
    };
    for_rows({first, length, stride, column}, put, matrices...);
    __syncthreads();
  }

  TSBIAS_DEVICE Quad operator[](int64_t t) const { return steps_[t * quads_]; }

 private:
  int quads_;
  Quad* steps_;
};

}  // namespace tsbias
