#include "compiler/backend/kernel/Trigonometry.h"

#include "compiler/backend/kernel/Double.h"

#include <numbers>

using namespace mlir;
using sluice::prim::Function;

namespace sluice::codegen {

/// Taylor's series of the sine or the cosine, in the square of the angle, from the term of `firstPower` on.
static SmallVector<double> getCircularSeries(int firstPower, int terms) {
  SmallVector<double> series = {firstPower == 2 ? -1.0 / 2 : -1.0 / 6};
  for (int power = firstPower + 2; std::ssize(series) < terms; power += 2)
    series.push_back(-series.back() / (power * (power - 1)));
  return series;
}

Value approximateCircular(Code &code, Function function, Value angle, Type precision) {
  // They add up to pi / 2. The first two have so few bits that their products with the turns are exact.
  static constexpr double kQuarterTurn[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};
  Double x = {&code, angle};
  Double turns = roundProduct(x, 2 / std::numbers::pi);
  Double rest = x;
  for (double part : kQuarterTurn)
    rest = turns.timesPlus(x.constant(-part), rest);

  int terms = precision.isF64() ? 8 : 4;
  Double square = rest * rest;
  Double sine = (rest * square).timesPlus(square.evaluate(getCircularSeries(3, terms)), rest);
  Double cosine = square.timesPlus(square.evaluate(getCircularSeries(2, terms)), x.constant(1));
  // The cosine is the sine of a quarter turn more. The two lowest bits of the turns go to the sign's place.
  Double quadrant = turns + (kWholeRounder + (function == Function::Cos ? 1 : 0));
  Value isOdd = x.constant(1).withSignOf(quadrant.onBits(Function::Shl, 63)).isBelow(0);
  Double sign = x.constant(1).withSignOf(quadrant.onBits(Function::Shl, 62));
  Double result = function == Function::Tan ? sine.except(isOdd, cosine * -1.0) / cosine.except(isOdd, sine)
                                            : sine.except(isOdd, cosine) * sign;
  return function == Function::Cos ? result.value : result.except(x.equals(0), x).value;
}

Value approximateAtan2(Code &code, Value y, Value x) {
  constexpr double kPi = std::numbers::pi;
  SmallVector<double> series;
  for (int term = 0; term <= 9; ++term)
    series.push_back((term % 2 == 0 ? 1.0 : -1.0) / (2 * term + 1));
  Double rise = {&code, y};
  Double run = {&code, x};
  // Limits far outside float32 make infinite and zero sides behave like any others.
  Double height = rise.abs().with(Function::Min, 0x1p400);
  Double width = run.abs().clamp(0x1p-400, 0x1p400);
  Double shorter = height.with(Function::Min, width);
  Double longer = height.with(Function::Max, width);

  // Above pi / 8, the series converges faster for the distance from pi / 4.
  Value isSteep = (longer * (std::numbers::sqrt2 - 1)).with(Function::Lt, shorter).value;
  Double slope = shorter.except(isSteep, shorter - longer) / longer.except(isSteep, shorter + longer);
  Double angle = slope * (slope * slope).evaluate(series);
  angle = angle.except(isSteep, angle + kPi / 4);
  angle = angle.except(width.with(Function::Lt, height).value, run.constant(kPi / 2) - angle);
  angle = angle.except(run.constant(1).withSignOf(run).isBelow(0), run.constant(kPi) - angle);
  return angle.withSignOf(rise).value;
}

} // namespace sluice::codegen
