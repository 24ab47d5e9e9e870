// A Stockham FFT in which each lane is a series of its own. Channels are adjacent in memory, so
// they are transformed over time with no transposing and no shuffles.
#pragma once

#include <numbers>
#include <vector>

#include "vector.h"

namespace tsbias {

class Fft {
 public:
  using Series = std::vector<Complex<Vec>>;

  // Whether `size` has no prime factor over 7.
  static bool takes(int64_t size) {
    for (int prime : {2, 3, 5, 7}) {
      while (size % prime == 0) size /= prime;
    }
    return size == 1;
  }

  explicit Fft(int64_t size) : size_(size), roots_(size) {
    for (int64_t n = 0; n < size; ++n) {
      const double angle = -2 * std::numbers::pi * n / size;
      roots_[n] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
    }
  }

  void transform(Series& x, Series& scratch) const {
    for (int64_t done = 1; done < size_; x.swap(scratch)) {
      const int64_t left = size_ / done;
      done *= left % 4 == 0   ? pass<4>(x.data(), scratch.data(), done)
              : left % 2 == 0 ? pass<2>(x.data(), scratch.data(), done)
              : left % 3 == 0 ? pass<3>(x.data(), scratch.data(), done)
              : left % 5 == 0 ? pass<5>(x.data(), scratch.data(), done)
                              : pass<7>(x.data(), scratch.data(), done);
    }
  }

 private:
  TSBIAS_INLINE Complex<Vec> root(int64_t n) const {
    return {Vec(roots_[n].real), Vec(roots_[n].imag)};
  }

  template <int Radix>
  TSBIAS_INLINE void butterfly(const Complex<Vec>* in, int64_t step, Complex<Vec>* out) const {
    if constexpr (Radix == 2) {
      out[0] = in[0] + in[step];
      out[1] = in[0] - in[step];
    } else if constexpr (Radix == 4) {
      const auto even_sum = in[0] + in[2 * step], even_gap = in[0] - in[2 * step];
      const auto odd_sum = in[step] + in[3 * step], odd_gap = in[step] - in[3 * step];
      out[0] = even_sum + odd_sum;
      out[1] = {even_gap.real + odd_gap.imag, even_gap.imag - odd_gap.real};
      out[2] = even_sum - odd_sum;
      out[3] = {even_gap.real - odd_gap.imag, even_gap.imag + odd_gap.real};
    } else {
      for (int j = 0; j < Radix; ++j) {
        out[j] = in[0];
        for (int k = 1; k < Radix; ++k) {
          out[j] =
              out[j] + (j ? in[k * step] * root(j * k % Radix * (size_ / Radix)) : in[k * step]);
        }
      }
    }
  }

  // Splits each of `done` interleaved transforms into Radix shorter ones.
  template <int Radix>
  int pass(const Complex<Vec>* __restrict in, Complex<Vec>* __restrict out, int64_t done) const {
    const int64_t step = size_ / Radix;
    for (int64_t start = 0; start < step; start += done) {
      Complex<Vec> twiddle[Radix], parts[Radix];
      for (int j = 1; j < Radix; ++j) twiddle[j] = root(j * start);
      for (int64_t n = 0; n < done; ++n) {
        butterfly<Radix>(in + start + n, step, parts);
        Complex<Vec>* to = out + Radix * start + n;
        to[0] = parts[0];
        for (int j = 1; j < Radix; ++j) to[j * done] = parts[j] * twiddle[j];
      }
    }
    return Radix;
  }

  int64_t size_;
  std::vector<Complex<float>> roots_;
};

}  // namespace tsbias
