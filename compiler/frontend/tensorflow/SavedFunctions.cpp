#include "compiler/frontend/tensorflow/SavedFunctions.h"

#include "compiler/frontend/tensorflow/Objects.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice {

using Structure = schema::ObjectGraph::Structure;

namespace {
/// One tensor of a structure.
struct FlatPart {
  /// The keys of the dictionaries that hold it.
  std::string key;
  /// Of a part of a composite tensor: its position in that, and what its name ends in.
  size_t position = 0;
  std::string suffix;
};
} // namespace

static void addComposite(const std::string &key, size_t count, bool isSparse, std::vector<FlatPart> &parts) {
  static constexpr std::array kSparseParts = {".indices", ".values", ".dense_shape"};
  for (size_t position = 0; position < count; ++position)
    parts.push_back(
        {key, position,
         isSparse && count == kSparseParts.size() ? kSparseParts[position] : "." + std::to_string(position)});
}

/// In the order of `tf.nest.flatten`.
static void flattenStructure(const Structure &structure, const std::string &key,
                             std::vector<FlatPart> &parts) {
  constexpr int32_t kSparseClass = 1;
  constexpr int32_t kMostParts = 1000;
  if (structure.has_tensor_spec_value() || structure.has_bounded_tensor_spec_value())
    parts.push_back({key});
  const Structure::Composite &composite = structure.type_spec_value();
  addComposite(key, std::clamp(composite.num_flat_components(), 0, kMostParts),
               composite.type_spec_class() == kSparseClass, parts);
  for (const Structure::Items *items : {&structure.list_value(), &structure.tuple_value()})
    for (const Structure &item : items->values())
      flattenStructure(item, key, parts);
  auto fields = llvm::to_vector(llvm::make_pointer_range(structure.dict_value().fields()));
  std::ranges::sort(fields, {}, [](const Structure::Field *field) { return field->key(); });
  llvm::append_range(fields, llvm::make_pointer_range(structure.named_tuple_value().values()));
  for (const Structure::Field *field : fields)
    flattenStructure(field->value(), key.empty() ? field->key() : key + "/" + field->key(), parts);
}

static std::vector<FlatPart> flattenStructure(const Structure &structure) {
  std::vector<FlatPart> parts;
  flattenStructure(structure, "", parts);
  return parts;
}

static const schema::Function *findFunction(const schema::MetaGraph &meta, StringRef name) {
  for (const schema::Function &function : meta.graph_def().library().function())
    if (function.signature().name() == name)
      return &function;
  return nullptr;
}

static const schema::AttrValue &getAttribute(const auto &owner, StringRef key) {
  for (const schema::Node::Attr &attribute : owner.attr())
    if (attribute.key() == key)
      return attribute.value();
  return schema::AttrValue::default_instance();
}

static schema::AttrValue &addAttribute(schema::Node &node, StringRef key) {
  schema::Node::Attr &attribute = *node.add_attr();
  attribute.set_key(key.str());
  return *attribute.mutable_value();
}

/// An output is named by its dictionary's key if that tells it from the others, and else by its number.
static std::vector<std::string> nameOutputs(const Structure &structure, size_t count) {
  std::vector<FlatPart> parts = flattenStructure(structure);
  parts.resize(count);
  std::vector<std::string> names;
  size_t number = 0;
  for (const FlatPart &part : parts) {
    number += !names.empty() && part.position == 0 ? 1 : 0;
    auto isNamesake = [&](const FlatPart &other) { return other.key == part.key && other.position == 0; };
    bool hasName = !part.key.empty() && llvm::count_if(parts, isNamesake) == 1;
    names.push_back((hasName ? part.key : "output_" + std::to_string(number)) + part.suffix);
  }
  return names;
}

namespace {
class SignatureMaker {
public:
  explicit SignatureMaker(schema::MetaGraph &meta) : meta(meta), objects(meta.object_graph_def()) {}

  void addAll() {
    for (const schema::ObjectGraph::Child &child : objects.get(0).children()) {
      // Keras and the saver add functions of their own.
      if (StringRef name = child.local_name(); name.starts_with("_") && name != "__call__")
        continue;
      for (auto [number, function] : llvm::enumerate(listTraces(child.node_id())))
        add(child.local_name() + (number == 0 ? "" : "_" + std::to_string(number)), function);
    }
  }

private:
  const google::protobuf::RepeatedPtrField<std::string> &listTraces(int32_t object) const {
    const SavedObjects::Object &saved = objects.get(object);
    return (saved.has_function() ? saved.function() : saved.bare_concrete_function()).concrete_functions();
  }

  schema::Node &addNode(const std::string &name, StringRef op) {
    schema::Node &node = *meta.mutable_graph_def()->add_node();
    node.set_name(name);
    node.set_op(op.str());
    return node;
  }

  void addCall(const std::string &name, const schema::Function &function, ArrayRef<std::string> inputs) {
    schema::Node &call = addNode(name, "StatefulPartitionedCall");
    call.mutable_input()->Assign(inputs.begin(), inputs.end());
    addAttribute(call, "f").mutable_func()->set_name(function.signature().name());
    for (auto [key, ports] : {std::pair("Tin", &function.signature().input_arg()),
                              std::pair("Tout", &function.signature().output_arg())}) {
      schema::AttrValue::List &types = *addAttribute(call, key).mutable_list();
      for (const schema::Function::Argument &port : *ports)
        types.add_type(port.type());
    }
  }

  /// The tensor of the graph that stands for an object which a function has captured. Empty if there is none.
  std::string capture(int32_t object) {
    const SavedObjects::Object &saved = objects.get(object);
    if (saved.has_constant())
      return saved.constant().operation();
    if (int32_t index = saved.asset().asset_file_def_index();
        saved.has_asset() && index >= 0 && index < meta.asset_file_def_size())
      return meta.asset_file_def(index).tensor_info().name();
    auto [known, isNew] = captured.try_emplace(object);
    std::string name = "saved_object_" + std::to_string(object);
    if (isNew && saved.has_variable()) {
      addAttribute(addNode(name, "VarHandleOp"), graph::kSavedAsSetting)
          .set_s(objects.getCheckpointKey(object));
      known->second = name;
    }
    // A table is shared by its name, so making it again finds it.
    for (const schema::ObjectGraph::Child &child : saved.children()) {
      const auto &traces = listTraces(child.node_id());
      const schema::Function *maker = isNew && child.local_name() == "_create_resource" && !traces.empty()
                                          ? findFunction(meta, traces[0])
                                          : nullptr;
      if (maker && maker->signature().input_arg().empty()) {
        addCall(name, *maker, {});
        known->second = name;
      }
    }
    return known->second;
  }

  /// Leaves out a function that needs what the graph cannot give.
  void add(const std::string &key, StringRef name) {
    const schema::Function *function = findFunction(meta, name);
    const SavedObjects::Trace *trace = objects.findTrace(name);
    auto isNamesake = [&](const schema::MetaGraph::NamedSignature &other) { return other.key() == key; };
    if (!function || !trace || llvm::any_of(meta.signature_def(), isNamesake))
      return;
    auto captures =
        llvm::map_to_vector(trace->bound_inputs(), [&](int32_t object) { return capture(object); });
    const auto &arguments = function->signature().input_arg();
    int count = arguments.size() - trace->bound_inputs_size();
    if (count < 0 || llvm::is_contained(captures, ""))
      return;
    schema::MetaGraph::NamedSignature &signature = *meta.add_signature_def();
    signature.set_key(key);
    auto describe = [](schema::Signature::Port &port, const std::string &portKey, const std::string &tensor) {
      port.set_key(portKey);
      port.mutable_value()->set_name(tensor);
    };
    const auto &shapes = getAttribute(*function, "_input_shapes").list().shape();
    std::vector<std::string> inputs;
    for (int index = 0; index < count; ++index) {
      schema::Node &input = addNode("saved_function/" + key + "/" + arguments[index].name(), "Placeholder");
      addAttribute(input, "dtype").set_type(arguments[index].type());
      schema::Signature::Port &port = *signature.mutable_value()->add_inputs();
      describe(port, arguments[index].name(), input.name() + ":0");
      if (index < shapes.size())
        *addAttribute(input, "shape").mutable_shape() = *port.mutable_value()->mutable_tensor_shape() =
            shapes[index];
      inputs.push_back(input.name());
    }
    llvm::append_range(inputs, captures);
    std::string call = "saved_call/" + key;
    addCall(call, *function, inputs);
    for (auto [index, output] :
         llvm::enumerate(nameOutputs(trace->output_signature(), function->signature().output_arg_size())))
      describe(*signature.mutable_value()->add_outputs(), output, call + ":" + std::to_string(index));
    if (function->signature().output_arg().empty())
      addEffect(*signature.mutable_value(), call);
  }

  /// A signature runs only what its outputs need, so that of a function without any says that it has run.
  void addEffect(schema::Signature &signature, const std::string &call) {
    schema::Node &done = addNode(call + "/done", "Const");
    done.add_input("^" + call);
    addAttribute(done, "dtype").set_type(schema::DT_BOOL);
    schema::Tensor &value = *addAttribute(done, "value").mutable_tensor();
    value.set_dtype(schema::DT_BOOL);
    value.add_bool_val(true);
    schema::Signature::Port &port = *signature.add_outputs();
    port.set_key("done");
    port.mutable_value()->set_name(done.name() + ":0");
  }

  schema::MetaGraph &meta;
  SavedObjects objects;
  std::map<int32_t, std::string> captured;
};
} // namespace

void addFunctionSignatures(schema::MetaGraph &meta) { SignatureMaker(meta).addAll(); }

/// The file has no structure for a function that is only a signature. The parts of one argument then show
/// themselves by sharing its name, and by their types.
static std::vector<FlatPart> guessParts(const schema::Function &function) {
  std::map<int64_t, StringRef> names;
  for (const schema::Function::ArgumentAttrs &argument : function.arg_attr())
    names[argument.key()] = getAttribute(argument.value(), "_user_specified_name").s();
  const auto &arguments = function.signature().input_arg();
  const auto &shapes = getAttribute(function, "_input_shapes").list().shape();
  auto holdsIndices = [&](int index, int rank) {
    return llvm::is_contained({schema::DT_INT32, schema::DT_INT64}, arguments[index].type()) &&
           shapes[index].dim_size() == rank;
  };
  int count = std::min(arguments.size(), shapes.size());
  std::vector<FlatPart> parts;
  while (std::ssize(parts) < count) {
    int first = static_cast<int>(parts.size());
    int end = first + 1;
    while (end < count && !names[first].empty() && names[end] == names[first])
      ++end;
    bool isSparse = end == first + 3 && holdsIndices(first, 2) && shapes[first + 1].dim_size() == 1 &&
                    holdsIndices(first + 2, 1);
    bool isRagged = end > first + 1 && llvm::all_of(llvm::seq(first + 1, end),
                                                    [&](int index) { return holdsIndices(index, 1); });
    if (isSparse || isRagged)
      addComposite("", end - first, isSparse, parts);
    parts.resize(end);
  }
  return parts;
}

/// Renames the ports that reach the parts of a composite argument of `call`, or of a call that it wraps.
/// `ports` has the port for each of its inputs, or null.
static void nameParts(const schema::MetaGraph &meta, const SavedObjects &objects, const schema::Node &call,
                      ArrayRef<schema::Signature::Port *> ports, bool isWrapped) {
  StringRef name = getAttribute(call, "f").func().name();
  const schema::Function *function = name.empty() ? nullptr : findFunction(meta, name);
  if (!function)
    return;
  const SavedObjects::Trace *trace = objects.findTrace(name);
  std::string whole;
  for (auto [port, part] : llvm::zip(ports, trace ? flattenStructure(trace->canonicalized_input_signature())
                                                  : guessParts(*function))) {
    if (part.position == 0)
      whole = port && !part.suffix.empty() ? port->key() : "";
    if (port && !whole.empty())
      port->set_key(whole + part.suffix);
  }
  if (isWrapped)
    return;
  llvm::StringMap<schema::Signature::Port *> byArgument;
  for (auto [argument, port] : llvm::zip(function->signature().input_arg(), ports))
    byArgument[argument.name()] = port && !StringRef(port->key()).contains('.') ? port : nullptr;
  for (const schema::Node &inner : function->node_def())
    nameParts(meta, objects, inner,
              llvm::map_to_vector(inner.input(), [&](StringRef input) { return byArgument.lookup(input); }),
              /*isWrapped=*/true);
}

void nameCompositeInputs(schema::MetaGraph &meta) {
  SavedObjects objects(meta.object_graph_def());
  llvm::StringMap<schema::Signature::Port *> byNode;
  for (schema::MetaGraph::NamedSignature &signature : *meta.mutable_signature_def())
    for (schema::Signature::Port &port : *signature.mutable_value()->mutable_inputs())
      byNode[graph::parseTensorName(port.value().name()).node] = &port;
  for (const schema::Node &node : meta.graph_def().node())
    if (getAttribute(node, "f").has_func())
      nameParts(meta, objects, node,
                llvm::map_to_vector(node.input(), [&](StringRef input) { return byNode.lookup(input); }),
                /*isWrapped=*/false);
}

} // namespace sluice
