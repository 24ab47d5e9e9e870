// Auto-correlation's weighted sum of delays. Its backward touches only the chosen lags.
#include "tile.h"

namespace tsbias {
namespace {

constexpr int kAtOnce = 4;  // vectors that share each lag's index arithmetic
constexpr int64_t kBlock = kAtOnce * kLanes;

// One strip of a series, padded with zeros to the period L, and one batch item's lags.
class Delays {
 public:
  Delays(int64_t period, int64_t widest, const View& lags)
      : series_(period, round_up(widest, kBlock)), lags_(lags), shifts_(lags.size[1]) {}

  // Step t will see step t + lag, or t - lag if `backwards`.
  void enter(const Strip& strip, const View& x, bool backwards) {
    const int64_t period = series_.rows, length = x.size[1];
    series_.corner(length, strip.width).load(strip.of(x));
    std::fill(series_[length], series_[period], 0.f);
    const int64_t* lags = lags_.at<int64_t>(strip.item);
    for (size_t n = 0; n < shifts_.size(); ++n) shifts_[n] = backwards ? period - lags[n] : lags[n];
  }

  TSBIAS_INLINE const float* seen_from(int64_t t, size_t n) const {
    const int64_t step = t + shifts_[n];
    return series_[step < series_.rows ? step : step - series_.rows];
  }

  void mix(const float* weights, const Strip& strip, const View& out) const {
    const Rows steps = strip.of(out);
    for (int64_t t = 0; t < out.size[1]; ++t) {
      const Row row = steps.streamed(t);
      for (int64_t i = 0; i < strip.width; i += kBlock) {
        Vec sums[kAtOnce];
        for (Vec& sum : sums) sum = Vec(0.f);
        for (size_t n = 0; n < shifts_.size(); ++n) {
          const float* from = seen_from(t, n) + i;
          const Vec weight(weights[n]);
          for (int v = 0; v < kAtOnce; ++v) sums[v] += weight * Vec::loadu(from + v * kLanes);
        }
        for (int v = 0; v < kAtOnce; ++v) {
          if (i + v * kLanes < strip.width) row.store(i + v * kLanes, sums[v]);
        }
      }
    }
  }

  // For each lag, the sum of x times the delayed series. `sums` has a row for each lag, and `row`
  // one for a step of x.
  void correlate(const View& x, const Strip& strip, const Tile& row, const Tile& sums,
                 float* totals) const {
    sums.clear();
    const Rows steps = strip.of(x);
    for (int64_t t = 0; t < x.size[1]; ++t) {
      row.load_row(0, steps.streamed(t));
      for (size_t n = 0; n < shifts_.size(); ++n) {
        const float* from = seen_from(t, n);
        Vec sum(0.f);
        for (int64_t i = 0; i < strip.width; i += kLanes) {
          sum += row.get(0, i) * Vec::loadu(from + i);
        }
        sums.set(n, 0, sums.get(n, 0) + sum);
      }
    }
    for (size_t n = 0; n < shifts_.size(); ++n) totals[n] = sum_lanes(sums.get(n, 0));
  }

 private:
  const Buffer series_;
  const View lags_;
  std::vector<int64_t> shifts_;
};

}  // namespace

void delay_mix(Unused, Unused, View v, View weights, View lags, View out) {
  parallel_strips(out, [&](int64_t begin, int64_t end, int64_t widest) {
    Delays delays(out.size[1], widest, lags);
    for (int64_t task = begin; task < end; ++task) {
      const Strip strip(task, out.size[2]);
      delays.enter(strip, v, false);
      delays.mix(weights.at<float>(strip.item), strip, out);
    }
  });
}

void delay_mix_backward(View grad, View q, View k, View v, View weights, View lags, View grad_q,
                        View grad_k, View grad_v) {
  const int64_t batch = q.size[0], length = q.size[1], channels = q.size[2];
  const int64_t count = lags.size[1], strips = Strip::per_item(channels);

  const Buffer grad_weights(batch * strips, count);
  parallel_strips(q, [&](int64_t begin, int64_t end, int64_t widest) {
    Delays delays(length, widest, lags);
    const Buffer row(1, widest), sums(count, kLanes);
    for (int64_t task = begin; task < end; ++task) {
      const Strip strip(task, channels);
      delays.enter(strip, grad, true);
      delays.mix(weights.at<float>(strip.item), strip, grad_v);
      delays.correlate(v, strip, row, sums, grad_weights[task]);
    }
  });

  // Through the softmax, and the mean over channels.
  const Buffer grad_scores(batch, count);
  for (int64_t item = 0; item < batch; ++item) {
    const float* weight = weights.at<float>(item);
    float* score = grad_scores[item];
    float mean = 0;
    for (int64_t n = 0; n < count; ++n) {
      for (int64_t s = 0; s < strips; ++s) score[n] += grad_weights[item * strips + s][n];
      mean += weight[n] * score[n];
    }
    for (int64_t n = 0; n < count; ++n) score[n] = weight[n] * (score[n] - mean) / channels;
  }

  parallel_strips(q, [&](int64_t begin, int64_t end, int64_t widest) {
    Delays delays(length, widest, lags);
    for (int64_t task = begin; task < end; ++task) {
      const Strip strip(task, channels);
      delays.enter(strip, k, true);
      delays.mix(grad_scores[strip.item], strip, grad_q);
      delays.enter(strip, q, false);
      delays.mix(grad_scores[strip.item], strip, grad_k);
    }
  });
}

}  // namespace tsbias
