// Making complex numbers and taking them apart.
#include "compiler/prim/builder/Complex.h"
#include "compiler/lower/OpRecord.h"

namespace sluice::lower {

static Tensor magnitude(Tensor z) { return abs(z); }

template <Tensor (*formula)(Tensor)>
static Results lowerPart(Node &node) {
  return formula(node.input(0));
}

static Results lowerComplex(Node &node) { return makeComplex(node.input(0), node.input(1)); }

llvm::ArrayRef<OpRecord> getComplexOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"Angle", lowerPart<angle>, Elementwise},          {"Complex", lowerComplex, Elementwise},
      {"ComplexAbs", lowerPart<magnitude>, Elementwise}, {"Conj", lowerPart<conjugate>, Elementwise},
      {"Imag", lowerPart<imaginaryPart>, Elementwise},   {"Real", lowerPart<realPart>, Elementwise},
  };
  return kOps;
}

} // namespace sluice::lower
