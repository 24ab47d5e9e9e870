// Series decomposition, fused with the residual sum and its dropout.
#include "tile.h"

namespace tsbias {
namespace {

// Sums of `values` over a sliding window, clipped to the series. Time is cut into blocks as long as
// the window, so each sum is the end of one block plus the start of the next. Unlike a running sum,
// this subtracts nothing: a spike or a NaN leaves no trace outside its window.
class WindowSums {
 public:
  WindowSums(int64_t length, int64_t widest, int64_t before, int64_t after)
      : values(length, widest),
        block_(before + after + 1),
        starts_(length, widest),
        ends_(length, widest),
        zeros_(1, widest),
        parts_(length) {
    for (int64_t t = 0; t < length; ++t) {
      const int64_t first = std::max<int64_t>(t - before, 0),
                    last = std::min(t + after, length - 1);
      const bool aligned = first % block_ == 0, one_block = first / block_ == last / block_;
      parts_[t] = {aligned ? zeros_[0] : ends_[first],
                   one_block && !aligned ? zeros_[0] : starts_[last]};
    }
  }

  // Call once `values` is filled.
  void prepare(int64_t width) const {
    const Tile values = this->values, starts = starts_, ends = ends_;
    for (int64_t first = 0; first < values.rows; first += block_) {
      const int64_t last = std::min(first + block_, values.rows) - 1;
      for (int64_t i = 0; i < width; i += kLanes) {
        Vec start(0.f), end(0.f);
        for (int64_t t = first, back = last; t <= last; ++t, --back) {
          starts.set(t, i, start += values.get(t, i));
          ends.set(back, i, end += values.get(back, i));
        }
      }
    }
  }

  struct Parts {
    const float *end, *start;
    TSBIAS_INLINE Vec sum(int64_t i) const { return Vec::loadu(end + i) + Vec::loadu(start + i); }
  };

  Parts at(int64_t t) const { return parts_[t]; }

  const Buffer values;

 private:
  const int64_t block_;
  const Buffer starts_, ends_, zeros_;
  std::vector<Parts> parts_;
};

}  // namespace

void decompose_forward(View x, View branch, int64_t window, float rate, View seed, Unused,
                       View seasonal, View trend) {
  const int64_t length = x.size[1];
  const Dropout dropout(rate, seed);
  parallel_strips(x, [&](int64_t begin, int64_t end, int64_t widest) {
    const WindowSums sums(length, widest, window / 2, (window - 1) / 2);
    const Tile values = sums.values;
    const Vec share(1.f / window);
    for (int64_t task = begin; task < end; ++task) {
      const Strip strip(task, x.size[2]);
      const Rows inputs = strip.of(x), branches = strip.of(branch);
      for (int64_t t = 0; t < length; ++t) {
        const Row input = inputs.streamed(t), added = branches.streamed(t);
        const Mask mask(dropout, strip.item * length + t, strip.column);
        for (int64_t i = 0; i < strip.width; i += kLanes) {
          values.set(t, i,
                     added.data ? input.load(i) + mask.apply(i, added.load(i)) : input.load(i));
        }
      }
      sums.prepare(strip.width);
      const Rows seasonals = strip.of(seasonal), trends = strip.of(trend);
      for (int64_t t = 0; t < length; ++t) {
        const Row seasonal_row = seasonals.streamed(t), trend_row = trends.streamed(t);
        const auto parts = sums.at(t);
        const Overhang extra = overhang(t, length, window);
        for (int64_t i = 0; i < strip.width; i += kLanes) {
          Vec sum = parts.sum(i);
          if (extra.first) sum += Vec(extra.first) * values.get(0, i);
          if (extra.last) sum += Vec(extra.last) * values.get(length - 1, i);
          seasonal_row.store(i, values.get(t, i) - sum * share);
          if (trend_row.data) trend_row.store(i, sum * share);
        }
      }
    }
  });
}

void decompose_backward(View grad_seasonal, View grad_trend, int64_t window, float rate, View seed,
                        Unused, View grad_x, View grad_branch) {
  const int64_t length = grad_x.size[1];
  const Dropout dropout(rate, seed);
  parallel_strips(grad_x, [&](int64_t begin, int64_t end, int64_t widest) {
    const WindowSums sums(length, widest, (window - 1) / 2, window / 2);
    const Tile values = sums.values;
    const Buffer direct(length, widest);  // what reaches a step other than through the window
    const Vec share(1.f / window);
    for (int64_t task = begin; task < end; ++task) {
      const Strip strip(task, grad_x.size[2]);
      const Rows seasonals = strip.of(grad_seasonal), trends = strip.of(grad_trend);
      for (int64_t t = 0; t < length; ++t) {
        const Row seasonal_row = seasonals.streamed(t), trend_row = trends.streamed(t);
        for (int64_t i = 0; i < strip.width; i += kLanes) {
          const Vec own = seasonal_row.load(i);
          direct.set(t, i, own);
          values.set(t, i, ((trend_row.data ? trend_row.load(i) : Vec(0.f)) - own) * share);
        }
      }
      const auto add_to_end = [&](int64_t end_step, int64_t times, int64_t t) {
        for (int64_t i = 0; times && i < strip.width; i += kLanes) {
          direct.set(end_step, i, direct.get(end_step, i) + Vec(times) * values.get(t, i));
        }
      };
      for (int64_t t = 0; t < length; ++t) {
        const Overhang extra = overhang(t, length, window);
        add_to_end(0, extra.first, t);
        add_to_end(length - 1, extra.last, t);
      }
      sums.prepare(strip.width);
      const Rows inputs = strip.of(grad_x), branches = strip.of(grad_branch);
      for (int64_t t = 0; t < length; ++t) {
        const Row input = inputs.streamed(t), added = branches.streamed(t);
        const Mask mask(dropout, strip.item * length + t, strip.column);
        const auto parts = sums.at(t);
        for (int64_t i = 0; i < strip.width; i += kLanes) {
          const Vec total = direct.get(t, i) + parts.sum(i);
          input.store(i, total);
          if (added.data) added.store(i, mask.apply(i, total));
        }
      }
    }
  });
}

}  // namespace tsbias
