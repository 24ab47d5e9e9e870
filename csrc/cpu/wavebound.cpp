// WaveBound's loss. Forward reads its three tensors once; backward reads two and writes one.
#include <numeric>

#include "tile.h"

namespace tsbias {
namespace {

// The elements of a row, cut so that their sums over the batch stay in cache, and so that threads
// get equal shares.
struct Chunks {
  static constexpr int64_t kWidest = 8192, kNarrowest = 1024;
  int64_t width, count;

  explicit Chunks(int64_t elements) {
    const int64_t wanted = round_up(ceil_div(elements, kWidest), at::get_num_threads());
    width = std::max(kNarrowest, round_up(ceil_div(elements, wanted), kLanes));
    count = ceil_div(elements, width);
  }
};

}  // namespace

void wavebound_forward(FlatView pred, FlatView ema_pred, FlatView target, float epsilon, View loss,
                       View side) {
  const int64_t batch = pred.size[0], elements = pred.size[1];
  const Chunks chunks(elements);
  std::vector<double> losses(chunks.count);
  parallel_for(0, chunks.count, grain(batch * chunks.width), [&](int64_t begin, int64_t end) {
    const Buffer gaps(1, chunks.width);
    float* const gap = gaps[0];
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      const int64_t first = chunk * chunks.width, width = std::min(chunks.width, elements - first);
      const Rows preds(pred, 0, first, width), bounds(ema_pred, 0, first, width);
      const Rows targets(target, 0, first, width);
      gaps.clear();
      for (int64_t item = 0; item < batch; ++item) {
        const Row own = preds[item], bound = bounds[item], truth = targets[item];
        for (int64_t i = 0; i < width; i += kLanes) {
          const Vec y = truth.load(i), error = own.load(i) - y, bound_error = bound.load(i) - y;
          // The difference of two squares, factored so that equal errors cancel exactly.
          (Vec::loadu(gap + i) + (error - bound_error) * (error + bound_error)).store(gap + i);
        }
      }
      float* const sides = side.at<float>(first);
      Vec total(0.f);
      for (int64_t i = 0; i < width; i += kLanes) {
        const Vec distance = Vec::loadu(gap + i) / Vec(batch) + Vec(epsilon), size = distance.abs();
        const int64_t count = std::min(kLanes, width - i);
        total += Vec::set(Vec(0.f), size, count);
        Vec::blendv(distance / size, distance, size == Vec(0.f)).store(sides + i, count);
      }
      losses[chunk] = sum_lanes(total);
    }
  });
  *loss.at<float>() = std::accumulate(losses.begin(), losses.end(), 0.0) / elements;
}

void wavebound_backward(FlatView pred, FlatView target, View side, View grad, FlatView grad_pred) {
  const int64_t batch = pred.size[0], elements = pred.size[1];
  const float scale = 2.0 * *grad.at<float>() / batch / elements;
  const Chunks chunks(elements);
  parallel_for(0, chunks.count, grain(batch * chunks.width), [&](int64_t begin, int64_t end) {
    // Last first: what forward read last is the likeliest to be in cache still.
    for (int64_t chunk = end - 1; chunk >= begin; --chunk) {
      const int64_t first = chunk * chunks.width, width = std::min(chunks.width, elements - first);
      const Rows preds(pred, 0, first, width), targets(target, 0, first, width);
      const Rows grads(grad_pred, 0, first, width);
      const Row sides(side, first, width);
      for (int64_t item = 0; item < batch; ++item) {
        const Row own = preds[item], truth = targets[item], out = grads[item];
        for (int64_t i = 0; i < width; i += kLanes) {
          out.store(i, (own.load(i) - truth.load(i)) * sides.load(i) * Vec(scale));
        }
      }
    }
  });
}

}  // namespace tsbias
