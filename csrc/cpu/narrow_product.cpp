#include "narrow_product.h"

#include "tile.h"

namespace tsbias {
namespace {

constexpr int64_t kRows = 48;  // at a time, in the first-level cache

Rows rows_from(const View& matrix, int64_t first) {
  return {matrix, 0, matrix.offset(first), matrix.size[1]};
}

}  // namespace

void tall_product(View left, View right, bool across, View bias, View out) {
  const int64_t rows = left.size[0], depth = left.size[1], columns = out.size[1];
  const Buffer given(right.size[0], right.size[1]), turned(across ? depth : 0, columns);
  given.load(rows_of(right));
  if (across) transpose(given, turned);
  const Buffer offsets = row_or_zeros(bias, columns);
  parallel_for(0, ceil_div(rows, kRows), 4, [&](int64_t begin, int64_t end) {
    const Buffer inputs(kRows, depth), results(kRows, columns);
    const Tile offset = offsets, result = results;
    for (int64_t first = begin * kRows; first < end * kRows; first += kRows) {
      const int64_t count = std::min(kRows, rows - first);
      inputs.corner(count, depth).load(rows_from(left, first));
      multiply(inputs, across ? turned : given, result.corner(count, columns));
      const Rows to = rows_from(out, first);
      for (int64_t n = 0; n < count; ++n) {
        const Row row = to.streamed(n);
        for (int64_t i = 0; i < columns; i += kLanes) {
          row.store(i, result.get(n, i) + offset.get(0, i));
        }
      }
    }
  });
}

void deep_product(View left, View right, View out) {
  const int64_t height = out.size[0], width = out.size[1], stride = round_up(width, kLanes);
  const Buffer total(height, width);
  const View flat{total.data};
  sum_over_rows(left.size[0], height * stride, {flat}, [&](int64_t begin, int64_t end, Tile sums) {
    const Buffer lefts(kRows, height), rights(kRows, width);
    for (int64_t first = begin; first < end; first += kRows) {
      const int64_t count = std::min(kRows, end - first);
      lefts.corner(count, height).load(rows_from(left, first));
      rights.corner(count, width).load(rows_from(right, first));
      multiply(lefts.transposed(), rights.corner(count, width), {sums.data, height, width, stride},
               1, true);
    }
  });
  total.store(rows_of(out));
}

}  // namespace tsbias
