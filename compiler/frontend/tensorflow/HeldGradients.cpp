#include "compiler/frontend/tensorflow/HeldGradients.h"

#include "dialects/graph/GraphOps.h"
#include "dialects/graph/Marks.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace sluice {

using schema::ObjectGraph;

namespace {
/// How an object is first reached, in a search from the root that goes level by level.
struct Parent {
  int32_t object;
  StringRef name;
};

class GradientImporter {
public:
  GradientImporter(const ObjectGraph &objects, MLIRContext *context);

  /// Null if the object graph does not say how to call the function.
  DictionaryAttr describe(StringRef function);

private:
  bool exists(int32_t object) const { return object >= 0 && object < objects.nodes_size(); }
  std::string getCheckpointKey(int32_t variable) const;
  DictionaryAttr describeCapture(int32_t object);

  const ObjectGraph &objects;
  Builder builder;
  llvm::MapVector<int64_t, Parent> parents;
  llvm::StringMap<const ObjectGraph::Trace *> traces;
};
} // namespace

GradientImporter::GradientImporter(const ObjectGraph &objects, MLIRContext *context)
    : objects(objects), builder(context) {
  if (exists(0))
    parents[0] = {};
  for (size_t next = 0; next < parents.size(); ++next) {
    auto parent = static_cast<int32_t>(parents.begin()[next].first);
    for (const ObjectGraph::Child &child : objects.nodes(parent).children())
      if (exists(child.node_id()))
        parents.try_emplace(child.node_id(), Parent{parent, child.local_name()});
  }
  for (const ObjectGraph::NamedTrace &trace : objects.concrete_functions())
    traces[trace.key()] = &trace.value();
}

/// A variable's key is its path from the root. Its name need not be unique.
std::string GradientImporter::getCheckpointKey(int32_t variable) const {
  std::string key = ".ATTRIBUTES/VARIABLE_VALUE";
  for (int32_t object = variable; object != 0; object = parents.lookup(object).object) {
    std::string escaped = llvm::join(llvm::split(parents.lookup(object).name, '.'), "..");
    key.insert(0, llvm::join(llvm::split(escaped, '/'), ".S") + "/");
  }
  return key;
}

DictionaryAttr GradientImporter::describeCapture(int32_t object) {
  auto nameTensor = [&](StringRef function, StringRef tensor) {
    return builder.getDictionaryAttr(
        {{"function", builder.getStringAttr(function)}, {"tensor", builder.getStringAttr(tensor)}});
  };
  const ObjectGraph::Object &node =
      exists(object) ? objects.nodes(object) : ObjectGraph::Object::default_instance();
  if (node.has_captured_tensor())
    return nameTensor(node.captured_tensor().concrete_function(), node.captured_tensor().name());
  if (node.has_constant())
    return nameTensor(graph::kMainGraph, node.constant().operation());
  if (node.has_variable())
    return builder.getDictionaryAttr(NamedAttribute("key", builder.getStringAttr(getCheckpointKey(object))));
  return nullptr;
}

DictionaryAttr GradientImporter::describe(StringRef function) {
  const ObjectGraph::Trace *trace = traces.lookup(function);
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
