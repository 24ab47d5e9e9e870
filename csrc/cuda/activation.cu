// Dropout, alone and fused with a bias and the exact GELU.
#include "elementwise.cuh"

namespace tsbias {
namespace {

__global__ void __launch_bounds__(kThreads, 4)
    dropout_kernel(ElementTiles tiles, View x, Masks masks, View out) {
  const Walk walk = own_walk(tiles, x);
  const auto drop = [&](int64_t row, const Quad& input) {
    whole(out).store(row, walk.column, masks.apply(row, walk.column, input));
  };
  for_rows(walk, drop, whole(x));
}

__global__ void __launch_bounds__(kThreads, 4)
    gelu_kernel(ElementTiles tiles, View hidden, View bias, Masks masks, View out) {
  const Walk walk = own_walk(tiles, hidden);
  const Quad offset = repeated(bias)(0, walk.column);
  const auto activate = [&](int64_t row, const Quad& x) {
    const Quad y = each([&](int i) { return gelu(x[i] + offset[i]).value; });
    whole(out).store(row, walk.column, masks.apply(row, walk.column, y));
  };
  for_rows(walk, activate, whole(hidden));
}

// `parts`, missing if the bias is, gets a row of the bias's gradient from each row of tiles.
__global__ void __launch_bounds__(kThreads, 3)
    grad_gelu_kernel(ElementTiles tiles, View grad, View hidden, View bias, Masks masks,
                     View grad_hidden, View parts) {
  const Walk walk = own_walk(tiles, hidden);
  const Quad offset = repeated(bias)(0, walk.column);
  Quad sum = {};
  const auto pass_back = [&](int64_t row, const Quad& upstream, const Quad& x) {
    const Quad slope = each([&](int i) { return gelu(x[i] + offset[i]).slope; });
    const Quad result = masks.apply(row, walk.column, upstream * slope);
    whole(grad_hidden).store(row, walk.column, result);
    sum += result;
  };
  for_rows(walk, pass_back, whole(grad), whole(hidden));
  if (!parts) return;
  const auto& board = Slices<kWarp>::post(sum);
  if (warp_index() > 0) return;
  item_of(floats(parts), 0).store(walk.first / kElementRows, walk.column, board.sum());
}

}  // namespace

void apply_dropout(View x, float rate, View seed, View out) {
  Queue queue(x);
  const ElementTiles tiles(1, x.size[0], x.size[1]);
  queue.launch(dropout_kernel, tiles.grid(kThreads), tiles, x, Masks(rate, seed), out);
}

void gelu_forward(View hidden, View bias, float rate, View seed, View out) {
  Queue queue(hidden);
  const ElementTiles tiles(1, hidden.size[0], hidden.size[1]);
  queue.launch(gelu_kernel, tiles.grid(kThreads), tiles, hidden, bias, Masks(rate, seed), out);
}

void gelu_backward(View grad, View hidden, View bias, float rate, View seed, View grad_hidden,
                   View grad_bias) {
  Queue queue(hidden);
  const int64_t rows = hidden.size[0], width = hidden.size[1];
  const ElementTiles tiles(1, rows, width);
  const View parts = bias ? queue.scratch({1, ceil_div(rows, kElementRows), width}) : View{};
  queue.launch(grad_gelu_kernel, tiles.grid(kThreads), tiles, grad, hidden, bias, Masks(rate, seed),
               grad_hidden, parts);
  if (bias) sum_rows(queue, parts, grad_bias);
}

}  // namespace tsbias
