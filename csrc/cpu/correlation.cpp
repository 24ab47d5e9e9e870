// The circular correlation of q and k, averaged over channels.
//
// Two real channels a and b make one complex series a + ib: the real part of its correlation is the
// sum of theirs. The cross spectra of all channels are added up before the one inverse transform.
#include "fft.h"
#include "tile.h"

namespace tsbias {
namespace {

// A length that the FFT cannot take is padded until no lag wraps round.
int64_t transform_size(int64_t length) {
  if (Fft::takes(length)) return length;
  int64_t size = round_up(2 * length, 16);
  while (!Fft::takes(size)) size += 16;
  return size;
}

void load_pairs(Rows steps, int64_t length, int64_t column, Fft::Series& series) {
  const Vec zero(0.f);
  const bool paired = column + kLanes < steps.first.width;
  for (int64_t t = 0; t < length; ++t) {
    series[t] = {steps[t].load(column), paired ? steps[t].load(column + kLanes) : zero};
  }
  std::fill(series.begin() + length, series.end(), Complex<Vec>{zero, zero});
}

}  // namespace

void mean_correlation(View q, View k, View correlation) {
  const int64_t batch = q.size[0], length = q.size[1], channels = q.size[2];
  const int64_t size = transform_size(length), strips = Strip::per_item(channels);
  const Fft fft(size);

  std::vector<Complex<float>> spectra(batch * strips * size);
  parallel_strips(q, [&](int64_t begin, int64_t end, int64_t) {
    Fft::Series queries(size), keys(size), scratch(size), cross(size);
    for (int64_t task = begin; task < end; ++task) {
      const Strip strip(task, channels);
      for (int64_t column = 0; column < strip.width; column += 2 * kLanes) {
        load_pairs(strip.of(q), length, column, queries);
        load_pairs(strip.of(k), k.size[1], column, keys);
        fft.transform(queries, scratch);
        fft.transform(keys, scratch);
        // Conjugated, so that a second forward transform is the inverse.
        for (int64_t f = 0; f < size; ++f) {
          const Complex<Vec> product = times_conjugate(keys[f], queries[f]);
          cross[f] = column ? cross[f] + product : product;
        }
      }
      for (int64_t f = 0; f < size; ++f) {
        spectra[task * size + f] = {sum_lanes(cross[f].real), sum_lanes(cross[f].imag)};
      }
    }
  });

  // Here a lane is a batch item.
  parallel_for(0, ceil_div(batch, kLanes), 1, [&](int64_t begin, int64_t end) {
    Fft::Series series(size), scratch(size);
    const ComplexTile lanes(size, kLanes);
    for (int64_t first = begin * kLanes; first < end * kLanes; first += kLanes) {
      const int64_t items = std::min(kLanes, batch - first);
      lanes.real.clear();
      lanes.imag.clear();
      for (int64_t task = 0; task < items * strips; ++task) {
        const Complex<float>* spectrum = &spectra[(first * strips + task) * size];
        for (int64_t f = 0, item = task / strips; f < size; ++f) {
          lanes.real[f][item] += spectrum[f].real;
          lanes.imag[f][item] += spectrum[f].imag;
        }
      }
      for (int64_t f = 0; f < size; ++f) series[f] = lanes.get(f, 0);
      fft.transform(series, scratch);
      for (int64_t lag = 0; lag < length; ++lag) {
        const Vec wrapped = size > length ? series[size - length + lag].real : Vec(0.f);
        lanes.real.set(lag, 0, (series[lag].real + wrapped) / Vec(size * channels));
      }
      transpose(lanes.real.corner(length, items),
                {correlation.at<float>(first), items, length, correlation.stride[0]});
    }
  });
}

}  // namespace tsbias
