#include "test/fuzz/Mutator.h"

#include <cmath>
#include <set>

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

namespace sluice::fuzz {

static std::string getNodeName(const std::string &tensor) {
  return tensor.substr(0, tensor.find(':')).substr(tensor.starts_with('^') ? 1 : 0);
}

static const schema::Node *findNode(const schema::Graph &graph, const std::string &tensor) {
  auto found = std::ranges::find(graph.node(), getNodeName(tensor), &schema::Node::name);
  return found == graph.node().end() ? nullptr : &*found;
}

static schema::AttrValue *findAttribute(schema::Node &node, std::string_view key) {
  auto found = std::ranges::find(*node.mutable_attr(), key, &schema::Node::Attr::key);
  return found == node.mutable_attr()->end() ? nullptr : found->mutable_value();
}

int64_t Mutator::chooseInteger(int64_t present) {
  constexpr int64_t kEdges[] = {17,
                                64,
                                1000,
                                65'537,
                                INT32_MAX,
                                INT32_MIN,
                                int64_t{1} << 32,
                                int64_t{1} << 45,
                                int64_t{1} << 62,
                                INT64_MAX,
                                INT64_MIN};
  switch (choose(3)) {
  case 0:
    return kEdges[choose(std::size(kEdges))];
  case 1:
    return present ^ (1 << choose(3));
  default:
    return choose(9) - 3;
  }
}

/// Most are near the end, which is what gets compiled.
schema::Node &Mutator::chooseNode() {
  auto *nodes = graph.mutable_node();
  if (int functions = graph.library().function_size(); functions > 0 && choose(3) == 0)
    if (auto *own = graph.mutable_library()->mutable_function(choose(functions))->mutable_node_def();
        !own->empty())
      nodes = own;
  return (*nodes)[nodes->size() - 1 - choose(choose(nodes->size()) + 1)];
}

std::string Mutator::chooseTensor() {
  const std::string &name = chooseNode().name();
  if (choose(8) == 0)
    return "^" + name;
  return choose(6) == 0 ? name + ":" + std::to_string(choose(3)) : name;
}

/// `index` is -1 for a field that is not repeated.
void Mutator::changeValue(Message &message, const FieldDescriptor *field, int index) {
  const Reflection &access = *message.GetReflection();
  auto set = [&](auto setOnly, auto setItem, const auto &value) {
    if (index < 0)
      (access.*setOnly)(&message, field, value);
    else
      (access.*setItem)(&message, field, index, value);
  };
  constexpr float kFloats[] = {0, -1, 0.5, 1e30F, -1e-40F, INFINITY, NAN};
  const char *const texts[] = {"",     "SAME",      "VALID",   "EXPLICIT", "NCHW",
                               "NHWC", "ab,bc->ac", "...a->a", "\xff{}%n"};
  switch (field->cpp_type()) {
  case FieldDescriptor::CPPTYPE_MESSAGE:
    return changeField(index < 0 ? *access.MutableMessage(&message, field)
                                 : *access.MutableRepeatedMessage(&message, field, index));
  case FieldDescriptor::CPPTYPE_INT32:
    return set(&Reflection::SetInt32, &Reflection::SetRepeatedInt32, static_cast<int32_t>(chooseInteger(2)));
  case FieldDescriptor::CPPTYPE_INT64:
    return set(&Reflection::SetInt64, &Reflection::SetRepeatedInt64, chooseInteger(2));
  case FieldDescriptor::CPPTYPE_FLOAT:
    return set(&Reflection::SetFloat, &Reflection::SetRepeatedFloat, kFloats[choose(std::size(kFloats))]);
  case FieldDescriptor::CPPTYPE_BOOL:
    return set(&Reflection::SetBool, &Reflection::SetRepeatedBool, choose(2) == 0);
  case FieldDescriptor::CPPTYPE_ENUM:
    return set(&Reflection::SetEnumValue, &Reflection::SetRepeatedEnumValue, choose(24));
  case FieldDescriptor::CPPTYPE_STRING:
    return set(&Reflection::SetString, &Reflection::SetRepeatedString,
               choose(4) == 0 ? chooseTensor() : texts[choose(std::size(texts))]);
  default:
    return access.ClearField(&message, field);
  }
}

void Mutator::changeField(Message &message) {
  const Reflection &access = *message.GetReflection();
  std::vector<const FieldDescriptor *> fields;
  access.ListFields(message, &fields);
  if (fields.empty() || choose(8) == 0)
    fields = {message.GetDescriptor()->field(choose(message.GetDescriptor()->field_count()))};
  const FieldDescriptor *field = fields[choose(static_cast<int>(fields.size()))];
  if (!field->is_repeated())
    return changeValue(message, field, -1);
  int size = access.FieldSize(message, field);
  if (size > 0 && choose(6) == 0)
    access.RemoveLast(&message, field);
  else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64 && choose(6) == 0)
    access.AddInt64(&message, field, chooseInteger(1));
  else if (size > 0)
    changeValue(message, field, choose(size));
}

/// Everywhere at once, so that the graph still agrees with itself.
void Mutator::changeType() {
  auto from = choose(2) == 0 ? schema::DT_FLOAT : static_cast<schema::DataType>(1 + choose(10));
  auto to = static_cast<schema::DataType>(1 + choose(23));
  for (schema::Node &node : *graph.mutable_node()) {
    for (schema::Node::Attr &attribute : *node.mutable_attr()) {
      schema::AttrValue &value = *attribute.mutable_value();
      if (value.type() == from)
        value.set_type(to);
      if (value.tensor().dtype() != from)
        continue;
      schema::Shape shape = value.tensor().tensor_shape();
      value.mutable_tensor()->Clear();
      value.mutable_tensor()->set_dtype(to);
      *value.mutable_tensor()->mutable_tensor_shape() = shape;
    }
  }
}

void Mutator::changeShape(schema::Shape &shape) {
  int rank = shape.dim_size();
  if (rank == 0 || choose(4) == 0) {
    for (int count = choose(8) == 0 ? 15 - rank : 0; count >= 0; --count)
      shape.add_dim()->set_size(choose(3));
  } else if (choose(4) == 0) {
    shape.mutable_dim()->RemoveLast();
  } else {
    schema::Shape::Dim &dim = *shape.mutable_dim(choose(rank));
    dim.set_size(choose(3) == 0 ? -choose(2) : chooseInteger(dim.size()));
  }
}

static void switchSource(schema::Node &node, schema::DataType type, const schema::Shape &shape) {
  auto add = [&](const char *key) {
    schema::Node::Attr &attribute = *node.add_attr();
    attribute.set_key(key);
    return attribute.mutable_value();
  };
  node.set_op(node.op() == "Const" ? "Placeholder" : "Const");
  node.clear_attr();
  add("dtype")->set_type(type);
  if (node.op() == "Placeholder") {
    *add("shape")->mutable_shape() = shape;
    return;
  }
  schema::Tensor &tensor = *add("value")->mutable_tensor();
  tensor.set_dtype(type);
  for (const schema::Shape::Dim &dim : shape.dim())
    tensor.mutable_tensor_shape()->add_dim()->set_size(dim.size() < 0 ? 2 : dim.size());
}

/// Changes a shape or an element, or turns a placeholder into a constant or back.
void Mutator::changeSource(schema::Node &node) {
  schema::AttrValue *type = findAttribute(node, "dtype");
  schema::AttrValue *value = findAttribute(node, node.op() == "Const" ? "value" : "shape");
  if (!type || !value)
    return;
  bool isConstant = value->has_tensor();
  schema::Shape &shape =
      isConstant ? *value->mutable_tensor()->mutable_tensor_shape() : *value->mutable_shape();
  if (choose(4) == 0)
    return switchSource(node, type->type(), schema::Shape(shape));
  if (!isConstant)
    return changeShape(shape);
  schema::Tensor &tensor = *value->mutable_tensor();
  std::string &content = *tensor.mutable_tensor_content();
  size_t width = tensor.dtype() == schema::DT_INT64 ? 8 : 4;
  if (choose(3) == 0) {
    // Without elements, it is zeros of any shape.
    content.clear();
    changeShape(shape);
  } else if (content.size() >= width) {
    int64_t element = chooseInteger(2);
    std::memcpy(&content[width * choose(static_cast<int>(content.size() / width))], &element, width);
  } else {
    changeField(tensor);
  }
}

void Mutator::mutate() {
  for (int count = graph.node().empty() ? 0 : 1 + choose(2); count > 0; --count) {
    schema::Node &node = chooseNode();
    int kind = choose(16);
    if (kind < 8 && (node.op() == "Const" || node.op() == "Placeholder" || node.op().starts_with("Var")))
      changeSource(node);
    else if (kind < 10 && node.attr_size() > 0)
      changeField(*node.mutable_attr(choose(node.attr_size()))->mutable_value());
    else if (kind < 12 && node.input_size() > 0)
      node.set_input(choose(node.input_size()), chooseTensor());
    else if (kind == 12)
      node.add_input("^" + chooseNode().name());
    else if (kind == 13)
      changeType();
    else if (kind == 14)
      changeField(node);
    else
      changeField(graph);
    if (graph.node().empty())
      return;
  }
}

void Mutator::graft(const schema::Graph &other) {
  if (graph.node().empty() || other.node().empty())
    return;
  std::string suffix = "_" + std::to_string(choose(1000));
  schema::Node node = other.node(other.node_size() - 1);
  std::string last = graph.node(graph.node_size() - 1).name();
  for (std::string &input : *node.mutable_input()) {
    const schema::Node *source = findNode(other, input);
    if (!source || !source->input().empty() || (source->op() != "Const" && choose(2) == 0)) {
      input = choose(4) == 0 ? chooseTensor() : last;
      continue;
    }
    input = source->name() + suffix;
    if (findNode(graph, input))
      continue;
    schema::Node &copy = *graph.add_node() = *source;
    copy.set_name(input);
  }
  node.mutable_name()->append(suffix);
  *graph.add_node() = node;
}

void Mutator::prune() {
  if (graph.node().empty())
    return;
  schema::Node last = graph.node(choose(graph.node_size()));
  std::set<std::string> needed;
  for (std::vector<const schema::Node *> pending = {&last}; !pending.empty();) {
    const schema::Node *node = pending.back();
    pending.pop_back();
    if (node && needed.insert(node->name()).second)
      for (const std::string &input : node->input())
        pending.push_back(findNode(graph, input));
  }
  needed.erase(last.name());
  auto &nodes = *graph.mutable_node();
  auto isDropped = [&](const schema::Node &node) { return !needed.contains(node.name()); };
  nodes.erase(std::ranges::remove_if(nodes, isDropped).begin(), nodes.end());
  *graph.add_node() = last;
}

} // namespace sluice::fuzz
