// The circular correlation of q and k, averaged over channels: the sums along the diagonals of
// k · qᵀ. That is quadratic in the length, so Python sends long series to cuFFT.
#include "product.cuh"

namespace tsbias {
namespace {

using Slice = Slices<16>;
using LagTiles = Tiles<1, 16>;

__global__ void __launch_bounds__(kProductThreads, 4)
    pairs_kernel(ProductTiles tiles, View q, View k, View pairs) {
  const auto tile = tiles.own();
  store_tile<Real>(item_of(k, tile.item), transposed(item_of(q, tile.item)), q.size[2], tile.row,
                   tile.column, 1.f / q.size[2], item_of(floats(pairs), tile.item));
}

__global__ void __launch_bounds__(kThreads, 4)
    diagonals_kernel(LagTiles tiles, View pairs, View correlation) {
  const auto tile = tiles.own();
  const int64_t lag = tile.column + Slice::place(), length = pairs.size[2];
  float sum = 0;
  for (int64_t t = Slice::index(); lag < length && t < pairs.size[1]; t += Slice::kCount) {
    sum += *pairs.at<float>(tile.item, t, t + lag < length ? t + lag : t + lag - length);
  }
  const auto& board = Slice::post(sum);
  if (Slice::index() == 0 && lag < length) *correlation.at<float>(tile.item, lag) = board.sum();
}

}  // namespace

void mean_correlation(View q, View k, View correlation) {
  Queue queue(q);
  const View pairs = queue.scratch({q.size[0], k.size[1], q.size[1]});
  const ProductTiles tiles(q.size[0], k.size[1], q.size[1]);
  queue.launch(pairs_kernel, tiles.grid(kProductThreads), tiles, q, k, pairs);
  const LagTiles lags(q.size[0], 1, q.size[1]);
  queue.launch(diagonals_kernel, lags.grid(kThreads), lags, pairs, correlation);
}

}  // namespace tsbias
