// LayerNorm(x + dropout(branch)), a row at a time.
#include "tile.h"

namespace tsbias {
namespace {

// Row `index` of a [B, L, D] tensor, counted through the batch.
struct Step {
  int64_t item, t;

  Step(int64_t index, int64_t length) : item(index / length), t(index % length) {}
  Row of(const View& view) const { return {view, view.offset(item, t), view.size[2]}; }
};

}  // namespace

void norm_forward(View x, View branch, View weight, View bias, float eps, float rate, View seed,
                  View out, View normed, View inverse_deviation) {
  const int64_t width = x.size[2];
  const Dropout dropout(rate, seed);
  parallel_for(0, x.size[0] * x.size[1], grain(width), [&](int64_t begin, int64_t end) {
    const Buffer scratch(1, width);
    const Tile total = scratch;
    const Row gain(weight, 0, width), offset(bias, 0, width);
    for (int64_t index = begin; index < end; ++index) {
      const Step step(index, x.size[1]);
      const Row input = step.of(x), added = step.of(branch);
      const Mask mask(dropout, index);
      Vec sum(0.f), squares(0.f);
      for (int64_t i = 0; i < width; i += kLanes) {
        const Vec value = input.load(i) + mask.apply(i, added.load(i));
        total.set(0, i, value);
        sum += value;
      }
      const float mean = sum_lanes(sum) / width;
      std::fill(total[0] + width, total[0] + total.stride, mean);  // the padding must not deviate
      for (int64_t i = 0; i < width; i += kLanes) {
        const Vec deviation = total.get(0, i) - Vec(mean);
        squares += deviation * deviation;
      }
      const float scale = 1 / std::sqrt(sum_lanes(squares) / width + eps);
      *inverse_deviation.at<float>(step.item, step.t) = scale;
      const Row saved = step.of(normed), result = step.of(out);
      for (int64_t i = 0; i < width; i += kLanes) {
        const Vec unit = (total.get(0, i) - Vec(mean)) * Vec(scale);
        saved.store(i, unit);
        result.store(i, unit * gain.load(i) + offset.load(i));
      }
    }
  });
}

void norm_backward(View grad, View normed, View inverse_deviation, View weight, View seed,
                   float rate, View grad_x, View grad_branch, View grad_weight, View grad_bias) {
  const int64_t rows = grad.size[0] * grad.size[1], width = grad.size[2];
  const Dropout dropout(rate, seed);
  sum_over_rows(rows, width, {grad_weight, grad_bias}, [&](int64_t begin, int64_t end, Tile sums) {
    const Row gain(weight, 0, width);
    for (int64_t index = begin; index < end; ++index) {
      const Step step(index, grad.size[1]);
      const Row upstream = step.of(grad), units = step.of(normed);
      Vec sum(0.f), along(0.f);
      for (int64_t i = 0; i < width; i += kLanes) {
        const Vec g = upstream.load(i), unit = units.load(i), scaled = g * gain.load(i);
        sums.set(0, i, sums.get(0, i) + g * unit);
        sums.set(1, i, sums.get(1, i) + g);
        sum += scaled;
        along += scaled * unit;
      }
      const Vec mean(sum_lanes(sum) / width), slope(sum_lanes(along) / width);
      const Vec scale(*inverse_deviation.at<float>(step.item, step.t));
      const Row input = step.of(grad_x), added = step.of(grad_branch);
      const Mask mask(dropout, index);
      for (int64_t i = 0; i < width; i += kLanes) {
        const Vec total = (upstream.load(i) * gain.load(i) - mean - slope * units.load(i)) * scale;
        input.store(i, total);
        added.store(i, mask.apply(i, total));
      }
    }
  });
}

}  // namespace tsbias
