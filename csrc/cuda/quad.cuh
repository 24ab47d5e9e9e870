// Four floats side by side: what a thread loads, computes on and stores at once.
#pragma once

#include "arithmetic.h"
#include "queue.cuh"

namespace tsbias {

template <>
struct Math<float> {
  TSBIAS_INLINE static float exp(float x) { return expf(x); }
  TSBIAS_INLINE static float tanh(float x) { return tanhf(x); }
  TSBIAS_INLINE static float sin(float x) { return sinf(x); }
  TSBIAS_INLINE static float cos(float x) { return cosf(x); }
  TSBIAS_INLINE static float abs(float x) { return fabsf(x); }
  TSBIAS_INLINE static float where_negative(float x, float a, float b) { return x < 0 ? a : b; }
};

struct alignas(16) Quad {
  float lane[4];

  TSBIAS_DEVICE float& operator[](int i) { return lane[i]; }
  TSBIAS_DEVICE float operator[](int i) const { return lane[i]; }
};

template <typename Lane>
TSBIAS_DEVICE Quad each(const Lane& lane) {
  return {{lane(0), lane(1), lane(2), lane(3)}};
}

TSBIAS_DEVICE Quad operator+(const Quad& a, const Quad& b) {
  return {{a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]}};
}

TSBIAS_DEVICE Quad operator-(const Quad& a, const Quad& b) {
  return {{a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]}};
}

TSBIAS_DEVICE Quad operator*(const Quad& a, const Quad& b) {
  return {{a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]}};
}

TSBIAS_DEVICE Quad operator*(const Quad& a, float b) {
  return {{a[0] * b, a[1] * b, a[2] * b, a[3] * b}};
}

TSBIAS_DEVICE void operator+=(Quad& a, const Quad& b) { a = a + b; }

TSBIAS_DEVICE float sum_lanes(const Quad& a) { return (a[0] + a[1]) + (a[2] + a[3]); }

// `x`, with zeros from lane `count` on.
TSBIAS_DEVICE Quad first_lanes(const Quad& x, int64_t count) {
  return each([&](int i) { return i < count ? x[i] : 0.f; });
}

// Dropout whose seed stays on the GPU, so that a replayed graph reads a new one.
class Masks {
 public:
  Masks(float rate, const View& seed)
      : dropout_(rate, View{}), seed_(static_cast<const int64_t*>(seed.data)) {}

  TSBIAS_DEVICE Quad apply(int64_t row, int64_t column, const Quad& x) const {
    if (!seed_) return x;
    Dropout dropout = dropout_;
    dropout.seed = *seed_;
    const uint32_t key = dropout.key(row), first = static_cast<uint32_t>(column);
    return each([&](int i) {
      return x[i] * (Dropout::bits(key, first + i) >= dropout.threshold ? dropout.scale : 0.f);
    });
  }

 private:
  Dropout dropout_;
  const int64_t* seed_;
};

}  // namespace tsbias
