#pragma once

#include <cstdint>

// The conversions are torch's, in device.cpp.
enum class __half : uint16_t {};

float __half2float(__half x);
__half __float2half_rn(float x);
inline __half __ushort_as_half(uint16_t bits) { return __half{bits}; }
inline uint16_t __half_as_ushort(__half x) { return static_cast<uint16_t>(x); }
