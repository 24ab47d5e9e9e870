// Series decomposition, fused with the residual sum and its dropout.
#include "strip.cuh"

namespace tsbias {
namespace {

// Steps that a thread takes together. An odd number keeps neighbouring threads on different banks.
constexpr int kRun = 3;

// Calls emit(t, the strip's sum from t - before to t + after) for each of the thread's steps. It
// subtracts nothing, so a spike or a NaN leaves no trace outside its window.
template <typename Emit>
TSBIAS_DEVICE void window_sums(const Strip& strip, int64_t before, int64_t after,
                               const Emit& emit) {
  for (int64_t t = kRun * strip.first; t < strip.length; t += kRun * strip.stride) {
    Quad sums[kRun] = {}, common = {};
    const auto add_where_seen = [&](int64_t step) {
      const Quad x = strip[step];
#pragma unroll
      for (int r = 0; r < kRun; ++r) {
        if (step >= t + r - before && step <= t + r + after) sums[r] += x;
      }
    };
    const int64_t end = t + kRun + after < strip.length ? t + kRun + after : strip.length;
    const int64_t common_end = t + after < end ? t + after + 1 : end;
    int64_t step = t > before ? t - before : 0;
#pragma unroll 1
    for (; step < end && step < t + kRun - 1 - before; ++step) add_where_seen(step);
#pragma unroll 4
    for (; step < common_end; ++step) common += strip[step];
#pragma unroll 1
    for (; step < end; ++step) add_where_seen(step);
#pragma unroll
    for (int r = 0; r < kRun; ++r) {
      if (t + r < strip.length) emit(t + r, sums[r] + common);
    }
  }
}

__global__ void __launch_bounds__(kThreads, 3)
    forward_kernel(Strips strips, View x, View branch, int64_t window, Masks masks, View seasonal,
                   View trend) {
  const Strip strip(strips);
  const int64_t item = strip.item, column = strip.column, length = strip.length;
  const auto total = [&](int64_t t, const Quad& input, const Quad& added) {
    return input + masks.apply(item * length + t, column, added);
  };
  strip.fill(total, item_of(x, item), item_of(branch, item));
  const float share = 1.f / window;
  window_sums(strip, window / 2, (window - 1) / 2, [&](int64_t t, Quad sum) {
    const Overhang extra = overhang(t, length, window);
    if (extra.first) sum += strip[0] * static_cast<float>(extra.first);
    if (extra.last) sum += strip[length - 1] * static_cast<float>(extra.last);
    item_of(seasonal, item).store(t, column, strip[t] - sum * share);
    item_of(trend, item).store(t, column, sum * share);
  });
}

__global__ void __launch_bounds__(kThreads, 3)
    backward_kernel(Strips strips, View grad_seasonal, View grad_trend, int64_t window, Masks masks,
                    View grad_x, View grad_branch) {
  const Strip strip(strips);
  const int64_t item = strip.item, column = strip.column, length = strip.length;
  const Matrix direct = item_of(grad_seasonal, item);
  const float share = 1.f / window;
  strip.fill([&](int64_t, const Quad& own, const Quad& trend) { return (trend - own) * share; },
             direct, item_of(grad_trend, item));
  window_sums(strip, (window - 1) / 2, window / 2, [&](int64_t t, Quad sum) {
  // The first and the last step also stand in for those past the ends.
#pragma unroll 1
    for (int64_t step = 0; t == 0 && step < length && step < window / 2; ++step) {
      sum += strip[step] * static_cast<float>(overhang(step, length, window).first);
    }
#pragma unroll 1
    for (int64_t step = t; t == length - 1 && step >= 0 && t - step < (window - 1) / 2; --step) {
      sum += strip[step] * static_cast<float>(overhang(step, length, window).last);
    }
    sum += direct(t, column);
    item_of(grad_x, item).store(t, column, sum);
    item_of(grad_branch, item).store(t, column, masks.apply(item * length + t, column, sum));
  });
}

}  // namespace

void decompose_forward(View x, View branch, int64_t window, float rate, View seed, Unused,
                       View seasonal, View trend) {
  Queue queue(x);
  const Strips strips(queue, x.size[0], x.size[1], x.size[2]);
  queue.launch(forward_kernel, strips.grid(), strips, x, branch, window, Masks(rate, seed),
               seasonal, trend);
}

void decompose_backward(View grad_seasonal, View grad_trend, int64_t window, float rate, View seed,
                        Unused, View grad_x, View grad_branch) {
  Queue queue(grad_x);
  const Strips strips(queue, grad_x.size[0], grad_x.size[1], grad_x.size[2]);
  queue.launch(backward_kernel, strips.grid(), strips, grad_seasonal, grad_trend, window,
               Masks(rate, seed), grad_x, grad_branch);
}

}  // namespace tsbias
