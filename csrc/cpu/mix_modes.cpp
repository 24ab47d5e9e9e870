// The Fourier block's weights: one complex matrix product for each mode and head.
#include "tile.h"

namespace tsbias {
namespace {

constexpr int kBatchAxis = 0;

Rows weight_rows(const View& weight, int64_t mode, int64_t head) {
  return {weight, 2, weight.offset(mode, head), weight.size[3]};
}

void load_interleaved(Rows from, const ComplexTile& to) {
  for (int64_t r = 0; r < to.real.rows; ++r) {
    const Row row = from[r];
    for (int64_t i = 0; i < to.real.columns; i += kLanes) {
      const Vec second = 2 * i + kLanes < row.width ? row.load(2 * i + kLanes) : Vec(0.f);
      const auto [real, imag] = at::vec::deinterleave2(row.load(2 * i), second);
      to.set(r, i, {real, imag});
    }
  }
}

void store_interleaved(const ComplexTile& from, Rows to) {
  for (int64_t r = 0; r < from.real.rows; ++r) {
    const Row row = to[r];
    for (int64_t i = 0; i < from.real.columns; i += kLanes) {
      const auto [first, second] = at::vec::interleave2(from.real.get(r, i), from.imag.get(r, i));
      row.store(2 * i, first);
      if (2 * i + kLanes < row.width) row.store(2 * i + kLanes, second);
    }
  }
}

}  // namespace

void mix_modes_forward(View spectrum, View weight, View mixed) {
  const int64_t batch = spectrum.size[0], heads = weight.size[1];
  const int64_t in_width = weight.size[2], out_width = weight.size[3] / 2;
  parallel_for(0, weight.size[0] * heads, 1, [&](int64_t begin, int64_t end) {
    const ComplexTile x(batch, in_width), w(in_width, out_width), y(batch, out_width);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t mode = task / heads, head = task % heads;
      x.load(spectrum, kBatchAxis, mode, head);
      load_interleaved(weight_rows(weight, mode, head), w);
      multiply(x, w, y);
      y.store(mixed, kBatchAxis, mode, head);
    }
  });
}

void mix_modes_backward(View grad, View spectrum, View weight, View grad_spectrum,
                        View grad_weight) {
  const int64_t batch = spectrum.size[0], heads = weight.size[1];
  const int64_t in_width = weight.size[2], out_width = weight.size[3] / 2;
  parallel_for(0, weight.size[0] * heads, 1, [&](int64_t begin, int64_t end) {
    const ComplexTile x(batch, in_width), g(batch, out_width);
    const ComplexTile w(in_width, out_width), w_across(out_width, in_width);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t mode = task / heads, head = task % heads;
      x.load(spectrum, kBatchAxis, mode, head);
      g.load(grad, kBatchAxis, mode, head);
      multiply(x.transposed(), g, w, 1, Conjugate::left);
      store_interleaved(w, weight_rows(grad_weight, mode, head));
      load_interleaved(weight_rows(weight, mode, head), w);
      transpose(w, w_across);
      multiply(g, w_across, x, 1, Conjugate::right);
      x.store(grad_spectrum, kBatchAxis, mode, head);
    }
  });
}

}  // namespace tsbias
