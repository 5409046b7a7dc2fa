// Instructions on floats. Those that are approximate on a GPU are exact here.
#include "runtime/base/Half.h"
#include "test/cuda-stand-in/ptx/Decoder.h"

#include <algorithm>
#include <cfenv>
#include <cmath>

namespace stand_in::ptx {

namespace {
/// How an instruction reads and writes floats of one type. `Real` is what it computes with.
template <typename Real>
struct Format {
  Real adjust(Real value) const {
    return sizeof(Real) == 4 && flushes && std::abs(value) < std::numeric_limits<Real>::min()
               ? std::copysign(Real{0}, value)
               : value;
  }

  Real read(uint64_t bits) const {
    if constexpr (sizeof(Real) == 8)
      return std::bit_cast<double>(bits);
    else
      return adjust(isHalf ? sluice::runtime::halfToFloat(static_cast<uint16_t>(bits))
                           : std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }

  uint64_t write(Real value) const {
    if (saturates)
      value = value > 0 ? std::min(value, Real{1}) : 0;
    if constexpr (sizeof(Real) == 8)
      return std::bit_cast<uint64_t>(value);
    else
      return isHalf ? sluice::runtime::floatToHalf(value) : std::bit_cast<uint32_t>(adjust(value));
  }

  bool isHalf;
  bool flushes;
  bool saturates;
};
} // namespace

template <typename Visit>
static bool withFormat(Type type, bool flushes, bool saturates, Visit visit) {
  return type.bits == 64 ? visit(Format<double>{false, flushes, saturates})
                         : visit(Format<float>{type.bits == 16, flushes, saturates});
}

template <size_t Count, typename Real, typename Compute>
static bool mapReals(Decoder &decoder, Format<Real> format, Compute compute) {
  return decoder.map<Count>([=](auto... bits) { return format.write(compute(format.read(bits)...)); });
}

template <typename Real>
static bool decodeFunction(Decoder &decoder, Format<Real> format) {
  using Function = double (*)(double);
  const std::pair<const char *, Function> functions[] = {{"sqrt", std::sqrt},
                                                         {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
                                                         {"rcp", [](double x) { return 1 / x; }},
                                                         {"ex2", std::exp2},
                                                         {"lg2", std::log2},
                                                         {"sin", std::sin},
                                                         {"cos", std::cos},
                                                         {"tanh", std::tanh},
                                                         {"abs", std::fabs},
                                                         {"neg", [](double x) { return -x; }}};
  for (auto [name, function] : functions)
    if (decoder.is(name))
      return mapReals<1>(decoder, format, [=](Real x) { return static_cast<Real>(function(x)); });
  return false;
}

template <typename Real>
static bool decodeComparison(Decoder &decoder, Format<Real> format) {
  // One bit each for less, equal, greater and unordered.
  std::optional<size_t> test = decoder.takeOneOf(
      {"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
  require(test.has_value(), "the comparison is unknown");
  return decoder.map<2>([=, outcomes = *test + 1](uint64_t first, uint64_t second) {
    Real a = format.read(first);
    Real b = format.read(second);
    return outcomes >> (std::isunordered(a, b) ? 3 : static_cast<int>(a >= b) + static_cast<int>(a > b)) & 1;
  });
}

template <typename Real>
static bool decodeArithmetic(Decoder &decoder, Format<Real> format) {
  if (decoder.is("add"))
    return mapReals<2>(decoder, format, std::plus());
  if (decoder.is("sub"))
    return mapReals<2>(decoder, format, std::minus());
  if (decoder.is("mul"))
    return mapReals<2>(decoder, format, std::multiplies());
  if (decoder.is("div"))
    return mapReals<2>(decoder, format, std::divides());
  if (decoder.is("fma"))
    return mapReals<3>(decoder, format, [](Real a, Real b, Real c) { return std::fma(a, b, c); });
  if (decoder.is("copysign"))
    return mapReals<2>(decoder, format,
                       [](Real sign, Real magnitude) { return std::copysign(magnitude, sign); });
  if (decoder.is("min") || decoder.is("max"))
    return mapReals<2>(decoder, format,
                       [isMin = decoder.is("min"), keepsNan = decoder.take("NaN")](Real a, Real b) {
                         if (std::isunordered(a, b))
                           return std::isnan(a) == keepsNan ? a : b;
                         return (a < b || (a == b && std::signbit(a))) == isMin ? a : b;
                       });
  return decoder.is("setp") ? decodeComparison(decoder, format) : decodeFunction(decoder, format);
}

/// It saturates, and a NaN gives 0.
static uint64_t toInteger(Type type, double whole) {
  unsigned magnitude = type.bits - (type.isSigned() ? 1 : 0);
  double limit = std::ldexp(1.0, static_cast<int>(magnitude));
  if (whole >= limit)
    return ~uint64_t{0} >> (64 - magnitude);
  if (type.isSigned() && whole < 0)
    return static_cast<int64_t>(std::max(whole, -limit));
  return whole > 0 ? static_cast<uint64_t>(whole) : 0;
}

static bool decodeConversion(Decoder &decoder, Type to, bool flushes, bool saturates, bool givesWhole) {
  Type from = decoder.takeType();
  if (!from.isReal())
    return withFormat(to, flushes, saturates, [&]<typename Real>(Format<Real> format) {
      return decoder.map<1>([=](uint64_t bits) {
        return format.write(from.isSigned() ? static_cast<Real>(static_cast<int64_t>(from.extend(bits)))
                                            : static_cast<Real>(from.extend(bits)));
      });
    });
  require(givesWhole || to.isReal(), "a conversion to an integer needs a rounding");
  return withFormat(from, flushes, false, [&](auto source) {
    auto read = [=](uint64_t bits) -> double {
      return givesWhole ? std::nearbyint(source.read(bits)) : source.read(bits);
    };
    if (!to.isReal())
      return decoder.map<1>([=](uint64_t bits) { return toInteger(to, read(bits)); });
    return withFormat(to, flushes, saturates, [&]<typename Real>(Format<Real> format) {
      return decoder.map<1>([=](uint64_t bits) { return format.write(static_cast<Real>(read(bits))); });
    });
  });
}

bool decodeReals(Decoder &decoder) {
  static constexpr int kRoundings[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  if (decoder.is("cvt") && decoder.take("f16x2"))
    return decoder.take("rn") && decoder.take("f32") && decoder.map<2>([](uint64_t high, uint64_t low) {
      auto narrow = [](uint64_t bits) {
        return Format<float>{.isHalf = true}.write(Format<float>().read(bits));
      };
      return narrow(high) << 16 | narrow(low);
    });
  Type type = decoder.takeType();
  bool flushes = decoder.take("ftz");
  bool saturates = decoder.take("sat");
  decoder.takeOneOf({"approx", "full"});
  std::optional<size_t> toWhole =
      decoder.is("cvt") ? decoder.takeOneOf({"rni", "rzi", "rmi", "rpi"}) : std::nullopt;
  int rounding = kRoundings[toWhole ? *toWhole : decoder.takeOneOf({"rn", "rz", "rm", "rp"}).value_or(0)];
  bool isKnown = decoder.is("cvt") ? decodeConversion(decoder, type, flushes, saturates, toWhole.has_value())
                                   : withFormat(type, flushes, saturates, [&](auto format) {
                                       return decodeArithmetic(decoder, format);
                                     });
  if (rounding != FE_TONEAREST)
    decoder.instruction.execute = [rounding, inner = decoder.instruction.execute](Warp &warp, Mask mask) {
      std::fesetround(rounding);
      inner(warp, mask);
      std::fesetround(FE_TONEAREST);
    };
  return isKnown;
}

} // namespace stand_in::ptx
