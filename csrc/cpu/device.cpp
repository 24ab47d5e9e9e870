// The CPU's memory for results, and its large matrix products.
#include "device.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/zeros.h>
#include <c10/core/CPUAllocator.h>

#include "narrow_product.h"
#include "pool.h"

#if defined(__x86_64__) && defined(__ELF__)
// torch's own way into oneDNN, which it takes for bf16 but not for float32, where MKL runs at half
// the speed on AMD processors. It has no public header; as a weak symbol, it may also be absent.
namespace at::native {
__attribute__((weak, visibility("default"))) void mkldnn_matmul(const Tensor& left,
                                                                const Tensor& right,
                                                                const Tensor& out, float beta,
                                                                float alpha);
}
#define TSBIAS_ONEDNN
#endif

namespace tsbias {

std::vector<std::string> served_ops() {
  return {"probsparse",    "dft",       "mix_modes", "attend_modes", "auto_correlation",
          "decomposition", "wavebound", "dropout",   "gelu",         "norm",
          "linear"};
}

at::Tensor empty(const at::Tensor&, const std::vector<int64_t>& shape, at::ScalarType dtype) {
#ifdef __SANITIZE_ADDRESS__
  c10::Allocator* allocator = c10::GetCPUAllocator();  // a reused block would hide an overrun
#else
  c10::Allocator* allocator = &Pool::instance();
#endif
  const c10::DispatchKeySet cpu(c10::DispatchKey::CPU);
  return at::detail::empty_generic(shape, allocator, cpu, dtype, std::nullopt);
}

void pool_all_tensors() { c10::SetCPUAllocator(&Pool::instance(), 1); }

void empty_cache() { Pool::instance().release(); }

#ifdef TSBIAS_ONEDNN
// torch refuses the call on a processor without AVX-512, where MKL is as fast anyway.
static bool onednn_multiplies_floats() {
  if (!at::native::mkldnn_matmul || !at::hasMKLDNN()) return false;
  try {
    const at::Tensor factor = at::zeros({16, 16}, at::kFloat);
    at::native::mkldnn_matmul(factor, factor, factor.clone(), 0, 1);
    return true;
  } catch (const c10::Error&) {
    return false;
  }
}
#endif

static void multiply_matrices(const at::Tensor& left, const at::Tensor& right, at::Tensor& out) {
#ifdef TSBIAS_ONEDNN
  // Only plain products of full matrices go this way: adding to a single row of `out` overruns a
  // buffer in oneDNN 3.12.
  const bool thin = std::min({left.size(0), left.size(1), right.size(1)}) < 16;
  if (!thin && out.scalar_type() == at::kFloat && at::globalContext().userEnabledMkldnn()) {
    static const bool offered = onednn_multiplies_floats();
    if (offered) return at::native::mkldnn_matmul(left, right, out, 0, 1);
  }
#endif
  at::mm_out(out, left, right);
}

// Whether one of our own kernels took the product.
static bool multiply_narrow(const at::Tensor& left, const at::Tensor& right,
                            const std::optional<at::Tensor>& bias, const at::Tensor& out) {
#if defined(CPU_CAPABILITY_AVX512) || defined(CPU_CAPABILITY_AVX2)
  // Past this, a library wins; sooner with a half type, which it may multiply as it is.
  const int64_t small = out.scalar_type() == at::kFloat ? 128 * 128 : 64 * 128;
  const bool across = right.stride(1) != 1;
  if (left.stride(1) == 1 && right.numel() <= small && (!across || right.stride(0) == 1)) {
    const at::Tensor offsets = bias ? bias->contiguous() : at::Tensor();
    tall_product(view_of(left), view_of(across ? right.t() : right), across,
                 bias ? view_of(offsets) : View{}, view_of(out));
    return true;
  }
  if (left.stride(0) == 1 && out.numel() <= small && !across && !bias) {
    deep_product(view_of(left.t()), view_of(right), view_of(out));
    return true;
  }
#endif
  return false;
}

void matrix_product(const at::Tensor& left, const at::Tensor& right,
                    const std::optional<at::Tensor>& bias, at::Tensor out) {
  if (multiply_narrow(left, right, bias, out)) return;
  multiply_matrices(left, right, out);
  if (bias) out.add_(bias->to(out.scalar_type()));
}

}  // namespace tsbias
