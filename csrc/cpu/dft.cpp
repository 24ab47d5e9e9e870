// The Fourier transform at chosen modes. Steps t and L - t have the same cosine and opposite sines,
// so their sum and their difference each need only half the basis.
#include <numbers>

#include "tile.h"

namespace tsbias {
namespace {

// exp(-2πi · mode · t / L), as [M, L/2 + 1].
ComplexTile half_basis(const View& modes, int64_t length, bool normalise) {
  std::vector<Complex<float>> circle(length);
  for (int64_t n = 0; n < length; ++n) {
    const double angle = 2 * std::numbers::pi * n / length;
    circle[n] = {static_cast<float>(std::cos(angle)),
                 2 * n == length ? 0.f : static_cast<float>(-std::sin(angle))};
  }
  ComplexTile basis(modes.size[0], length / 2 + 1);
  for (int64_t m = 0; m < basis.real.rows; ++m) {
    const int64_t mode = (*modes.at<int64_t>(m) % length + length) % length;
    const float weight = normalise ? inverse_weight(mode, length) : 1;
    for (int64_t t = 0, phase = 0; t < basis.real.columns; ++t) {
      basis.real[m][t] = weight * circle[phase].real;
      basis.imag[m][t] = weight * circle[phase].imag;
      phase += phase + mode < length ? mode : mode - length;
    }
  }
  return basis;
}

bool has_mirror(int64_t t, int64_t length) { return t > 0 && 2 * t != length; }

}  // namespace

void to_spectrum(View x, View modes, bool normalise, View spectrum) {
  const int64_t length = x.size[1], half = length / 2 + 1, count = modes.size[0];
  const ComplexTile basis = half_basis(modes, length, normalise);
  parallel_strips(x, [&](int64_t begin, int64_t end, int64_t widest) {
    const Buffer even(half, widest), odd(half, widest), part(count, widest);
    for (int64_t task = begin; task < end; ++task) {
      const Strip strip(task, x.size[2]);
      const Rows steps = strip.of(x);
      for (int64_t t = 0; t < half; ++t) {
        const bool paired = has_mirror(t, length);
        const Row early = steps.streamed(t), late = steps.streamed(paired ? length - t : t, -1);
        for (int64_t i = 0; i < strip.width; i += kLanes) {
          const Vec a = early.load(i), b = paired ? late.load(i) : Vec(0.f);
          even.set(t, i, a + b);
          odd.set(t, i, a - b);
        }
      }
      multiply(basis.real, even, part.corner(count, strip.width));
      part.store(strip.of(spectrum, 0));
      multiply(basis.imag, odd, part.corner(count, strip.width));
      part.store(strip.of(spectrum, 1));
    }
  });
}

void from_spectrum(View spectrum, View modes, Unused, bool normalise, Unused, View x) {
  const int64_t length = x.size[1], half = length / 2 + 1;
  const ComplexTile basis = half_basis(modes, length, normalise);
  parallel_strips(x, [&](int64_t begin, int64_t end, int64_t widest) {
    const Buffer even(half, widest), odd(half, widest), part(modes.size[0], widest);
    for (int64_t task = begin; task < end; ++task) {
      const Strip strip(task, x.size[2]);
      part.load(strip.of(spectrum, 0));
      multiply(basis.real.transposed(), part, even.corner(half, strip.width));
      part.load(strip.of(spectrum, 1));
      multiply(basis.imag.transposed(), part, odd.corner(half, strip.width));
      const Rows steps = strip.of(x);
      for (int64_t t = 0; t < half; ++t) {
        const bool paired = has_mirror(t, length);
        const Row early = steps.streamed(t), late = steps.streamed(paired ? length - t : t, -1);
        for (int64_t i = 0; i < strip.width; i += kLanes) {
          early.store(i, even.get(t, i) + odd.get(t, i));
          if (paired) late.store(i, even.get(t, i) - odd.get(t, i));
        }
      }
    }
  });
}

}  // namespace tsbias
