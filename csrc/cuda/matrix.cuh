// Two axes of a tensor of any type, read and written a quad at a time.
//
// Past its last row or column a matrix reads as zero and ignores writes, so kernels need no edge
// cases. A quad moves as one wide word wherever its address allows. Reading is `fetch`, which only
// starts the load, and then `decode`, which waits for it: many loads can be under way at once.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "quad.cuh"

namespace tsbias {

struct Matrix {
  void* data;
  Dtype dtype;
  int64_t offset, rows, columns, stride;

  // Rows run along `axis` of the view. A missing view has none.
  TSBIAS_DEVICE Matrix(const View& view, int axis, int64_t offset, int64_t columns)
      : data(view.data),
        dtype(view.dtype),
        offset(offset),
        rows(view ? view.size[axis] : 0),
        columns(columns),
        stride(view.stride[axis]) {}

  // The bits of a quad. Those of a half type fill the first two lanes.
  TSBIAS_DEVICE Quad fetch(int64_t row, int64_t column) const {
    if (row >= rows || column >= columns) return {};
    if (dtype == Dtype::float32) {
      const float* start = address<float>(row, column);
      if (is_whole<Quad>(start, column)) return *reinterpret_cast<const Quad*>(start);
      return each([&](int i) { return column + i < columns ? start[i] : 0.f; });
    }
    const uint16_t* start = address<uint16_t>(row, column);
    const auto bits = [&](int i) -> uint32_t { return column + i < columns ? start[i] : 0; };
    const uint2 pairs = is_whole<uint2>(start, column)
                            ? *reinterpret_cast<const uint2*>(start)
                            : uint2{bits(0) | bits(1) << 16, bits(2) | bits(3) << 16};
    return {{__uint_as_float(pairs.x), __uint_as_float(pairs.y), 0, 0}};
  }

  TSBIAS_DEVICE Quad decode(const Quad& fetched) const {
    if (dtype == Dtype::float32) return fetched;
    const auto bits = [&](int i) -> uint16_t {
      return __float_as_uint(fetched[i / 2]) >> 16 * (i % 2);
    };
    if (dtype == Dtype::float16) {
      return each([&](int i) { return __half2float(__ushort_as_half(bits(i))); });
    }
    return each([&](int i) { return __bfloat162float(__ushort_as_bfloat16(bits(i))); });
  }

  TSBIAS_DEVICE Quad operator()(int64_t row, int64_t column) const {
    return decode(fetch(row, column));
  }

  TSBIAS_DEVICE void store(int64_t row, int64_t column, const Quad& x) const {
    if (row >= rows || column >= columns) return;
    if (dtype == Dtype::float32) return write(row, column, x.lane, float4{x[0], x[1], x[2], x[3]});
    uint16_t bits[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      bits[i] = dtype == Dtype::float16 ? __half_as_ushort(__float2half_rn(x[i]))
                                        : __bfloat16_as_ushort(__float2bfloat16_rn(x[i]));
    }
    write(row, column, bits,
          uint2{bits[0] | uint32_t{bits[1]} << 16, bits[2] | uint32_t{bits[3]} << 16});
  }

  // One element of a float32 matrix.
  TSBIAS_DEVICE float& at(int64_t row, int64_t column) const {
    return *address<float>(row, column);
  }

 private:
  template <typename T>
  TSBIAS_DEVICE T* address(int64_t row, int64_t column) const {
    return static_cast<T*>(data) + (offset + row * stride + column);
  }

  template <typename Four>
  TSBIAS_DEVICE bool is_whole(const void* start, int64_t column) const {
    return column + 4 <= columns && reinterpret_cast<uintptr_t>(start) % sizeof(Four) == 0;
  }

  template <typename T, typename Four>
  TSBIAS_DEVICE void write(int64_t row, int64_t column, const T* lanes, const Four& four) const {
    T* start = address<T>(row, column);
    // The compiler would merge a plain assignment into the narrow stores below.
    if (is_whole<Four>(start, column)) return __stwb(reinterpret_cast<Four*>(start), four);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (column + i < columns) start[i] = lanes[i];
    }
  }
};

// Every `stride`-th row from `first` to before `end`, at one column.
struct Walk {
  int64_t first, end, stride, column;
};

// The next few quads of a walk, on their way from a matrix.
class Fetched {
 public:
  static constexpr int kCount = 4;

  TSBIAS_DEVICE Fetched(const Matrix& matrix, const Walk& walk) : matrix_(matrix) {
#pragma unroll
    for (int n = 0; n < kCount; ++n) {
      const int64_t row = walk.first + n * walk.stride;
      quads_[n] = row < walk.end ? matrix.fetch(row, walk.column) : Quad{};
    }
  }

  TSBIAS_DEVICE Quad operator[](int n) const { return matrix_.decode(quads_[n]); }

 private:
  const Matrix& matrix_;
  Quad quads_[kCount];
};

template <typename Body, typename... Quads>
TSBIAS_DEVICE void visit_fetched(const Walk& walk, const Body& body, const Quads&... quads) {
#pragma unroll
  for (int n = 0; n < Fetched::kCount; ++n) {
    const int64_t row = walk.first + n * walk.stride;
    if (row < walk.end) body(row, quads[n]...);
  }
}

// Calls body(row, a quad of each matrix) along the walk.
template <typename Body, typename... Matrices>
TSBIAS_DEVICE void for_rows(Walk walk, const Body& body, const Matrices&... matrices) {
#pragma unroll 1
  for (; walk.first < walk.end; walk.first += Fetched::kCount * walk.stride) {
    visit_fetched(walk, body, Fetched(matrices, walk)...);
  }
}

// Of [N, D].
TSBIAS_DEVICE Matrix whole(const View& view) { return {view, 0, 0, view.size[1]}; }

// Of [D]: every row is that vector.
TSBIAS_DEVICE Matrix repeated(const View& view) {
  Matrix matrix(view, 1, 0, view.size[0]);
  matrix.rows = view ? INT64_MAX : 0;
  return matrix;
}

// Of [B, L, D].
TSBIAS_DEVICE Matrix item_of(const View& view, int64_t item) {
  return {view, 1, view.offset(item), view.size[2]};
}

struct ComplexMatrix {
  Matrix real, imag;

  TSBIAS_DEVICE Complex<Quad> fetch(int64_t row, int64_t column) const {
    return {real.fetch(row, column), imag.fetch(row, column)};
  }

  TSBIAS_DEVICE Complex<Quad> decode(const Complex<Quad>& fetched) const {
    return {real.decode(fetched.real), imag.decode(fetched.imag)};
  }

  TSBIAS_DEVICE void store(int64_t row, int64_t column, const Complex<Quad>& z) const {
    real.store(row, column, z.real);
    imag.store(row, column, z.imag);
  }

  TSBIAS_DEVICE Complex<float> get(int64_t row, int64_t column) const {
    return {real.at(row, column), imag.at(row, column)};
  }

  TSBIAS_DEVICE void set(int64_t row, int64_t column, const Complex<float>& z) const {
    real.at(row, column) = z.real;
    imag.at(row, column) = z.imag;
  }
};

// Of a spectrum, [B, M, 2, H·width]: one head, with rows along `axis`, at `index` on the other.
TSBIAS_DEVICE ComplexMatrix head_of_spectrum(const View& view, int axis, int64_t index,
                                             int64_t head, int64_t width) {
  const int64_t offset = index * view.stride[1 - axis] + head * width;
  return {{view, axis, offset, width}, {view, axis, offset + view.stride[2], width}};
}

// Of [B, M, 2, D].
TSBIAS_DEVICE ComplexMatrix spectrum_of(const View& view, int64_t item) {
  return head_of_spectrum(view, 1, item, 0, view.size[3]);
}

// Scratch is always float32. Saying so spares a kernel the code for the other types.
TSBIAS_DEVICE View floats(View scratch) {
  scratch.dtype = Dtype::float32;
  return scratch;
}

}  // namespace tsbias
