// What the two halves of ProbSparse attention share: the choice and the lazy rows on one side, and
// the attention of the active queries on the other.
#pragma once

#include "block.cuh"

namespace tsbias {

// Of [B, L, H, E], where tasks count through the batch and the heads.
TSBIAS_DEVICE Matrix head_of(const View& view, int64_t task) {
  const Split place = split(task, view.size[2]);
  return {view, 1, view.offset(place.outer, 0, place.inner), view.size[3]};
}

// Of `chosen`, [B, H, active].
TSBIAS_DEVICE int64_t* active_rows(const View& chosen, int64_t task) {
  const Split place = split(task, chosen.size[1]);
  return chosen.at<int64_t>(place.outer, place.inner);
}

void choose_active(Queue& queue, const View& q, const View& k, const View& sample,
                   const View& chosen);

// Writes every row as if it were lazy.
void fill_lazy(Queue& queue, const View& v, bool causal, bool running_sum, const View& out);

// Zeroes `grad_q`. Returns the part of v's gradient that comes through lazy rows: [B·H, Lk, E].
View lazy_gradient(Queue& queue, const View& grad, const View& chosen, int64_t keys, bool causal,
                   bool running_sum, const View& grad_q);

}  // namespace tsbias
