#include "compiler/frontend/tfjs/Graph.h"

#include "compiler/frontend/tfjs/Messages.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace sluice::tfjs {

using keras::Config;
using Nodes = google::protobuf::RepeatedPtrField<schema::Node>;

static constexpr StringLiteral kInitializerScope = "initializer/";

static schema::AttrValue &getAttribute(schema::Node &node, StringRef key) {
  for (schema::Node::Attr &attribute : *node.mutable_attr())
    if (attribute.key() == key)
      return *attribute.mutable_value();
  schema::Node::Attr &added = *node.add_attr();
  added.set_key(key.str());
  return *added.mutable_value();
}

template <typename Stored>
static std::vector<Stored> copyElements(ElementsAttr value) {
  std::string bytes = copyBytes(value);
  std::vector<Stored> elements(bytes.size() / sizeof(Stored));
  llvm::copy(bytes, reinterpret_cast<char *>(elements.data()));
  return elements;
}

/// The shards hold all integers as int32, and all floats as float32.
static void fillTensor(schema::Tensor &tensor, ElementsAttr value) {
  auto append = [](auto *field, const auto &elements) { field->Add(elements.begin(), elements.end()); };
  if (auto texts = dyn_cast<DenseStringElementsAttr>(value))
    for (StringRef text : texts.getRawStringData())
      tensor.add_string_val(text.str());
  else if (tensor.dtype() == schema::DT_DOUBLE)
    append(tensor.mutable_double_val(), copyElements<float>(value));
  else if (tensor.dtype() == schema::DT_INT64)
    append(tensor.mutable_int64_val(), copyElements<int32_t>(value));
  else if (value.getElementType().isInteger(32))
    append(tensor.mutable_int_val(), copyElements<int32_t>(value));
  else
    tensor.set_tensor_content(copyBytes(value));
}

static llvm::Error completeNodes(Nodes &nodes, const llvm::StringMap<ElementsAttr> &weights) {
  for (schema::Node &node : nodes) {
    if (node.op() == "FusedDepthwiseConv2dNative")
      node.set_op("_" + node.op());
    // The initializer has a node of its own for the same table.
    if (StringRef(node.op()).starts_with("HashTable") && getAttribute(node, "shared_name").s().empty())
      getAttribute(node, "shared_name").set_s(node.name());
    if (node.op() != "Const")
      continue;
    if (!weights.contains(node.name()))
      return makeError("its manifest lacks the weight '{0}'", node.name());
    fillTensor(*getAttribute(node, "value").mutable_tensor(), weights.lookup(node.name()));
  }
  return llvm::Error::success();
}

static std::vector<std::string> listUnused(const Nodes &nodes) {
  llvm::StringSet<> used;
  for (const schema::Node &node : nodes)
    for (const std::string &input : node.input())
      used.insert(graph::parseTensorName(StringRef(input).ltrim('^')).node);
  std::vector<std::string> unused;
  for (const schema::Node &node : nodes)
    if (!used.contains(node.name()) && node.op() != "Const" && node.op() != "Placeholder")
      unused.push_back(node.name());
  return unused;
}

/// Old files have no signature, and some have one without the names of tensors.
static void completeSignature(schema::Signature &signature, const Nodes &nodes) {
  if (signature.inputs().empty())
    for (const schema::Node &node : nodes)
      if (node.op() == "Placeholder")
        signature.add_inputs()->set_key(node.name());
  if (signature.outputs().empty())
    for (const std::string &name : listUnused(nodes))
      signature.add_outputs()->set_key(name);
  for (auto *ports : {signature.mutable_inputs(), signature.mutable_outputs()})
    for (schema::Signature::Port &port : *ports)
      if (port.value().name().empty())
        port.mutable_value()->set_name(port.key());
}

static schema::Node *findNode(Nodes &nodes, StringRef tensor) {
  auto found = llvm::find_if(
      nodes, [&](const schema::Node &node) { return node.name() == graph::parseTensorName(tensor).node; });
  return found == nodes.end() ? nullptr : &*found;
}

/// An input with a `resourceId` stands for the table that the initializer gives under that number.
static void connectTables(Config model, Nodes &nodes, Nodes &initializer, schema::Signature &signature) {
  for (Config output : model["initializerSignature"]["outputs"].items()) {
    schema::Node *table = findNode(initializer, output["name"].text());
    for (int hops = initializer.size();
         hops > 0 && table && table->op() == "Identity" && table->input_size() > 0; --hops)
      table = findNode(initializer, table->input(0));
    for (Config input : model["signature"]["inputs"].items()) {
      schema::Node *placeholder = findNode(nodes, input["name"].text());
      if (!table || !placeholder || !input["resourceId"] ||
          input["resourceId"].number() != output["resourceId"].number())
        continue;
      placeholder->set_op(table->op());
      *placeholder->mutable_attr() = table->attr();
      auto &inputs = *signature.mutable_inputs();
      inputs.erase(llvm::remove_if(
                       inputs, [&](const auto &port) { return port.value().name() == input["name"].text(); }),
                   inputs.end());
    }
  }
}

static void moveIntoScope(schema::Node &node) {
  node.mutable_name()->insert(0, kInitializerScope);
  for (std::string &input : *node.mutable_input())
    input.insert(input.starts_with('^') ? 1 : 0, kInitializerScope);
}

llvm::Expected<WebGraph> readGraph(Config model, ArrayRef<keras::NamedWeight> weights) {
  WebGraph result;
  schema::Graph &graph = *result.meta.mutable_graph_def();
  schema::Graph initializer;
  readMessage(model["modelTopology"], graph);
  readMessage(model["modelInitializer"], initializer);
  if (graph.node().empty())
    return makeError("its graph has no nodes");
  // The converter calls any constant term a bias.
  for (schema::Node &node : *graph.mutable_node())
    if (node.op() == "BiasAdd" && getAttribute(node, "data_format").s() != "NCHW")
      node.set_op("AddV2");
  llvm::StringMap<ElementsAttr> values;
  for (const keras::NamedWeight &weight : weights)
    values[weight.name] = weight.value;
  SmallVector<Nodes *> bodies = {graph.mutable_node(), initializer.mutable_node()};
  for (schema::Function &function : *graph.mutable_library()->mutable_function())
    bodies.push_back(function.mutable_node_def());
  for (Nodes *nodes : bodies)
    if (llvm::Error error = completeNodes(*nodes, values))
      return error;

  schema::MetaGraph::NamedSignature &named = *result.meta.add_signature_def();
  named.set_key("serving_default");
  readMessage(model["signature"].orElse(model["userDefinedMetadata"]["signature"]), *named.mutable_value());
  completeSignature(*named.mutable_value(), graph.node());
  connectTables(model, *graph.mutable_node(), *initializer.mutable_node(), *named.mutable_value());
  llvm::for_each(*initializer.mutable_node(), moveIntoScope);
  result.initializers = listUnused(initializer.node());
  graph.mutable_node()->MergeFrom(initializer.node());
  return result;
}

} // namespace sluice::tfjs
