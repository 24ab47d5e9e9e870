#pragma once

#include <cstdint>

// The conversions are torch's, in device.cpp.
enum class __nv_bfloat16 : uint16_t {};

float __bfloat162float(__nv_bfloat16 x);
__nv_bfloat16 __float2bfloat16_rn(float x);
inline __nv_bfloat16 __ushort_as_bfloat16(uint16_t bits) { return __nv_bfloat16{bits}; }
inline uint16_t __bfloat16_as_ushort(__nv_bfloat16 x) { return static_cast<uint16_t>(x); }
