#include "compiler/frontend/tensorflow/HeldGradients.h"

#include "compiler/frontend/tensorflow/Objects.h"
#include "dialects/graph/GraphOps.h"
#include "dialects/graph/Marks.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice {

using schema::ObjectGraph;

namespace {
class GradientImporter {
public:
  GradientImporter(const ObjectGraph &objects, MLIRContext *context) : objects(objects), builder(context) {}

  /// Null if the object graph does not say how to call the function.
  DictionaryAttr describe(StringRef function);

private:
  DictionaryAttr describeCapture(int32_t object);

  SavedObjects objects;
  Builder builder;
};
} // namespace

DictionaryAttr GradientImporter::describeCapture(int32_t object) {
  auto nameTensor = [&](StringRef function, StringRef tensor) {
    return builder.getDictionaryAttr(
        {{"function", builder.getStringAttr(function)}, {"tensor", builder.getStringAttr(tensor)}});
  };
  const ObjectGraph::Object &node = objects.get(object);
  if (node.has_captured_tensor())
    return nameTensor(node.captured_tensor().concrete_function(), node.captured_tensor().name());
  if (node.has_constant())
    return nameTensor(graph::kMainGraph, node.constant().operation());
  if (node.has_variable())
    return builder.getDictionaryAttr(
        NamedAttribute("key", builder.getStringAttr(objects.getCheckpointKey(object))));
  return nullptr;
}

DictionaryAttr GradientImporter::describe(StringRef function) {
  const ObjectGraph::Trace *trace = objects.findTrace(function);
  if (!trace)
    return nullptr;
  // In Python it has given a gradient, or None, for each input. The function gives only the gradients.
  const ObjectGraph::Structure &given = trace->output_signature();
  const auto &items = given.has_tuple_value() ? given.tuple_value().values() : given.list_value().values();
  SmallVector<int64_t> inputs(given.has_tensor_spec_value() ? 1 : 0, 0);
  for (auto [input, item] : llvm::enumerate(items)) {
    if (item.has_tensor_spec_value())
      inputs.push_back(static_cast<int64_t>(input));
    else if (!item.has_none_value())
      return nullptr;
  }
  SmallVector<Attribute> captures;
  for (int32_t object : trace->bound_inputs())
    if (!captures.emplace_back(describeCapture(object)))
      return nullptr;
  return builder.getDictionaryAttr({{"function", builder.getStringAttr(function)},
                                    {"inputs", builder.getDenseI64ArrayAttr(inputs)},
                                    {"captures", builder.getArrayAttr(captures)}});
}

void importHeldGradients(const schema::MetaGraph &meta, ModuleOp module) {
  const auto &registered = meta.graph_def().library().registered_gradients();
  if (registered.empty())
    return;
  GradientImporter importer(meta.object_graph_def(), module.getContext());
  NamedAttrList held;
  for (const schema::Graph::NamedGradient &gradient : registered)
    if (DictionaryAttr description = importer.describe(gradient.gradient_func());
        description && !gradient.registered_op_type().empty())
      held.set(gradient.registered_op_type(), description);
  module->setAttr(graph::kHeldGradientsAttribute, held.getDictionary(module.getContext()));
}

} // namespace sluice
