// What LLVM calls to convert halves on a processor without F16C. No libgcc is linked, so they are here.
#include "runtime/base/Half.h"

float extendHalf(_Float16 value) asm("__extendhfsf2");
_Float16 truncateToHalf(float value) asm("__truncsfhf2");
double extendHalfToDouble(_Float16 value) asm("__extendhfdf2");

float extendHalf(_Float16 value) { return sluice::runtime::halfToFloat(std::bit_cast<uint16_t>(value)); }

_Float16 truncateToHalf(float value) { return std::bit_cast<_Float16>(sluice::runtime::floatToHalf(value)); }

double extendHalfToDouble(_Float16 value) { return extendHalf(value); }
