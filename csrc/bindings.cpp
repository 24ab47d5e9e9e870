// The Python module of one device's kernels: turns tensors into views, and calls.
#include <torch/csrc/utils/pybind.h>

#include "device.h"
#include "kernels.h"

namespace tsbias {
namespace {

// Loads a View or a FlatView, and keeps alive any copy that it had to make.
template <typename Target>
struct ViewCaster {
  PYBIND11_TYPE_CASTER(Target, pybind11::detail::const_name("Tensor | None"));

  bool load(pybind11::handle source, bool) {
    if (source.is_none()) return true;
    tensor_ = source.cast<at::Tensor>();
    if (tensor_.numel() == 0) return true;
    if (tensor_.is_neg()) tensor_ = tensor_.resolve_neg();
    if (std::is_same_v<Target, FlatView>) tensor_ = tensor_.reshape({tensor_.size(0), -1});
    if (tensor_.dim() > 4) return false;
    if (tensor_.dim() > 0 && tensor_.size(-1) > 1 && tensor_.stride(-1) != 1) {
      tensor_ = tensor_.contiguous();
    }
    static_cast<View&>(value) = view_of(tensor_);
    return true;
  }

 private:
  at::Tensor tensor_;
};

}  // namespace
}  // namespace tsbias

namespace pybind11::detail {

template <>
struct type_caster<tsbias::View> : tsbias::ViewCaster<tsbias::View> {};

template <>
struct type_caster<tsbias::FlatView> : tsbias::ViewCaster<tsbias::FlatView> {};

template <>
struct type_caster<tsbias::Unused> {
  PYBIND11_TYPE_CASTER(tsbias::Unused, const_name("object"));
  bool load(handle, bool) { return true; }
};

}  // namespace pybind11::detail

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.attr("ops") = pybind11::frozenset(pybind11::cast(tsbias::served_ops()));
  module.def("empty", &tsbias::empty);

#define TSBIAS_BIND(name) \
  module.def(#name, &tsbias::name, pybind11::call_guard<pybind11::gil_scoped_release>())
  TSBIAS_BIND(probsparse_forward);
  TSBIAS_BIND(probsparse_backward);
  TSBIAS_BIND(to_spectrum);
  TSBIAS_BIND(from_spectrum);
  TSBIAS_BIND(mix_modes_forward);
  TSBIAS_BIND(mix_modes_backward);
  TSBIAS_BIND(attend_modes_forward);
  TSBIAS_BIND(attend_modes_backward);
  TSBIAS_BIND(mean_correlation);
  TSBIAS_BIND(delay_mix);
  TSBIAS_BIND(delay_mix_backward);
  TSBIAS_BIND(decompose_forward);
  TSBIAS_BIND(decompose_backward);
  TSBIAS_BIND(wavebound_forward);
  TSBIAS_BIND(wavebound_backward);
  TSBIAS_BIND(apply_dropout);
  TSBIAS_BIND(gelu_forward);
  TSBIAS_BIND(gelu_backward);
  TSBIAS_BIND(norm_forward);
  TSBIAS_BIND(norm_backward);
#ifndef TSBIAS_CUDA
  TSBIAS_BIND(matrix_product);
  TSBIAS_BIND(empty_cache);
  TSBIAS_BIND(pool_all_tensors);
#endif
}
