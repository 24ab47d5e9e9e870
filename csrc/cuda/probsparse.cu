// ProbSparse attention. A block takes a band of one head's active queries from their scores to
// their result; backward computes the scores again.
#include "probsparse.cuh"
#include "product.cuh"

namespace tsbias {
namespace {

// The rows of the active queries, as a matrix.
struct Active {
  Matrix all;
  const int64_t* rows;
  int64_t count;

  TSBIAS_DEVICE Quad fetch(int64_t n, int64_t column) const {
    return n < count ? all.fetch(rows[n], column) : Quad{};
  }

  TSBIAS_DEVICE Quad decode(const Quad& fetched) const { return all.decode(fetched); }

  TSBIAS_DEVICE void store(int64_t n, int64_t column, const Quad& x) const {
    if (n < count) all.store(rows[n], column, x);
  }
};

struct Attention {
  View q, k, v, chosen;
  int64_t active, keys, width;
  bool causal;
  float scale;
  View weights;  // scratch, [B·H, active, Lk]

  Attention(Queue& queue, const View& q, const View& k, const View& v, const View& chosen,
            bool causal)
      : q(q),
        k(k),
        v(v),
        chosen(chosen),
        active(chosen.size[2]),
        keys(k.size[1]),
        width(q.size[3]),
        causal(causal),
        scale(1 / std::sqrt(static_cast<float>(width))),
        weights(queue.scratch({q.size[0] * q.size[2], active, keys})) {}

  TSBIAS_DEVICE Active active_of(const View& view, int64_t task) const {
    return {head_of(view, task), active_rows(chosen, task), active};
  }

  // Writes a band's scores where its weights will be.
  TSBIAS_DEVICE Matrix score(int64_t task, int64_t top) const {
    const Matrix scores = item_of(floats(weights), task);
    store_band<Real>(active_of(q, task), transposed(head_of(k, task)), width, top, keys, scale,
                     scores);
    return scores;
  }

  // A warp turns a row of scores into weights.
  TSBIAS_DEVICE void weigh(const Matrix& scores, int64_t task, int64_t row) const {
    const int64_t visible = causal ? active_rows(chosen, task)[row] + 1 : keys;
    float* const score = &scores.at(row, 0);
    const Softmax softmax(visible, [&](int64_t key) { return score[key]; });
    for (int64_t key = lane_index(); key < keys; key += kWarp) {
      score[key] = key < visible ? softmax(score[key]) : 0;
    }
  }
};

__global__ void __launch_bounds__(kProductThreads, 4)
    attend_kernel(ProductBands bands, Attention a, View out) {
  const int64_t task = bands.own().item, top = bands.own().row;
  const Matrix weights = a.score(task, top);
  for_rows_of_band(top, a.active, [&](int64_t row) { a.weigh(weights, task, row); });
  store_band<Real>(weights, head_of(a.v, task), a.keys, top, a.width, 1, a.active_of(out, task));
}

__global__ void __launch_bounds__(kProductThreads, 4)
    grad_queries_kernel(ProductBands bands, Attention a, View grad, View grad_scores, View grad_q) {
  const int64_t task = bands.own().item, top = bands.own().row;
  const Matrix weights = a.score(task, top), slopes = item_of(floats(grad_scores), task);
  store_band<Real>(a.active_of(grad, task), transposed(head_of(a.v, task)), a.width, top, a.keys, 1,
                   slopes);
  for_rows_of_band(top, a.active, [&](int64_t row) {
    a.weigh(weights, task, row);  // each lane reads back only what it wrote itself
    const float* const weight = &weights.at(row, 0);
    float* const slope = &slopes.at(row, 0);
    const float mean = warp_sum_of(a.keys, [&](int64_t key) { return weight[key] * slope[key]; });
    for (int64_t key = lane_index(); key < a.keys; key += kWarp) {
      slope[key] = weight[key] * (slope[key] - mean);
    }
  });
  store_band<Real>(slopes, head_of(a.k, task), a.keys, top, a.width, a.scale,
                   a.active_of(grad_q, task));
}

__global__ void __launch_bounds__(kProductThreads, 4)
    grad_keys_kernel(ProductTiles tiles, Attention a, View grad, View grad_scores,
                     View through_lazy, View grad_k, View grad_v) {
  const auto tile = tiles.own();
  const int64_t task = tile.item;
  store_tile<Real>(transposed(item_of(floats(grad_scores), task)), a.active_of(a.q, task), a.active,
                   tile.row, tile.column, a.scale, head_of(grad_k, task));
  const Matrix lazy = item_of(floats(through_lazy), task), values = head_of(grad_v, task);
  multiply_tile<Real>(transposed(item_of(floats(a.weights), task)), a.active_of(grad, task),
                      a.active, tile.row, tile.column, 1,
                      [&](int64_t key, int64_t column, const Quad& through_active) {
                        values.store(key, column, through_active + lazy(key, column));
                      });
}

}  // namespace

void probsparse_forward(View q, View k, View v, View sample, Unused, bool causal, bool running_sum,
                        View out, View chosen) {
  Queue queue(q);
  choose_active(queue, q, k, sample, chosen);
  const Attention attention(queue, q, k, v, chosen, causal);
  if (attention.active < q.size[1]) fill_lazy(queue, v, causal, running_sum, out);
  const ProductBands bands(q.size[0] * q.size[2], attention.active, 1);
  queue.launch(attend_kernel, bands.grid(kProductThreads), bands, attention, out);
}

void probsparse_backward(View grad, View q, View k, View v, View chosen, bool causal,
                         bool running_sum, View grad_q, View grad_k, View grad_v) {
  Queue queue(q);
  const int64_t tasks = q.size[0] * q.size[2], keys = k.size[1];
  const Attention attention(queue, q, k, v, chosen, causal);
  const View through_lazy = lazy_gradient(queue, grad, chosen, keys, causal, running_sum, grad_q);
  const View grad_scores = queue.scratch({tasks, attention.active, keys});
  const ProductBands bands(tasks, attention.active, 1);
  queue.launch(grad_queries_kernel, bands.grid(kProductThreads), bands, attention, grad,
               grad_scores, grad_q);
  const ProductTiles tiles(tasks, keys, attention.width);
  queue.launch(grad_keys_kernel, tiles.grid(kProductThreads), tiles, attention, grad, grad_scores,
               through_lazy, grad_k, grad_v);
}

}  // namespace tsbias
