// ProbSparse attention: which queries are active, and the rows of the others.
#include "probsparse.cuh"

namespace tsbias {
namespace {

constexpr int kPerQuery = 8, kKeysAtOnce = 4;
using QueryTiles = Tiles<kThreads / kPerQuery, 1>;

// The largest of each query's products with its sampled keys, less their sum over Lk.
__global__ void __launch_bounds__(kThreads, 4)
    sparsity_kernel(QueryTiles tiles, View q, View k, View sample, View scores) {
  const auto tile = tiles.own();
  const Matrix queries = head_of(q, tile.item), keys = head_of(k, tile.item);
  // Threads past the last query repeat it, since a shuffle needs the whole warp.
  const int64_t wanted = tile.row + threadIdx.x / kPerQuery, count = sample.size[1];
  const int64_t t = wanted < queries.rows ? wanted : queries.rows - 1;
  const int64_t* picks = sample.at<int64_t>(t);
  float largest = -INFINITY, sum = 0;
  for (int64_t first = 0; first < count; first += kKeysAtOnce) {
    int64_t key[kKeysAtOnce];
    float dot[kKeysAtOnce] = {};
#pragma unroll
    for (int n = 0; n < kKeysAtOnce; ++n) {
      // Clamped, since a table that was loaded with a model's weights has not been checked.
      const int64_t pick = picks[first + n < count ? first + n : first];
      key[n] = pick >= 0 && pick < keys.rows ? pick : keys.rows - 1;
    }
    for (int64_t column = 4 * (threadIdx.x % kPerQuery); column < keys.columns;
         column += 4 * kPerQuery) {
      Quad fetched[kKeysAtOnce];
#pragma unroll
      for (int n = 0; n < kKeysAtOnce; ++n) fetched[n] = keys.fetch(key[n], column);
      const Quad query = queries(t, column);
#pragma unroll
      for (int n = 0; n < kKeysAtOnce; ++n) dot[n] += sum_lanes(query * keys.decode(fetched[n]));
    }
#pragma unroll
    for (int n = 0; n < kKeysAtOnce; ++n) {
      const float product = warp_sum<kPerQuery>(dot[n]);
      largest = fmaxf(largest, product);
      if (first + n < count) sum += product;
    }
  }
  if (t == wanted && threadIdx.x % kPerQuery == 0) {
    *scores.at<float>(tile.item, t) = largest - sum / keys.rows;
  }
}

struct Ranked {
  float score;
  int64_t index;

  TSBIAS_DEVICE bool above(const Ranked& other) const {
    return ranks_above(score, index, other.score, other.index);
  }
};

// The best query of those that rank below `previous`, found by one warp.
TSBIAS_DEVICE Ranked next_best(const float* scores, int64_t length, const Ranked& previous) {
  Ranked best = {-INFINITY, length};
#pragma unroll 4
  for (int64_t t = lane_index(); t < length; t += kWarp) {
    const Ranked query = {scores[t], t};
    if (previous.above(query) && query.above(best)) best = query;
  }
#pragma unroll
  for (int step = kWarp / 2; step > 0; step /= 2) {
    const Ranked other = {__shfl_xor_sync(kAllLanes, best.score, step),
                          __shfl_xor_sync(kAllLanes, best.index, step)};
    if (other.above(best)) best = other;
  }
  return best;
}

// A block is one warp, and takes one head. With no `scores`, every query is active.
__global__ void __launch_bounds__(kWarp) choose_kernel(View scores, View chosen) {
  int64_t* rows = active_rows(chosen, blockIdx.x);
  const int64_t active = chosen.size[2], length = scores.size[1];
  if (!scores) {
    for (int64_t t = lane_index(); t < active; t += kWarp) rows[t] = t;
    return;
  }
  const float* score = scores.at<float>(blockIdx.x);
  Ranked last = {INFINITY, -1};
  for (int64_t n = 0; n < active; ++n) last = next_best(score, length, last);
  for (int64_t first = 0, written = 0; first < length; first += kWarp) {
    const int64_t t = first + lane_index();
    const bool is_active = t < length && !last.above({score[t], t});
    const unsigned lanes = __ballot_sync(kAllLanes, is_active);
    if (is_active) rows[written + __popc(lanes & ((1u << lane_index()) - 1))] = t;
    written += __popc(lanes);
  }
}

// A running sum over time. Each slice adds up its own span, and then starts from those before it.
using Slice = Slices<16>;
using ColumnTiles = Tiles<1, 64>;

TSBIAS_DEVICE Walk own_span(int64_t length, int64_t column) {
  const int slice = Slice::index();
  return {length * slice / Slice::kCount, length * (slice + 1) / Slice::kCount, 1, column};
}

__global__ void __launch_bounds__(kThreads, 4)
    fill_kernel(ColumnTiles tiles, View v, bool causal, bool running_sum, View out) {
  const auto tile = tiles.own();
  const Matrix values = head_of(v, tile.item), rows = head_of(out, tile.item);
  const int64_t column = tile.column + 4 * Slice::place();
  const Walk span = own_span(values.rows, column);
  Quad sum = {};
  for_rows(span, [&](int64_t, const Quad& value) { sum += value; }, values);
  const auto& board = Slice::post(sum);
  if (!causal) {
    const Quad mean = board.sum() * (1.f / values.rows);
    for (int64_t t = Slice::index(); t < rows.rows; t += Slice::kCount) rows.store(t, column, mean);
    return;
  }
  sum = board.sum(Slice::index());
  const auto write = [&](int64_t t, const Quad& value) {
    sum += value;
    rows.store(t, column, sum * (running_sum ? 1.f : 1.f / (t + 1)));
  };
  for_rows(span, write, values);
}

// Calls body(t, row t, or zeros if t is active) over a span that is counted from the last row back.
template <typename Body>
TSBIAS_DEVICE void for_lazy_rows(const Walk& span, Matrix matrix, const int64_t* rows,
                                 int64_t active, const Body& body) {
  const int64_t last = matrix.rows - 1;
  matrix.offset += last * matrix.stride;
  matrix.stride = -matrix.stride;
  int64_t ahead = 0;  // how many active rows are still to come
  for (int64_t high = active; ahead < high;) {
    const int64_t middle = (ahead + high) / 2;
    if (rows[middle] <= last - span.first) {
      ahead = middle + 1;
    } else {
      high = middle;
    }
  }
  const auto visit = [&](int64_t back, const Quad& row) {
    const bool is_active = ahead > 0 && rows[ahead - 1] == last - back;
    ahead -= is_active;
    body(last - back, is_active ? Quad{} : row);
  };
  for_rows(span, visit, matrix);
}

__global__ void __launch_bounds__(kThreads, 4)
    lazy_gradient_kernel(ColumnTiles tiles, View grad, View chosen, int64_t keys, bool causal,
                         bool running_sum, View through_lazy, View grad_q) {
  const auto tile = tiles.own();
  const Matrix upstream = head_of(grad, tile.item), queries = head_of(grad_q, tile.item);
  const Matrix result = item_of(floats(through_lazy), tile.item);
  const int64_t column = tile.column + 4 * Slice::place();
  const int64_t* rows = active_rows(chosen, tile.item);
  const Walk span = own_span(upstream.rows, column);
  const auto share = [&](int64_t t) { return causal && !running_sum ? 1.f / (t + 1) : 1.f; };
  Quad sum = {};
  for_lazy_rows(span, upstream, rows, chosen.size[2], [&](int64_t t, const Quad& row) {
    sum += row * share(t);
    queries.store(t, column, {});
  });
  const auto& board = Slice::post(sum);
  if (!causal) {
    if (Slice::index() == 0) result.store(0, column, board.sum() * (1.f / keys));
    return;
  }
  sum = board.sum(Slice::index());
  for_lazy_rows(span, upstream, rows, chosen.size[2], [&](int64_t t, const Quad& row) {
    sum += row * share(t);
    result.store(t, column, sum);
  });
}

}  // namespace

void choose_active(Queue& queue, const View& q, const View& k, const View& sample,
                   const View& chosen) {
  const int64_t tasks = q.size[0] * q.size[2];
  View scores;
  if (chosen.size[2] < q.size[1]) {
    scores = queue.scratch({tasks, q.size[1]});
    const QueryTiles tiles(tasks, q.size[1], 1);
    queue.launch(sparsity_kernel, tiles.grid(kThreads), tiles, q, k, sample, scores);
  }
  queue.launch(choose_kernel, {tasks, kWarp}, scores, chosen);
}

void fill_lazy(Queue& queue, const View& v, bool causal, bool running_sum, const View& out) {
  const ColumnTiles tiles(v.size[0] * v.size[2], 1, v.size[3]);
  queue.launch(fill_kernel, tiles.grid(kThreads), tiles, v, causal, running_sum, out);
}

View lazy_gradient(Queue& queue, const View& grad, const View& chosen, int64_t keys, bool causal,
                   bool running_sum, const View& grad_q) {
  const int64_t tasks = grad.size[0] * grad.size[2];
  View result = queue.scratch({tasks, causal ? keys : 1, grad.size[3]});
  const ColumnTiles tiles(tasks, 1, grad.size[3]);
  queue.launch(lazy_gradient_kernel, tiles.grid(kThreads), tiles, grad, chosen, keys, causal,
               running_sum, result, grad_q);
  if (!causal) {  // one row stands for all
    result.size[1] = keys;
    result.stride[1] = 0;
  }
  return result;
}

}  // namespace tsbias
