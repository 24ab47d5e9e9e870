// Vectors of floats, and rows of tensors of any floating-point type read and written as such.
#pragma once

#include <ATen/Parallel.h>
#include <ATen/cpu/vec/vec.h>
// These two include each other, and only this order compiles on every tier.
#include <ATen/cpu/vec/functional.h>
#include <torch/csrc/stable/c/shim.h>

#include <algorithm>
#include <new>

#include "arithmetic.h"
#include "kernels.h"

namespace tsbias {

using Vec = at::vec::Vectorized<float>;
constexpr int64_t kLanes = Vec::size();

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// Runs `body(begin, end)` on torch's own threads. at::parallel_for would be compiled here, against
// the compiler's OpenMP; Clang's is not torch's, and the two pools then spin on each other's cores.
template <typename Body>
void parallel_for(int64_t begin, int64_t end, int64_t grain, Body body) {
  const auto run = [](int64_t from, int64_t to, void* work) {
    (*static_cast<Body*>(work))(from, to);
  };
  if (torch_parallel_for(begin, end, grain, run, &body))
    throw std::bad_alloc();  // all that can fail
}

// How many tasks of this many elements are worth a thread.
inline int64_t grain(int64_t elements) { return ceil_div(16384, elements); }

TSBIAS_INLINE float sum_lanes(const Vec& x) {
  return at::vec::vec_reduce_all<float>([](Vec& a, Vec& b) { return a + b; }, x);
}

template <>
struct Math<Vec> {
  TSBIAS_INLINE static Vec exp(const Vec& x) { return x.exp_u20(); }  // drops NaN
  // Near zero, where the exponentials cancel, it is Taylor's series. So it is for NaN, which stays.
  TSBIAS_INLINE static Vec tanh(const Vec& x) {
    const Vec one(1.f), square = x * x, growth = exp(at::vec::clamp_max(x + x, Vec(40.f)));
    Vec series(62.f / 2835);
    for (float term : {-17.f / 315, 2.f / 15, -1.f / 3, 1.f}) series = series * square + Vec(term);
    return Vec::blendv(x * series, (growth - one) / (growth + one), square > Vec(0.09f));
  }
  TSBIAS_INLINE static Vec sin(const Vec& x) { return x.sin(); }
  TSBIAS_INLINE static Vec cos(const Vec& x) { return x.cos(); }
  TSBIAS_INLINE static Vec abs(const Vec& x) { return x.abs(); }
  TSBIAS_INLINE static Vec where_negative(const Vec& x, const Vec& then, const Vec& otherwise) {
    return Vec::blendv(otherwise, then, x < Vec(0.f));
  }
};

// `width` adjacent elements of a tensor. Lanes past them load as zero and are not stored.
struct Row {
  void* data;
  Dtype dtype;
  int64_t width;

  Row(void* data, Dtype dtype, int64_t width) : data(data), dtype(dtype), width(width) {}

  // A missing tensor gives a row that must not be read.
  Row(const View& view, int64_t offset, int64_t width)
      : Row(view ? Row(view.data, view.dtype, width).moved(offset) : Row(nullptr, {}, 0)) {}

  TSBIAS_INLINE Row moved(int64_t elements) const {
    return {static_cast<char*>(data) + elements * (dtype == Dtype::float32 ? 4 : 2), dtype, width};
  }

  TSBIAS_INLINE Vec load(int64_t i) const {
    if (dtype == Dtype::float32) return load_as<float>(i);
    if (dtype == Dtype::bfloat16) return at::vec::convert<float>(load_as<c10::BFloat16>(i));
    return at::vec::convert<float>(load_as<c10::Half>(i));
  }

  TSBIAS_INLINE void store(int64_t i, const Vec& x) const {
    if (dtype == Dtype::float32) return store_as<float>(i, x);
    if (dtype == Dtype::bfloat16) return store_as(i, at::vec::convert<c10::BFloat16>(x));
    store_as(i, at::vec::convert<c10::Half>(x));
  }

 private:
  template <typename T>
  TSBIAS_INLINE at::vec::Vectorized<T> load_as(int64_t i) const {
    const T* from = static_cast<const T*>(data) + i;
    if (C10_LIKELY(i + kLanes <= width)) return at::vec::Vectorized<T>::loadu(from, kLanes);
    return at::vec::Vectorized<T>::loadu(from, width - i);
  }

  template <typename T>
  TSBIAS_INLINE void store_as(int64_t i, const at::vec::Vectorized<T>& x) const {
    T* to = static_cast<T*>(data) + i;
    if (C10_LIKELY(i + kLanes <= width)) return x.store(to, kLanes);
    x.store(to, width - i);
  }
};

// Rows along a tensor's axis.
struct Rows {
  Row first;
  int64_t stride;

  Rows(const View& view, int axis, int64_t offset, int64_t width)
      : first(view, offset, width), stride(view.stride[axis]) {}

  TSBIAS_INLINE Row operator[](int64_t index) const { return first.moved(index * stride); }

  // A row of a pass that goes on in this direction. Rows are short and far apart, which the
  // hardware's own prefetching follows badly.
  TSBIAS_INLINE Row streamed(int64_t index, int64_t direction = 1) const {
    const Row ahead = (*this)[index + direction * 12];
    const char* end = static_cast<char*>(ahead.moved(ahead.width).data);
    for (auto* line = static_cast<char*>(ahead.data); line < end; line += 64) {
      __builtin_prefetch(line);
    }
    return (*this)[index];
  }
};

// The rows of a matrix [N, D].
inline Rows rows_of(const View& matrix) { return {matrix, 0, 0, matrix.size[1]}; }

// The work on [B, L, D] tensors, cut into strips of channels whose whole length stays in cache.
struct Strip {
  static constexpr int64_t kWidth = 128;
  int64_t item, column, width;

  Strip(int64_t task, int64_t channels)
      : item(task / per_item(channels)),
        column(task % per_item(channels) * kWidth),
        width(std::min(kWidth, channels - column)) {}

  static int64_t per_item(int64_t channels) { return ceil_div(channels, kWidth); }

  // The strip's rows along axis 1; `part` picks a spectrum's real or imaginary ones.
  Rows of(const View& view, int64_t part = 0) const {
    return {view, 1, view.offset(item, 0, part) + column, width};
  }
};

// Runs `body(begin, end, widest)` on ranges of the strips of a [B, L, D] tensor, in parallel.
template <typename Body>
void parallel_strips(const View& x, const Body& body) {
  const int64_t widest = std::min(Strip::kWidth, x.size[2]);
  parallel_for(0, x.size[0] * Strip::per_item(x.size[2]), grain(x.size[1] * widest),
               [&](int64_t begin, int64_t end) { body(begin, end, widest); });
}

// One row of a dropout mask, from `column` on.
class Mask {
 public:
  Mask(const Dropout& dropout, int64_t row, int64_t column = 0)
      : dropout_(dropout), key_(dropout.key(row) + static_cast<uint32_t>(column)) {}

  TSBIAS_INLINE Vec apply(int64_t i, const Vec& x) const {
    if (dropout_.threshold == 0) return x;
    Words lane;
    for (uint32_t index = 0; index < kLanes; ++index) lane[index] = index;
    const Words bits = Dropout::bits(key_, lane + static_cast<uint32_t>(i));
    const Words factor =
        (Words)(bits >= dropout_.threshold) & c10::bit_cast<uint32_t>(dropout_.scale);
    return x * Vec::loadu(&factor);
  }

 private:
  using Words = uint32_t __attribute__((vector_size(kLanes * 4), may_alias));
  Dropout dropout_;
  uint32_t key_;
};

}  // namespace tsbias
