#include "compiler/graph/prune/CarryState.h"

#include "compiler/graph/Variables.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;

namespace sluice::graph {

static ElementsAttr makeZeros(RankedTensorType type) {
  if (isa<StringType>(type.getElementType()))
    return DenseStringElementsAttr::get(type, StringRef());
  return cast_or_null<ElementsAttr>(Builder(type.getContext()).getZeroAttr(type));
}

/// A state with one unknown size starts empty, and may grow along that axis. Null for any other open shape.
static ElementsAttr makeFirstState(RankedTensorType type) {
  if (!type || type.getNumDynamicDims() > 1)
    return nullptr;
  return makeZeros(type.clone(llvm::map_to_vector(
      type.getShape(), [](int64_t size) { return ShapedType::isDynamic(size) ? 0 : size; })));
}

static LogicalResult carry(FuncOp entry, StringRef input, BlockArgument argument, Value next,
                           SymbolTable &symbols) {
  auto type = dyn_cast<RankedTensorType>(argument.getType());
  ElementsAttr zeros = makeFirstState(type);
  if (!zeros)
    return emitError(argument.getLoc()) << "the state '" << input
                                        << "' starts as zeros, so it needs a fixed shape, or one with a "
                                           "single unknown size, which starts as 0; "
                                        << "give it one, as in --feed " << input << "=1x128";
  if (getElement(next) != type.getElementType())
    return emitError(argument.getLoc())
           << "the state '" << input << "' is " << describeElement(type.getElementType())
           << ", but its next value is " << describeElement(getElement(next));
  input.consume_back(":0");
  std::string name = (kOwnKeyPrefix + "state/" + input).str();
  Location location = argument.getLoc();
  OpBuilder builder = OpBuilder::atBlockBegin(entry.getBody());
  NamedAttribute dtype("dtype", TypeAttr::get(type.getElementType()));
  StringAttr none = builder.getStringAttr("");
  NodeOp handle = createNode(builder, location, "VarHandleOp", name, {}, {},
                             UnrankedTensorType::get(builder.getType<ResourceType>()),
                             {dtype,
                              {"shape", TypeAttr::get(getShapeType(entry.getContext(), type.getShape()))},
                              {"container", none},
                              {"shared_name", none},
                              {"debug_name", none},
                              {"allowed_devices", builder.getArrayAttr({})}});
  VariableOp variable = declareVariable(handle, symbols);
  if (variable.getType() != type)
    return emitError(location) << "the entries disagree about the type or shape of the state '" << input
                               << "'";
  variable.setValueAttr(zeros);
  variable.setKey(name);

  Value value = createNode(builder, location, "ReadVariableOp", input, handle.getResult(0), {},
                           UnrankedTensorType::get(type.getElementType()), dtype)
                    .getResult(0);
  auto end = cast<ReturnOp>(entry.getBody()->getTerminator());
  builder.setInsertionPoint(end);
  NodeOp write =
      createNode(builder, location, "AssignVariableOp", name + "/next", {handle.getResult(0), next}, {}, {},
                 {dtype,
                  {"validate_shape", builder.getBoolAttr(type.hasStaticShape())},
                  {kLastSetting, builder.getUnitAttr()}});
  end.getAfterMutable().append(write.getDone());
  argument.replaceAllUsesWith(value);
  return success();
}

LogicalResult carryState(FuncOp entry, DictionaryAttr state, SymbolTable &symbols) {
  Block *body = entry.getBody();
  auto end = cast<ReturnOp>(body->getTerminator());
  ArrayRef<Attribute> outputs = entry.getOutputsAttr().getValue();
  SmallVector<Attribute> keptInputs;
  llvm::BitVector carried(body->getNumArguments());
  for (auto [index, input] : llvm::enumerate(entry.getInputsAttr().getAsRange<StringAttr>())) {
    const Attribute *output = llvm::find(outputs, state.get(input));
    if (output == outputs.end()) {
      keptInputs.push_back(input);
      continue;
    }
    carried.set(index);
    if (failed(carry(entry, input, body->getArgument(index), end.getValues()[output - outputs.begin()],
                     symbols)))
      return failure();
  }
  body->eraseArguments(carried);

  SmallVector<Attribute> keptOutputs;
  SmallVector<Value> results;
  for (auto [output, value] : llvm::zip_equal(outputs, end.getValues())) {
    if (cast<StringAttr>(output).getValue().starts_with("<"))
      continue;
    keptOutputs.push_back(output);
    results.push_back(value);
  }
  end.getValuesMutable().assign(results);
  entry.setInputsAttr(ArrayAttr::get(entry.getContext(), keptInputs));
  entry.setOutputsAttr(ArrayAttr::get(entry.getContext(), keptOutputs));
  return success();
}

} // namespace sluice::graph
