// The arithmetic on single elements, written once for floats and for vectors of them.
#pragma once

#include <cmath>

#include "view.h"

namespace tsbias {

// exp, tanh, sin, cos, abs and where_negative, for one type of number.
template <typename T>
struct Math;

template <typename T>
struct Complex {
  T real, imag;
};

template <typename T>
TSBIAS_INLINE Complex<T> operator+(const Complex<T>& a, const Complex<T>& b) {
  return {a.real + b.real, a.imag + b.imag};
}

template <typename T>
TSBIAS_INLINE Complex<T> operator-(const Complex<T>& a, const Complex<T>& b) {
  return {a.real - b.real, a.imag - b.imag};
}

template <typename T>
TSBIAS_INLINE Complex<T> operator*(const Complex<T>& a, const Complex<T>& b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

// a · conj(b)
template <typename T>
TSBIAS_INLINE Complex<T> times_conjugate(const Complex<T>& a, const Complex<T>& b) {
  return {a.real * b.real + a.imag * b.imag, a.imag * b.real - a.real * b.imag};
}

// tanh of the complex number if `whole`, in a form that cannot overflow; else of each part.
template <typename T>
TSBIAS_INLINE Complex<T> squash(const Complex<T>& z, bool whole) {
  const T tanh = Math<T>::tanh(z.real);
  if (!whole) return {tanh, Math<T>::tanh(z.imag)};
  const T sin = Math<T>::sin(z.imag), cos = Math<T>::cos(z.imag);
  const T denominator = cos * cos + tanh * tanh * sin * sin;
  return {tanh / denominator, (T(1.f) - tanh * tanh) * sin * cos / denominator};
}

// The gradient through `squash`, given its result.
template <typename T>
TSBIAS_INLINE Complex<T> squash_gradient(const Complex<T>& grad, const Complex<T>& y, bool whole) {
  const T one(1.f);
  if (whole) return times_conjugate(grad, Complex<T>{one, T(0.f)} - y * y);
  return {grad.real * (one - y.real * y.real), grad.imag * (one - y.imag * y.imag)};
}

template <typename T>
struct Gelu {
  T value, slope;
};

// The normal distribution's tail is formula 7.1.26 of Abramowitz and Stegun, good to 1e-7. It
// shares its one exponential with the density.
template <typename T>
TSBIAS_INLINE Gelu<T> gelu(const T& x) {
  const T bell = Math<T>::exp(x * x * T(-0.5f));
  const T t = T(1.f) / (T(1.f) + T(0.231641888f) * Math<T>::abs(x));
  const T series =
      (((T(0.5307027145f) * t - T(0.7265760135f)) * t + T(0.7107068705f)) * t - T(0.142248368f)) *
          t +
      T(0.127414796f);
  const T tail = series * t * bell;
  const T below = Math<T>::where_negative(x, tail, T(1.f) - tail);
  return {x * below, below + x * bell * T(0.3989422804f)};
}

// A dropout mask as a function of the seed, the row and the column, so that nothing is stored.
struct Dropout {
  uint64_t seed;
  uint32_t threshold;  // an element is kept if its bits are at least this
  float scale;

  TSBIAS_INLINE Dropout(float rate, const View& seed_tensor)
      : seed(seed_tensor ? *seed_tensor.at<int64_t>() : 0),
        threshold(static_cast<uint32_t>(rate * 4294967295.0)),
        scale(rate < 1 ? 1 / (1 - rate) : 0) {}

  // SplitMix64's output for the row.
  TSBIAS_INLINE uint32_t key(int64_t row) const {
    uint64_t z = seed + static_cast<uint64_t>(row) * 0x9e3779b97f4a7c15u;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
    return static_cast<uint32_t>(z >> 32);
  }

  // A 32-bit mixer with Wellons's low-bias constants.
  template <typename Words>
  TSBIAS_INLINE static Words bits(uint32_t key, Words column) {
    Words z = column + key;
    z = (z ^ (z >> 16)) * 0x7feb352du;
    z = (z ^ (z >> 15)) * 0x846ca68bu;
    return z ^ (z >> 16);
  }
};

// The inverse rFFT's weight for a mode: all but zero and Nyquist also stand for their mirror image.
TSBIAS_INLINE float inverse_weight(int64_t mode, int64_t length) {
  return (2 * mode % length == 0 ? 1.f : 2.f) / length;
}

// How often the moving average at step t counts the first and the last step beyond their own turn.
struct Overhang {
  int64_t first, last;
};

TSBIAS_INLINE Overhang overhang(int64_t t, int64_t length, int64_t window) {
  const int64_t first = window / 2 - t, last = t + (window - 1) / 2 - (length - 1);
  return {first > 0 ? first : 0, last > 0 ? last : 0};
}

// Whether query i ranks above query j. NaN ranks first, so it reaches the output; ties go to the
// lower index.
TSBIAS_INLINE bool ranks_above(float score_i, int64_t i, float score_j, int64_t j) {
  const float a = score_i == score_i ? score_i : INFINITY;
  const float b = score_j == score_j ? score_j : INFINITY;
  return a > b || (a == b && i < j);
}

}  // namespace tsbias
