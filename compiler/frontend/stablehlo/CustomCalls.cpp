// JAX stores what StableHLO has no op for as custom calls and composites.
#include "compiler/frontend/stablehlo/Converter.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::stablehlo {

using Values = BodyConverter::Values;

template <typename Kind>
static Kind findNested(BodyConverter &body, StringRef outer, StringRef name) {
  auto attributes = body.op->getAttrOfType<DictionaryAttr>(outer);
  return attributes ? attributes.getAs<Kind>(name) : nullptr;
}

/// `attributes` names the dictionary that holds `k`.
static Values convertTopK(BodyConverter &body, StringRef attributes) {
  auto k = findNested<IntegerAttr>(body, attributes, "k");
  auto isLargest = findNested<BoolAttr>(body, attributes, "largest");
  if (!k || (isLargest && !isLargest.getValue()))
    return body.fail("top-k needs a number, and must look for the largest");
  return body.addAll("TopKV2",
                     {body.operand(0), body.addInteger(k.getValue().sextOrTrunc(64).getSExtValue())});
}

static Attribute getCalledComputation(BodyConverter &body) {
  auto names = body.op->getAttrOfType<ArrayAttr>("called_computations");
  auto name = names && names.size() == 1 ? dyn_cast<StringAttr>(names[0]) : nullptr;
  graph::FuncOp function = body.module.convertFunction(name ? name.getValue() : "");
  return function ? Attribute(FlatSymbolRefAttr::get(function)) : body.builder.getUnitAttr();
}

/// A token may come first among its operands and its results.
static Values convertCallback(BodyConverter &body) {
  auto index = findNested<IntegerAttr>(body, "tf.backend_config", "called_index");
  auto hasToken = findNested<BoolAttr>(body, "tf.backend_config", "has_token_input_output");
  size_t tokens = hasToken && hasToken.getValue() ? 1 : 0;
  if (!index || index.getValue().uge(body.module.calledFunctions.size()) || body.op->getNumResults() < tokens)
    return body.fail("it calls a function of TensorFlow that its node does not list");
  Values results = body.addCall("StatefulPartitionedCall", body.operands(tokens),
                                TypeRange(body.op->getResultTypes()).drop_front(tokens),
                                {{"f", body.module.calledFunctions[index.getValue().getZExtValue()]}},
                                /*hasEffects=*/true);
  if (tokens > 0)
    results.insert(results.begin(), body.operand(0));
  return results;
}

static Values convertShapeAssertion(BodyConverter &body) {
  Values sizes = body.operands(1);
  sizes.insert(sizes.begin(), body.operand(0));
  return body.addCall("_ShapeAssertion", sizes, {},
                      {{"message", body.builder.getStringAttr(body.text("error_message"))},
                       {"T", body.nodes.listTypes(ValueRange(sizes).drop_front())}},
                      /*hasEffects=*/true);
}

Values convertCustomCall(BodyConverter &body) {
  StringRef target = body.text("call_target_name");
  if (target == "shape_assertion")
    return convertShapeAssertion(body);
  if (target == "mhlo.erf" || target == "mhlo.tan")
    return body.addAll(target == "mhlo.erf" ? "Erf" : "Tan", body.operand(0));
  if (target == "mhlo.topk")
    return convertTopK(body, "mhlo.attributes");
  if (target == "stablehlo.dynamic_top_k")
    return body.addAll("TopKV2", {body.operand(0), body.operand(1)});
  if (target == "stablehlo.dynamic_reduce_window") {
    Values inputs = body.operands();
    for (Value &list : MutableArrayRef(inputs).take_back(5))
      list = body.convert(list, body.builder.getI64Type());
    return body.addAll("_VariadicReduceWindow", inputs, {{"computation", getCalledComputation(body)}});
  }
  if (target == "tf.call_tf_function")
    return convertCallback(body);
  // These say where a tensor is, and on one device they change nothing.
  if (llvm::is_contained({"Sharding", "annotate_device_placement", "xla.sdy.FuncResultSharding"}, target))
    return body.operands();
  return convertUnknown(body, "custom_call." + target);
}

/// Any composite means what its decomposition computes, but these have faster forms.
Values convertComposite(BodyConverter &body) {
  StringRef name = body.text("name");
  if (name == "chlo.erf")
    return body.addAll("Erf", body.operand(0));
  if (name == "chlo.top_k")
    return convertTopK(body, "composite_attributes");
  return convertCall(body, body.text("decomposition"));
}

} // namespace sluice::stablehlo
