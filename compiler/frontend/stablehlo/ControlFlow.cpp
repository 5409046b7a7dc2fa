// Regions become functions, which take the values that they capture as further arguments.
#include "compiler/frontend/stablehlo/Converter.h"
#include "compiler/frontend/stablehlo/Reader.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace sluice::stablehlo {

using Values = BodyConverter::Values;

/// Constants are copied instead.
static Values findCaptures(Operation *op) {
  llvm::SetVector<Value> used;
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return llvm::filter_to_vector<6>(used, [](Value value) {
    return !value.getDefiningOp() || getKind(value.getDefiningOp()) != "constant";
  });
}

static Values getOperandsAndCaptures(BodyConverter &body, ArrayRef<Value> captures) {
  Values inputs = body.operands();
  for (Value capture : captures)
    inputs.push_back(body.lookup(capture));
  return inputs;
}

Values convertCall(BodyConverter &body, StringRef callee) {
  graph::FuncOp function = body.module.convertFunction(callee);
  if (!function)
    return {};
  return body.addCall("PartitionedCall", body.operands(), body.op->getResultTypes(),
                      {{"f", FlatSymbolRefAttr::get(function)}}, hasEffects(function));
}

Values convertWhile(BodyConverter &body) {
  if (body.op->getNumRegions() != 2)
    return body.fail("it must have two regions");
  Values captures = findCaptures(body.op);
  graph::FuncOp test = BodyConverter(body.module, "condition").convert(body.op->getRegion(0), captures);
  graph::FuncOp trip =
      BodyConverter(body.module, "body").convert(body.op->getRegion(1), captures, /*keepsCaptures=*/true);
  SmallVector<Type> types(body.op->getResultTypes());
  llvm::append_range(types, ValueRange(captures).getTypes());
  Values results =
      body.addCall("While", getOperandsAndCaptures(body, captures), types,
                   {{"cond", FlatSymbolRefAttr::get(test)}, {"body", FlatSymbolRefAttr::get(trip)}},
                   hasEffects(test) || hasEffects(trip));
  results.truncate(body.op->getNumResults());
  return results;
}

Values convertBranch(BodyConverter &body) {
  bool isIf = getKind(body.op) == "if";
  if (body.op->getNumOperands() != 1 || (isIf && body.op->getNumRegions() != 2))
    return body.fail("the number of operands or regions is wrong");
  Values captures = findCaptures(body.op);
  SmallVector<Attribute> branches;
  bool anyHasEffects = false;
  for (Region &region : body.op->getRegions()) {
    graph::FuncOp branch = BodyConverter(body.module, "branch").convert(region, captures);
    branches.push_back(FlatSymbolRefAttr::get(branch));
    anyHasEffects |= hasEffects(branch);
  }
  SmallVector<NamedAttribute> settings = {{"branches", body.builder.getArrayAttr(branches)}};
  if (isIf)
    settings = {{"then_branch", branches.front()}, {"else_branch", branches.back()}};
  return body.addCall(isIf ? "If" : "Case", getOperandsAndCaptures(body, captures), body.op->getResultTypes(),
                      settings, anyHasEffects);
}

} // namespace sluice::stablehlo
