// Attention between Fourier modes. A block takes a band of one head's queries from their scores to
// their result; backward computes the scores again.
#include "product.cuh"

namespace tsbias {
namespace {

struct Attention {
  View q, k, v;
  int64_t heads, width;
  int activation;
  float score_scale, out_scale;
  View weights;  // scratch, [B·H, Mq, 2, Mk]

  Attention(Queue& queue, const View& q, const View& k, const View& v, int64_t heads,
            int activation, float score_scale, float out_scale)
      : q(q),
        k(k),
        v(v),
        heads(heads),
        width(q.size[3] / heads),
        activation(activation),
        score_scale(score_scale),
        out_scale(out_scale),
        weights(queue.scratch({q.size[0] * heads, q.size[1], 2, k.size[1]})) {}

  TSBIAS_DEVICE ComplexMatrix of(const View& view, int64_t task) const {
    const Split place = split(task, heads);
    return head_of_spectrum(view, 1, place.outer, place.inner, width);
  }

  // Writes a band's scores where its weights will be.
  TSBIAS_DEVICE ComplexMatrix score(int64_t task, int64_t top) const {
    const ComplexMatrix scores = spectrum_of(floats(weights), task);
    store_band<AsComplex>(of(q, task), transposed(of(k, task)), width, top, k.size[1], score_scale,
                          scores);
    return scores;
  }
};

TSBIAS_DEVICE float modulus(const Complex<float>& z) {
  return sqrtf(z.real * z.real + z.imag * z.imag);
}

TSBIAS_DEVICE Softmax softmax_of_moduli(const ComplexMatrix& scores, int64_t row) {
  return {scores.real.columns, [&](int64_t key) { return modulus(scores.get(row, key)); }};
}

// A warp turns a row of scores into weights.
TSBIAS_DEVICE void activate(int activation, const ComplexMatrix& scores, int64_t row) {
  const int64_t keys = scores.real.columns;
  if (activation != kSoftmax) {
    for (int64_t key = lane_index(); key < keys; key += kWarp) {
      scores.set(row, key, squash(scores.get(row, key), activation == kComplexTanh));
    }
    return;
  }
  const Softmax softmax = softmax_of_moduli(scores, row);
  for (int64_t key = lane_index(); key < keys; key += kWarp) {
    scores.set(row, key, {softmax(modulus(scores.get(row, key))), 0});
  }
}

// The same, and it turns the gradient of the weights into that of the scores.
TSBIAS_DEVICE void activate_backward(int activation, const ComplexMatrix& scores,
                                     const ComplexMatrix& grad, int64_t row) {
  const int64_t keys = scores.real.columns;
  if (activation != kSoftmax) {
    const bool whole = activation == kComplexTanh;
    for (int64_t key = lane_index(); key < keys; key += kWarp) {
      const Complex<float> weight = squash(scores.get(row, key), whole);
      scores.set(row, key, weight);
      grad.set(row, key, squash_gradient(grad.get(row, key), weight, whole));
    }
    return;
  }
  const Softmax softmax = softmax_of_moduli(scores, row);
  const float mean = warp_sum_of(keys, [&](int64_t key) {
    return softmax(modulus(scores.get(row, key))) * grad.real.at(row, key);
  });
  for (int64_t key = lane_index(); key < keys; key += kWarp) {
    const Complex<float> score = scores.get(row, key);
    const float length = modulus(score), weight = softmax(length);
    const float ratio = length == 0 ? 0 : weight * (grad.real.at(row, key) - mean) / length;
    scores.set(row, key, {weight, 0});
    grad.set(row, key, {score.real * ratio, score.imag * ratio});
  }
}

__global__ void __launch_bounds__(kProductThreads, 3)
    attend_kernel(ProductBands bands, Attention a, View out) {
  const int64_t task = bands.own().item, top = bands.own().row;
  const ComplexMatrix weights = a.score(task, top);
  for_rows_of_band(top, a.q.size[1], [&](int64_t row) { activate(a.activation, weights, row); });
  store_band<AsComplex>(weights, a.of(a.v, task), a.k.size[1], top, a.width, a.out_scale,
                        a.of(out, task));
}

__global__ void __launch_bounds__(kProductThreads, 3)
    grad_queries_kernel(ProductBands bands, Attention a, View grad, View grad_scores, View grad_q) {
  const int64_t task = bands.own().item, top = bands.own().row, keys = a.k.size[1];
  const ComplexMatrix weights = a.score(task, top), slopes = spectrum_of(floats(grad_scores), task);
  store_band<AsComplex>(a.of(grad, task), transposed(conjugate(a.of(a.v, task))), a.width, top,
                        keys, a.out_scale, slopes);
  for_rows_of_band(top, a.q.size[1],
                   [&](int64_t row) { activate_backward(a.activation, weights, slopes, row); });
  store_band<AsComplex>(slopes, conjugate(a.of(a.k, task)), keys, top, a.width, a.score_scale,
                        a.of(grad_q, task));
}

__global__ void __launch_bounds__(kProductThreads, 3)
    grad_keys_kernel(ProductTiles tiles, Attention a, View grad, View grad_scores, View grad_k,
                     View grad_v) {
  const auto tile = tiles.own();
  const int64_t task = tile.item, queries = a.q.size[1];
  store_tile<AsComplex>(transposed(spectrum_of(floats(grad_scores), task)),
                        conjugate(a.of(a.q, task)), queries, tile.row, tile.column, a.score_scale,
                        a.of(grad_k, task));
  store_tile<AsComplex>(transposed(conjugate(spectrum_of(floats(a.weights), task))),
                        a.of(grad, task), queries, tile.row, tile.column, a.out_scale,
                        a.of(grad_v, task));
}

}  // namespace

void attend_modes_forward(View q, View k, View v, int64_t heads, int activation, float score_scale,
                          float out_scale, View out) {
  Queue queue(q);
  const Attention attention(queue, q, k, v, heads, activation, score_scale, out_scale);
  const ProductBands bands(q.size[0] * heads, q.size[1], 1);
  queue.launch(attend_kernel, bands.grid(kProductThreads), bands, attention, out);
}

void attend_modes_backward(View grad, View q, View k, View v, int64_t heads, int activation,
                           float score_scale, float out_scale, View grad_q, View grad_k,
                           View grad_v) {
  Queue queue(q);
  const int64_t tasks = q.size[0] * heads;
  const Attention attention(queue, q, k, v, heads, activation, score_scale, out_scale);
  const View grad_scores = queue.scratch({tasks, q.size[1], 2, k.size[1]});
  const ProductBands bands(tasks, q.size[1], 1);
  queue.launch(grad_queries_kernel, bands.grid(kProductThreads), bands, attention, grad,
               grad_scores, grad_q);
  const ProductTiles tiles(tasks, k.size[1], attention.width);
  queue.launch(grad_keys_kernel, tiles.grid(kProductThreads), tiles, attention, grad, grad_scores,
               grad_k, grad_v);
}

}  // namespace tsbias
