// The second stage of a sum over many blocks. Its order is fixed, where that of atomics is not.
#include "block.cuh"

namespace tsbias {
namespace {

using Slice = Slices<8>;
using Columns = Tiles<1, 32>;

__global__ void __launch_bounds__(kThreads, 4)
    sum_rows_kernel(Columns tiles, View parts, View first, View second) {
  const auto tile = tiles.own();
  const Matrix rows = item_of(floats(parts), tile.item);
  const int64_t column = tile.column + 4 * Slice::place();
  Quad sum = {};
  for_rows(
      {Slice::index(), rows.rows, Slice::kCount, column},
      [&](int64_t, const Quad& part) { sum += part; }, rows);
  const auto& board = Slice::post(sum);
  if (Slice::index() > 0) return;
  (tile.item == 0 ? repeated(first) : repeated(second)).store(0, column, board.sum());
}

}  // namespace

void sum_rows(Queue& queue, const View& parts, const View& first, const View& second) {
  const Columns tiles(parts.size[0], 1, parts.size[2]);
  queue.launch(sum_rows_kernel, tiles.grid(kThreads), tiles, parts, first, second);
}

}  // namespace tsbias
