// Attention between Fourier modes. A thread takes a whole head; backward computes its scores again.
#include "tile.h"

namespace tsbias {
namespace {

constexpr int kModeAxis = 1;

// Scores and weights are [key modes, query modes].
struct Head {
  const int activation;
  const ComplexTile queries, keys, values, across, scores, weights;

  Head(const View& q, const View& k, int64_t width, int activation)
      : activation(activation),
        queries(q.size[1], width),
        keys(k.size[1], width),
        values(k.size[1], width),
        across(width, q.size[1]),
        scores(k.size[1], q.size[1]),
        weights(k.size[1], q.size[1]) {}

  template <typename Body>
  void for_each_score(const Body& body) const {
    for (int64_t row = 0; row < scores.real.rows; ++row) {
      for (int64_t i = 0; i < scores.real.columns; i += kLanes) body(row, i, scores.get(row, i));
    }
  }

  static Vec modulus(const Complex<Vec>& z) { return (z.real * z.real + z.imag * z.imag).sqrt(); }

  void weigh(const View& q, const View& k, const View& v, int64_t item, int64_t head,
             float scale) const {
    queries.load(q, kModeAxis, item, head);
    keys.load(k, kModeAxis, item, head);
    values.load(v, kModeAxis, item, head);
    transpose(queries, across);
    multiply(keys, across, scores, scale);
    for_each_score([&](int64_t row, int64_t i, const Complex<Vec>& score) {
      if (activation == kSoftmax) return weights.real.set(row, i, modulus(score));
      weights.set(row, i, squash(score, activation == kComplexTanh));
    });
    if (activation == kSoftmax) softmax_columns(weights.real);
  }

  // Turns the gradient of the weights into that of the scores.
  void through_activation(const ComplexTile& grad) const {
    if (activation == kSoftmax) softmax_columns_backward(weights.real, grad.real);
    for_each_score([&](int64_t row, int64_t i, const Complex<Vec>& score) {
      if (activation != kSoftmax) {
        const bool whole = activation == kComplexTanh;
        return grad.set(row, i, squash_gradient(grad.get(row, i), weights.get(row, i), whole));
      }
      const Vec length = modulus(score), zero(0.f);
      const Vec ratio = Vec::blendv(grad.real.get(row, i) / length, zero, length == zero);
      grad.set(row, i, {score.real * ratio, score.imag * ratio});
    });
  }
};

}  // namespace

void attend_modes_forward(View q, View k, View v, int64_t heads, int activation, float score_scale,
                          float out_scale, View out) {
  parallel_for(0, q.size[0] * heads, 1, [&](int64_t begin, int64_t end) {
    const Head state(q, k, q.size[3] / heads, activation);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t item = task / heads, head = task % heads;
      state.weigh(q, k, v, item, head, score_scale);
      const ComplexTile& attended = state.queries;
      multiply(state.weights.transposed(), state.values, attended, out_scale);
      attended.store(out, kModeAxis, item, head);
    }
  });
}

void attend_modes_backward(View grad, View q, View k, View v, int64_t heads, int activation,
                           float score_scale, float out_scale, View grad_q, View grad_k,
                           View grad_v) {
  const int64_t width = q.size[3] / heads;
  parallel_for(0, q.size[0] * heads, 1, [&](int64_t begin, int64_t end) {
    const Head state(q, k, width, activation);
    const ComplexTile by_query(q.size[1], width), by_key(k.size[1], width);
    const ComplexTile grad_scores(k.size[1], q.size[1]);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t item = task / heads, head = task % heads;
      state.weigh(q, k, v, item, head, score_scale);
      by_query.load(grad, kModeAxis, item, head);
      multiply(state.weights, by_query, by_key, out_scale, Conjugate::left);
      by_key.store(grad_v, kModeAxis, item, head);
      transpose(by_query, state.across);
      multiply(state.values, state.across, grad_scores, out_scale, Conjugate::left);
      state.through_activation(grad_scores);
      multiply(grad_scores, state.queries, by_key, score_scale, Conjugate::right);
      by_key.store(grad_k, kModeAxis, item, head);
      multiply(grad_scores.transposed(), state.keys, by_query, score_scale, Conjugate::right);
      by_query.store(grad_q, kModeAxis, item, head);
    }
  });
}

}  // namespace tsbias
