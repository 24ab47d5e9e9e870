// Auto-correlation's weighted sum of delays. Its backward touches only the chosen lags.
#include "strip.cuh"

namespace tsbias {
namespace {

constexpr int kLagsAtOnce = 8;

// A strip of x, padded with zeros to the period. Step t sees t + lag, or t - lag if `backwards`.
class Delays {
 public:
  const Strip strip;
  const int64_t count;

  TSBIAS_DEVICE Delays(const Strips& strips, const View& x, const View& lags, bool backwards)
      : strip(strips),
        count(lags.size[1]),
        lags_(lags.at<int64_t>(strip.item)),
        backwards_(backwards) {
    strip.fill([](int64_t, const Quad& step) { return step; }, item_of(x, strip.item));
  }

  TSBIAS_DEVICE int64_t shift(int64_t n) const {
    return backwards_ ? strip.length - lags_[n] : lags_[n];
  }

  TSBIAS_DEVICE Quad seen_from(int64_t t, int64_t shift) const {
    return strip[t + shift < strip.length ? t + shift : t + shift - strip.length];
  }

  TSBIAS_DEVICE void mix(const View& weights, const View& out) const {
    const Matrix steps = item_of(out, strip.item);
    const float* weight = weights.at<float>(strip.item);
    for (int64_t t = strip.first; t < steps.rows; t += strip.stride) {
      Quad sum = {};
#pragma unroll 4
      for (int64_t n = 0; n < count; ++n) sum += seen_from(t, shift(n)) * weight[n];
      steps.store(t, strip.column, sum);
    }
  }

  // For each lag, each warp's share of the sum of x times the delayed series: [B, count, warps].
  TSBIAS_DEVICE void correlate(const View& x, const View& shares) const {
    const Matrix steps = item_of(x, strip.item);
    for (int64_t first = 0; first < count; first += kLagsAtOnce) {
      int64_t shifts[kLagsAtOnce];
      float sums[kLagsAtOnce] = {};
#pragma unroll
      for (int n = 0; n < kLagsAtOnce; ++n) shifts[n] = first + n < count ? shift(first + n) : 0;
      for (int64_t t = strip.first; t < steps.rows; t += strip.stride) {
        const Quad own = steps(t, strip.column);
#pragma unroll
        for (int n = 0; n < kLagsAtOnce; ++n) sums[n] += sum_lanes(own * seen_from(t, shifts[n]));
      }
#pragma unroll
      for (int n = 0; n < kLagsAtOnce; ++n) {
        if (first + n >= count) break;
        const float share = warp_sum(sums[n]);
        if (lane_index() == 0) {
          *shares.at<float>(strip.item, first + n, strip.index * kWarps + warp_index()) = share;
        }
      }
    }
  }

 private:
  const int64_t* lags_;
  bool backwards_;
};

__global__ void __launch_bounds__(kThreads, 4)
    mix_kernel(Strips strips, View x, View weights, View lags, bool backwards, View out) {
  Delays(strips, x, lags, backwards).mix(weights, out);
}

__global__ void __launch_bounds__(kThreads, 3)
    grad_values_kernel(Strips strips, View grad, View v, View weights, View lags, View shares,
                       View grad_v) {
  const Delays delays(strips, grad, lags, true);
  delays.mix(weights, grad_v);
  delays.correlate(v, shares);
}

// Back through the softmax and the mean over channels. A block takes an item.
__global__ void __launch_bounds__(kThreads, 3)
    grad_scores_kernel(View shares, View weights, int64_t channels, View grad_weights,
                       View grad_scores) {
  const int64_t item = blockIdx.x, count = weights.size[1];
  const float* weight = weights.at<float>(item);
  float* slope = grad_weights.at<float>(item);
  for (int64_t n = warp_index(); n < count; n += kWarps) {
    const float* share = shares.at<float>(item, n);
    const float total = warp_sum_of(shares.size[2], [&](int64_t i) { return share[i]; });
    if (lane_index() == 0) slope[n] = total;
  }
  __syncthreads();
  const float mean = warp_sum_of(count, [&](int64_t n) { return weight[n] * slope[n]; });
  for (int64_t n = threadIdx.x; n < count; n += kThreads) {
    *grad_scores.at<float>(item, n) = weight[n] * (slope[n] - mean) / channels;
  }
}

}  // namespace

void delay_mix(Unused, Unused, View v, View weights, View lags, View out) {
  Queue queue(out);
  const Strips strips(queue, out.size[0], out.size[1], out.size[2]);
  queue.launch(mix_kernel, strips.grid(), strips, v, weights, lags, false, out);
}

void delay_mix_backward(View grad, View q, View k, View v, View weights, View lags, View grad_q,
                        View grad_k, View grad_v) {
  Queue queue(q);
  const int64_t batch = q.size[0], channels = q.size[2], count = lags.size[1];
  const Strips strips(queue, batch, q.size[1], channels);
  const View shares = queue.scratch({batch, count, strips.per_item * kWarps});
  const View grad_weights = queue.scratch({batch, count});
  const View grad_scores = queue.scratch({batch, count});
  queue.launch(grad_values_kernel, strips.grid(), strips, grad, v, weights, lags, shares, grad_v);
  queue.launch(grad_scores_kernel, {batch, kThreads}, shares, weights, channels, grad_weights,
               grad_scores);
  queue.launch(mix_kernel, strips.grid(), strips, k, grad_scores, lags, true, grad_q);
  queue.launch(mix_kernel, strips.grid(), strips, q, grad_scores, lags, false, grad_k);
}

}  // namespace tsbias
