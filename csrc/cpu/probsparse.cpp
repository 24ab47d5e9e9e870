// ProbSparse attention. A thread takes a whole head, whose keys and values stay in its cache.
#include <numeric>

#include "tile.h"

namespace tsbias {
namespace {

// Active queries are attended this many at a time, so no buffer is Lq × Lk.
constexpr int64_t kGroup = 64;

class Head {
 public:
  Head(const View& q, const View& k, const View& chosen, bool causal)
      : length(q.size[1]),
        width(q.size[3]),
        active(chosen.size[2]),
        group(std::min(kGroup, active)),
        scale(1 / std::sqrt(static_cast<float>(width))),
        keys(k.size[1], width),
        values(k.size[1], width),
        queries(group, width),
        heads_(q.size[2]),
        causal_(causal),
        queries_across_(width, group),
        weights_(k.size[1], group) {}

  void enter(int64_t task, const View& k, const View& v, const View& chosen) {
    item_ = task / heads_;
    head_ = task % heads_;
    rows = chosen.at<int64_t>(item_, head_);
    keys.load(of(k));
    values.load(of(v));
  }

  Rows of(const View& view) const { return {view, 1, view.offset(item_, 0, head_), width}; }

  // Copies the rows of `count` active queries, from the `first` on, to `into`.
  Tile gather(const View& view, int64_t first, int64_t count, const Tile& into) const {
    for (int64_t n = 0; n < count; ++n) into.load_row(n, of(view)[rows[first + n]]);
    return into.corner(count, width);
  }

  void scatter(const Tile& from, int64_t first, const View& view) const {
    for (int64_t n = 0; n < from.rows; ++n) from.store_row(n, of(view)[rows[first + n]]);
  }

  // The attention weights of a group, [visible keys, count]. This way round, the keys need no
  // transposing and the softmax no sums across lanes.
  Tile weigh(const View& q, int64_t first, int64_t count) const {
    const Tile across = queries_across_.corner(width, count);
    transpose(gather(q, first, count, queries), across);
    const Tile weights = weights_.corner(causal_ ? rows[first + count - 1] + 1 : keys.rows, count);
    multiply(keys, across, weights, scale);
    int64_t earlier = 0;
    for (int64_t key = 0; causal_ && key < weights.rows; ++key) {
      while (rows[first + earlier] < key) ++earlier;
      std::fill_n(weights[key], earlier, -INFINITY);
    }
    softmax_columns(weights);
    return weights;
  }

  const int64_t length, width, active, group;
  const float scale;
  const Buffer keys, values, queries;
  int64_t* rows = nullptr;  // of the active queries, rising

 private:
  const int64_t heads_;
  const bool causal_;
  const Buffer queries_across_, weights_;
  int64_t item_ = 0, head_ = 0;
};

// The largest of the query's products with its sampled keys, less their sum over Lk.
float sparsity(const Tile& query, const Tile& keys, const int64_t* sample, int64_t count) {
  constexpr int kAtOnce = 4;
  float largest = -INFINITY, sum = 0;
  for (int64_t first = 0; first < count; first += kAtOnce) {
    const float* key[kAtOnce];
    Vec dot[kAtOnce];
    for (int n = 0; n < kAtOnce; ++n) {
      // Clamped, since a table that was loaded with a model's weights has not been checked.
      const uint64_t index = sample[std::min(first + n, count - 1)];
      key[n] = keys[std::min<uint64_t>(index, keys.rows - 1)];
      dot[n] = Vec(0.f);
    }
    for (int64_t i = 0; i < keys.columns; i += kLanes) {
      for (int n = 0; n < kAtOnce; ++n) dot[n] += query.get(0, i) * Vec::loadu(key[n] + i);
    }
    for (int n = 0; n < kAtOnce; ++n) {
      const float product = sum_lanes(dot[n]);
      largest = std::max(largest, product);
      sum += first + n < count ? product : 0;
    }
  }
  return largest - sum / keys.rows;
}

void choose_active(const Head& head, const View& q, const View& sample, std::vector<float>& scores,
                   std::vector<int64_t>& order) {
  std::iota(order.begin(), order.end(), 0);
  if (head.active < head.length) {
    const Rows rows = head.of(q);
    for (int64_t t = 0; t < head.length; ++t) {
      head.queries.load_row(0, rows.streamed(t));
      scores[t] = sparsity(head.queries, head.keys, sample.at<int64_t>(t), sample.size[1]);
    }
    const auto end = order.begin() + head.active;
    std::partial_sort(order.begin(), end, order.end(), [&](int64_t i, int64_t j) {
      return ranks_above(scores[i], i, scores[j], j);
    });
    std::sort(order.begin(), end);
  }
  std::copy_n(order.begin(), head.active, head.rows);
}

// Writes every row as if it were lazy. `sum` is one row of scratch.
void fill_lazy(const Head& head, bool causal, bool running_sum, const Tile& sum, Rows out) {
  sum.clear();
  for (int64_t t = 0; t < head.values.rows; ++t) {
    const Vec scale(causal && running_sum ? 1.f : 1.f / (t + 1));
    const bool last = t + 1 == head.values.rows;
    for (int64_t i = 0; i < head.width; i += kLanes) {
      const Vec total = sum.get(0, i) + head.values.get(t, i);
      if (causal) out[t].store(i, total * scale);
      sum.set(0, i, last ? total * scale : total);
    }
  }
  for (int64_t t = 0; !causal && t < head.length; ++t) sum.store_row(0, out.streamed(t));
}

// Sets `grad_values` to the part that comes through the lazy rows.
void lazy_gradient(const Head& head, bool causal, bool running_sum, const Tile& sum, Rows grad,
                   const Tile& grad_values) {
  sum.clear();
  int64_t next_active = head.active - 1;
  for (int64_t t = head.length - 1; t >= 0; --t) {
    if (next_active >= 0 && head.rows[next_active] == t) {
      --next_active;
    } else {
      const Vec share(!causal ? 1.f / grad_values.rows : running_sum ? 1.f : 1.f / (t + 1));
      const Row row = grad.streamed(t, -1);
      for (int64_t i = 0; i < head.width; i += kLanes) {
        sum.set(0, i, sum.get(0, i) + row.load(i) * share);
      }
    }
    if (causal) std::copy_n(sum[0], sum.stride, grad_values[t]);
  }
  for (int64_t t = 0; !causal && t < grad_values.rows; ++t) {
    std::copy_n(sum[0], sum.stride, grad_values[t]);
  }
}

}  // namespace

void probsparse_forward(View q, View k, View v, View sample, Unused, bool causal, bool running_sum,
                        View out, View chosen) {
  parallel_for(0, q.size[0] * q.size[2], 1, [&](int64_t begin, int64_t end) {
    Head head(q, k, chosen, causal);
    const Buffer sum(1, head.width), attended(head.group, head.width);
    std::vector<float> scores(head.length);
    std::vector<int64_t> order(head.length);
    for (int64_t task = begin; task < end; ++task) {
      head.enter(task, k, v, chosen);
      choose_active(head, q, sample, scores, order);
      if (head.active < head.length) fill_lazy(head, causal, running_sum, sum, head.of(out));
      for (int64_t first = 0; first < head.active; first += head.group) {
        const int64_t count = std::min(head.group, head.active - first);
        const Tile weights = head.weigh(q, first, count);
        const Tile rows = attended.corner(count, head.width);
        multiply(weights.transposed(), head.values.corner(weights.rows, head.width), rows);
        head.scatter(rows, first, out);
      }
    }
  });
}

void probsparse_backward(View grad, View q, View k, View v, View chosen, bool causal,
                         bool running_sum, View grad_q, View grad_k, View grad_v) {
  parallel_for(0, q.size[0] * q.size[2], 1, [&](int64_t begin, int64_t end) {
    Head head(q, k, chosen, causal);
    const int64_t keys = k.size[1], width = head.width, group = head.group;
    const Buffer grad_keys(keys, width), grad_values(keys, width), grad_weights(keys, group);
    const Buffer scratch(group, width), across(width, group), sum(1, width), zeros(1, width);
    for (int64_t task = begin; task < end; ++task) {
      head.enter(task, k, v, chosen);
      lazy_gradient(head, causal, running_sum, sum, head.of(grad), grad_values);
      grad_keys.clear();
      const Rows query_rows = head.of(grad_q);
      for (int64_t t = 0; head.active < head.length && t < head.length; ++t) {
        zeros.store_row(0, query_rows.streamed(t));
      }
      for (int64_t first = 0; first < head.active; first += group) {
        const int64_t count = std::min(group, head.active - first);
        const Tile weights = head.weigh(q, first, count);
        const int64_t visible = weights.rows;
        const Tile rows = head.gather(grad, first, count, scratch);
        const Tile scores = grad_weights.corner(visible, count);
        multiply(weights, rows, grad_values.corner(visible, width), 1, true);
        transpose(rows, across);
        multiply(head.values, across, scores);
        softmax_columns_backward(weights, scores);
        multiply(scores, head.queries.corner(count, width), grad_keys.corner(visible, width),
                 head.scale, true);
        multiply(scores.transposed(), head.keys.corner(visible, width), rows, head.scale);
        head.scatter(rows, first, grad_q);
      }
      grad_keys.store(head.of(grad_k));
      grad_values.store(head.of(grad_v));
    }
  });
}

}  // namespace tsbias
