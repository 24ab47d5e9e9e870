// WaveBound's loss. Forward reads its three tensors once; backward reads two and writes one.
#include "elementwise.cuh"

namespace tsbias {
namespace {

// A block takes some elements through the whole batch, and leaves their share of the loss.
__global__ void __launch_bounds__(kThreads, 2)
    distance_kernel(View pred, View ema_pred, View target, float epsilon, View shares, View side) {
  const int64_t batch = pred.size[0], elements = pred.size[1];
  const int64_t column = int64_t{blockIdx.x} * kElementColumns + 4 * lane_index();
  Quad gap = {};
  const auto add = [&](int64_t, const Quad& own, const Quad& averaged, const Quad& truth) {
    const Quad error = own - truth, bound = averaged - truth;
    // The difference of two squares, factored so that equal errors cancel exactly.
    gap += (error - bound) * (error + bound);
  };
  for_rows({warp_index(), batch, kWarps, column}, add, whole(pred), whole(ema_pred), whole(target));
  const auto& board = Slices<kWarp>::post(gap);
  if (warp_index() > 0) return;
  gap = board.sum();
  const Quad distance = each([&](int i) { return gap[i] / batch + epsilon; });
  const Quad sign = each([&](int i) {
    return distance[i] > 0 ? 1.f : distance[i] < 0 ? -1.f : distance[i];  // NaN stays NaN
  });
  repeated(floats(side)).store(0, column, sign);
  const float share = warp_sum(sum_lanes(first_lanes(distance * sign, elements - column)));
  if (lane_index() == 0) *shares.at<float>(blockIdx.x) = share;
}

__global__ void __launch_bounds__(kThreads, 3)
    loss_kernel(View shares, int64_t elements, View loss) {
  float sum = 0;
  for (int64_t i = threadIdx.x; i < shares.size[0]; i += kThreads) sum += *shares.at<float>(i);
  const auto& board = Slices<kWarp>::post(sum);
  if (warp_index() > 0) return;
  const float total = warp_sum(board.sum());
  if (lane_index() == 0) *loss.at<float>() = total / elements;
}

__global__ void __launch_bounds__(kThreads, 3)
    backward_kernel(ElementTiles tiles, View pred, View target, View side, View grad,
                    float per_element, View grad_pred) {
  const Walk walk = own_walk(tiles, pred);
  const Quad slope = repeated(floats(side))(0, walk.column) * (*grad.at<float>() * per_element);
  const auto pass_back = [&](int64_t item, const Quad& own, const Quad& truth) {
    whole(grad_pred).store(item, walk.column, (own - truth) * slope);
  };
  for_rows(walk, pass_back, whole(pred), whole(target));
}

}  // namespace

void wavebound_forward(FlatView pred, FlatView ema_pred, FlatView target, float epsilon, View loss,
                       View side) {
  Queue queue(pred);
  const int64_t blocks = ceil_div(pred.size[1], kElementColumns);
  const View shares = queue.scratch({blocks});
  queue.launch(distance_kernel, {blocks, kThreads}, pred, ema_pred, target, epsilon, shares, side);
  queue.launch(loss_kernel, {1, kThreads}, shares, pred.size[1], loss);
}

void wavebound_backward(FlatView pred, FlatView target, View side, View grad, FlatView grad_pred) {
  Queue queue(pred);
  const ElementTiles tiles(1, pred.size[0], pred.size[1]);
  const float per_element = static_cast<float>(2.0 / pred.size[0] / pred.size[1]);
  queue.launch(backward_kernel, tiles.grid(kThreads), tiles, pred, target, side, grad, per_element,
               grad_pred);
}

}  // namespace tsbias
