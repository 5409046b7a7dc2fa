#include "dialects/prim/Winograd.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <optional>

namespace sluice::prim {

using Row = Winograd::Row;

/// Points near 1 and near each other's reciprocals lose less to rounding than the usual 1 and 2. With few
/// bits, they make the two matrices that kernels apply exact in float32.
static Row getFinitePoints(int64_t points) {
  return points == 4 ? Row{0, 1, -1} : Row{0, 0.625, -0.625, 1.5, -1.5};
}

/// The coefficients, lowest first, of the polynomial that is zero at all of `roots` but `skipped`.
static Row expandRoots(const Row &roots, std::optional<double> skipped) {
  Row coefficients(roots.size() + 1, 0);
  coefficients.front() = 1;
  for (double root : roots)
    for (size_t power = coefficients.size(); root != skipped && power-- > 0;)
      coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - root * coefficients[power];
  return coefficients;
}

static Row getPowers(double point, int64_t count, double factor = 1) {
  Row powers;
  for (int64_t power = 0; power < count; ++power)
    powers.push_back(factor * std::pow(point, power));
  return powers;
}

bool Winograd::exists(int64_t points, int64_t taps) {
  return (points == 4 || points == 6) && (taps == 3 || taps == 5) && taps < points;
}

Winograd::Winograd(int64_t points, int64_t taps)
    : points(points), outputs(points - taps + 1), output(outputs) {
  Row finite = getFinitePoints(points);
  for (double point : finite) {
    double atPoint = 1;
    for (double other : finite)
      atPoint *= other == point ? 1 : point - other;
    input.push_back(expandRoots(finite, point));
    filter.push_back(getPowers(point, taps, 1 / atPoint));
    for (auto [row, power] : llvm::zip_equal(output, getPowers(point, outputs)))
      row.push_back(power);
  }
  // At infinity only the highest coefficient counts.
  input.push_back(expandRoots(finite, std::nullopt));
  filter.emplace_back(taps, 0).back() = 1;
  for (Row &row : output)
    row.push_back(&row == &output.back() ? 1 : 0);
}

} // namespace sluice::prim
