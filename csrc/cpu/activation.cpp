// Dropout, alone and fused with a bias and the exact GELU.
#include "tile.h"

namespace tsbias {
namespace {

// Calls `body(row, mask)` for each row of a matrix, in parallel.
template <typename Body>
void parallel_rows(const View& x, const Dropout& dropout, const Body& body) {
  parallel_for(0, x.size[0], grain(x.size[1]), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row, Mask(dropout, row));
  });
}

}  // namespace

void apply_dropout(View x, float rate, View seed, View out) {
  parallel_rows(x, Dropout(rate, seed), [&](int64_t row, const Mask mask) {
    const Row from = rows_of(x)[row], to = rows_of(out)[row];
    for (int64_t i = 0; i < from.width; i += kLanes) to.store(i, mask.apply(i, from.load(i)));
  });
}

void gelu_forward(View hidden, View bias, float rate, View seed, View out) {
  const Buffer offsets = row_or_zeros(bias, hidden.size[1]);
  parallel_rows(hidden, Dropout(rate, seed), [&](int64_t row, const Mask mask) {
    const Row from = rows_of(hidden)[row], to = rows_of(out)[row];
    const Tile offset = offsets;
    for (int64_t i = 0; i < from.width; i += kLanes) {
      to.store(i, mask.apply(i, gelu(from.load(i) + offset.get(0, i)).value));
    }
  });
}

void gelu_backward(View grad, View hidden, View bias, float rate, View seed, View grad_hidden,
                   View grad_bias) {
  const int64_t width = hidden.size[1];
  const Buffer offsets = row_or_zeros(bias, width);
  const Dropout dropout(rate, seed);
  sum_over_rows(hidden.size[0], width, {grad_bias}, [&](int64_t begin, int64_t end, Tile sums) {
    const Tile offset = offsets;
    for (int64_t row = begin; row < end; ++row) {
      const Row upstream = rows_of(grad)[row], from = rows_of(hidden)[row];
      const Row to = rows_of(grad_hidden)[row];
      const Mask mask(dropout, row);
      for (int64_t i = 0; i < from.width; i += kLanes) {
        const Vec slope = gelu(from.load(i) + offset.get(0, i)).slope;
        const Vec result = mask.apply(i, upstream.load(i) * slope);
        to.store(i, result);
        sums.set(0, i, sums.get(0, i) + result);
      }
    }
  });
}

}  // namespace tsbias
