// Making complex numbers and taking them apart.
#include "compiler/prim/builder/Complex.h"
#include "compiler/lower/OpTable.h"

namespace sluice::lower {

static Tensor magnitude(Tensor z) { return abs(z); }

template <Tensor (*formula)(Tensor)>
static Results lowerPart(Node &node) {
  return formula(node.input(0));
}

static Results lowerComplex(Node &node) { return makeComplex(node.input(0), node.input(1)); }

llvm::ArrayRef<Lowering> getComplexOps() {
  static constexpr Lowering kOps[] = {
      {"Angle", lowerPart<angle>},          {"Complex", lowerComplex},
      {"ComplexAbs", lowerPart<magnitude>}, {"Conj", lowerPart<conjugate>},
      {"Imag", lowerPart<imaginaryPart>},   {"Real", lowerPart<realPart>},
  };
  return kOps;
}

} // namespace sluice::lower
