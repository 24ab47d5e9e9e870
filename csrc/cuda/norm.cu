// LayerNorm(x + dropout(branch)). A warp takes a row.
#include "block.cuh"

namespace tsbias {
namespace {

constexpr int kBackwardRows = 2 * kWarps;
using ForwardTiles = Tiles<kWarps, 1>;
using BackwardTiles = Tiles<kBackwardRows, 1>;

// A lane's quads of one row. Those of the first 512 columns stay in registers, and any others are
// made again for each pass.
template <typename Make>
class HeldRow {
 public:
  TSBIAS_DEVICE HeldRow(int64_t width, const Make& make) : width_(width), make_(make) {
#pragma unroll
    for (int n = 0; n < kHeld; ++n) held_[n] = column(n) < width ? make(column(n)) : Quad{};
  }

  template <typename Body>
  TSBIAS_DEVICE void for_each(const Body& body) const {
#pragma unroll
    for (int n = 0; n < kHeld; ++n) {
      if (column(n) < width_) body(column(n), held_[n]);
    }
    for (int64_t n = kHeld; column(n) < width_; ++n) body(column(n), make_(column(n)));
  }

 private:
  static constexpr int kHeld = 4;

  TSBIAS_DEVICE static int64_t column(int64_t n) { return 4 * (n * kWarp + lane_index()); }

  int64_t width_;
  Make make_;
  Quad held_[kHeld];
};

__global__ void __launch_bounds__(kThreads, 3)
    forward_kernel(ForwardTiles tiles, View x, View branch, View weight, View bias, float eps,
                   Masks masks, View out, View normed, View inverse_deviation) {
  const int64_t item = tiles.own().item, t = tiles.own().row + warp_index();
  const int64_t length = x.size[1], width = x.size[2];
  if (t >= length) return;
  const auto total = [&](int64_t column) {
    const Quad added = item_of(branch, item)(t, column);
    return item_of(x, item)(t, column) + masks.apply(item * length + t, column, added);
  };
  const HeldRow<decltype(total)> row(width, total);
  float sum = 0, squares = 0;
  row.for_each([&](int64_t, const Quad& value) { sum += sum_lanes(value); });
  const float mean = warp_sum(sum) / width;
  const Quad centre = {{mean, mean, mean, mean}};
  row.for_each([&](int64_t column, const Quad& value) {
    const Quad deviation = first_lanes(value - centre, width - column);
    squares += sum_lanes(deviation * deviation);
  });
  const float scale = 1 / sqrtf(warp_sum(squares) / width + eps);
  if (lane_index() == 0) *inverse_deviation.at<float>(item, t) = scale;
  row.for_each([&](int64_t column, const Quad& value) {
    const Quad unit = (value - centre) * scale;
    item_of(normed, item).store(t, column, unit);
    item_of(out, item).store(t, column,
                             unit * repeated(weight)(0, column) + repeated(bias)(0, column));
  });
}

// `parts`, [2, blocks, D], gets each block's share of the gradients of the weight and the bias.
__global__ void __launch_bounds__(kThreads, 3)
    backward_kernel(BackwardTiles tiles, View grad, View normed, View inverse_deviation,
                    View weight, Masks masks, View grad_x, View grad_branch, View parts) {
  const int64_t item = tiles.own().item, top = tiles.own().row;
  const int64_t length = grad.size[1], width = grad.size[2];
  const int64_t end = top + kBackwardRows < length ? top + kBackwardRows : length;
  const Matrix upstream = item_of(grad, item), units = item_of(normed, item);
  const Matrix gain = repeated(weight);
  for (int64_t t = top + warp_index(); t < end; t += kWarps) {
    float sum = 0, along = 0;
    for (int64_t column = 4 * lane_index(); column < width; column += 4 * kWarp) {
      const Quad scaled = upstream(t, column) * gain(0, column);
      sum += sum_lanes(scaled);
      along += sum_lanes(scaled * units(t, column));
    }
    const float mean = warp_sum(sum) / width, slope = warp_sum(along) / width;
    const float scale = *inverse_deviation.at<float>(item, t);
    for (int64_t column = 4 * lane_index(); column < width; column += 4 * kWarp) {
      const Quad across = upstream(t, column) * gain(0, column) - units(t, column) * slope;
      const Quad total = each([&](int i) { return (across[i] - mean) * scale; });
      item_of(grad_x, item).store(t, column, total);
      item_of(grad_branch, item).store(t, column, masks.apply(item * length + t, column, total));
    }
  }
  // The block's rows are still in its cache.
  for (int64_t column = 4 * threadIdx.x; column < width; column += 4 * kThreads) {
    Quad for_weight = {}, for_bias = {};
    const auto add = [&](int64_t, const Quad& g, const Quad& unit) {
      for_weight += g * unit;
      for_bias += g;
    };
    for_rows({top, end, 1, column}, add, upstream, units);
    item_of(floats(parts), 0).store(blockIdx.x, column, for_weight);
    item_of(floats(parts), 1).store(blockIdx.x, column, for_bias);
  }
}

}  // namespace

void norm_forward(View x, View branch, View weight, View bias, float eps, float rate, View seed,
                  View out, View normed, View inverse_deviation) {
  Queue queue(x);
  const ForwardTiles tiles(x.size[0], x.size[1], 1);
  queue.launch(forward_kernel, tiles.grid(kThreads), tiles, x, branch, weight, bias, eps,
               Masks(rate, seed), out, normed, inverse_deviation);
}

void norm_backward(View grad, View normed, View inverse_deviation, View weight, View seed,
                   float rate, View grad_x, View grad_branch, View grad_weight, View grad_bias) {
  Queue queue(grad);
  const BackwardTiles tiles(grad.size[0], grad.size[1], 1);
  const Grid grid = tiles.grid(kThreads);
  const View parts = queue.scratch({2, grid.blocks, grad.size[2]});
  queue.launch(backward_kernel, grid, tiles, grad, normed, inverse_deviation, weight,
               Masks(rate, seed), grad_x, grad_branch, parts);
  sum_rows(queue, parts, grad_weight, grad_bias);
}

}  // namespace tsbias
