#include "compiler/frontend/tensorflow/Functions.h"

#include "compiler/frontend/Frontend.h"
#include "compiler/frontend/tensorflow/Attributes.h"
#include "compiler/frontend/tensorflow/XlaAxes.h"
#include "compiler/support/Errors.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace sluice {

/// Up to this version of GraphDef, a placeholder's empty shape means that it is unknown.
static constexpr int kLastProducerWithoutScalars = 21;
static constexpr unsigned kMostOutputs = 1 << 20;

using NodeList = google::protobuf::RepeatedPtrField<schema::Node>;

namespace {

/// What all functions of a file share.
struct Library {
  const graph::Signature *findSignature(StringRef op) {
    auto custom = customOps.find(op);
    return custom == customOps.end() ? signatures.find(op) : &custom->second;
  }

  graph::SignatureTable signatures;
  /// The outputs and defaults of the ops that the file defines, and TensorFlow does not.
  llvm::StringMap<graph::Signature> customOps;
  llvm::StringMap<const schema::Function::Signature *> functions;
  int producer;
};

/// Where an input comes from: an argument, or a node's output or token.
struct Source {
  Value argument;
  size_t node = 0;
  unsigned port = 0;
  bool isControl = false;
};

struct PendingNode {
  const schema::Node *proto;
  DictionaryAttr settings;
  SmallVector<Type> outputs;
  SmallVector<Source> sources;
  graph::NodeOp op;
  /// For an op without a signature: the names by which a function refers to its outputs.
  llvm::StringSet<> guessedPorts;
};

/// Imports one graph or function. Nodes may refer to later ones, so all are created before any is connected.
class BodyImporter {
public:
  BodyImporter(Library &library, ModuleOp module, StringRef name)
      : library(library), builder(OpBuilder::atBlockEnd(module.getBody())),
        inFunction(name != graph::kMainGraph) {
    Location location = NameLoc::get(builder.getStringAttr(name));
    function = graph::FuncOp::create(builder, location, name, nullptr, nullptr, false, nullptr);
    builder.createBlock(&function.getRegion());
  }

  void addArgument(const schema::Function::Argument &argument) {
    Type type = UnrankedTensorType::get(graph::getElementType(builder.getContext(), argument.type()));
    Location location = NameLoc::get(builder.getStringAttr(argument.name()));
    arguments[argument.name()] = function.getBody()->addArgument(type, location);
  }

  void addMarks(const schema::Function &source);

  /// `results` are written as a node's inputs are.
  llvm::Error import(NodeList &protos, ArrayRef<std::string> results);

private:
  DictionaryAttr importSettings(schema::Node &proto);
  SmallVector<Type> getOutputTypes(StringRef op, DictionaryAttr settings);
  std::optional<unsigned> findPort(PendingNode &node, StringRef text);
  llvm::Expected<Source> resolve(StringRef input, StringRef user);
  llvm::Error resolveAll(auto &&inputs, StringRef user, SmallVector<Source> &sources);
  void connect(ArrayRef<Source> sources, auto op, MutableOperandRange (decltype(op)::*getData)());

  Library &library;
  OpBuilder builder;
  bool inFunction;
  graph::FuncOp function;
  llvm::StringMap<Value> arguments;
  llvm::StringMap<size_t> positions;
  std::vector<PendingNode> nodes;
};

} // namespace

void BodyImporter::addMarks(const schema::Function &source) {
  bool isHalfOfGradient = false;
  for (const schema::Node::Attr &attribute : source.attr()) {
    const std::string &key = attribute.key();
    if (key == graph::kXlaMark && attribute.value().b())
      function->setAttr(graph::kXlaMark, builder.getUnitAttr());
    if (key == "api_implements")
      function->setAttr(graph::kImplementsAttribute, builder.getStringAttr(attribute.value().s()));
    if (key == "api_preferred_device" && attribute.value().s() == "CPU")
      function->setAttr(graph::kPrefersCpuAttribute, builder.getUnitAttr());
    isHalfOfGradient |= key == "forward_function_name" || key == "backward_function_name";
  }
  // A forward and a backward function hand each other values of their own, so neither can be replaced alone.
  if (isHalfOfGradient)
    function->removeAttr(graph::kImplementsAttribute);
}

DictionaryAttr BodyImporter::importSettings(schema::Node &proto) {
  MLIRContext *context = builder.getContext();
  NamedAttrList settings;
  for (schema::Node::Attr &attribute : *proto.mutable_attr()) {
    // The other names with an underscore are hints to TensorFlow's own runtime.
    const std::string &key = attribute.key();
    bool isMark = key == graph::kSavedAsSetting || key == graph::kGradientNameSetting ||
                  (key == graph::kXlaMark && attribute.value().b());
    if (!key.empty() && (key.front() != '_' || key == "_output_shapes" || isMark))
      settings.set(key, importAttribute(*attribute.mutable_value(), proto.name(), context));
  }
  unpackXlaAxes(proto.op(), settings);
  if (const graph::Signature *signature = library.findSignature(proto.op()))
    for (const graph::AttributeSignature &attribute : signature->attributes)
      if (attribute.defaultValue && !settings.get(attribute.name))
        settings.set(attribute.name, attribute.defaultValue);
  if (proto.op() == "Placeholder" && library.producer <= kLastProducerWithoutScalars &&
      settings.get("shape") == TypeAttr::get(graph::getShapeType(context, ArrayRef<int64_t>())))
    settings.set("shape", TypeAttr::get(graph::getShapeType(context, std::nullopt)));
  return settings.getDictionary(context);
}

SmallVector<Type> BodyImporter::getOutputTypes(StringRef op, DictionaryAttr settings) {
  SmallVector<Type> types;
  if (const schema::Function::Signature *callee = library.functions.lookup(op)) {
    for (const schema::Function::Argument &result : callee->output_arg())
      types.push_back(graph::getElementType(builder.getContext(), result.type()));
  } else if (const graph::Signature *signature = library.findSignature(op)) {
    types = graph::expandPorts(signature->outputs, settings).value_or(types);
  } else {
    // So that fetching it gives the error about the op. It gets more outputs as they are used.
    types.push_back(builder.getType<graph::UnknownType>());
  }
  return types;
}

/// Inside a function a port is `output:index`, by the name of the output in the op's signature.
std::optional<unsigned> BodyImporter::findPort(PendingNode &node, StringRef text) {
  auto [output, indexText] = text.split(':');
  unsigned index = 0;
  if (!indexText.empty() && (indexText.getAsInteger(10, index) || index >= kMostOutputs))
    return std::nullopt;
  if (const schema::Function::Signature *callee = library.functions.lookup(node.proto->op())) {
    for (auto [port, result] : llvm::enumerate(callee->output_arg()))
      if (result.name() == output)
        return port;
    return std::nullopt;
  }
  const graph::Signature *signature = library.findSignature(node.proto->op());
  if (!signature) {
    node.guessedPorts.insert(output);
    return index;
  }
  for (const graph::PortSignature &port : signature->outputs) {
    if (port.name == output)
      return index;
    index += port.expand(node.settings).value_or(SmallVector<Type>()).size();
  }
  return std::nullopt;
}

llvm::Expected<Source> BodyImporter::resolve(StringRef input, StringRef user) {
  StringRef text = input;
  Source source{.isControl = text.consume_front("^")};
  StringRef name = inFunction ? text.split(':').first : graph::parseTensorName(text).node;
  auto position = positions.find(name);
  bool mayBeArgument = position == positions.end() || (name == text && !source.isControl);
  source.argument = mayBeArgument ? arguments.lookup(name) : Value();
  if (source.argument)
    return source;
  if (position == positions.end())
    return makeError("{0} has the input '{1}', but the file has no such node", user, input);
  source.node = position->second;
  if (source.isControl)
    return source;

  PendingNode &node = nodes[source.node];
  std::optional<unsigned> port = graph::parseTensorName(text).port;
  if (inFunction && name != text)
    port = findPort(node, text.split(':').second);
  if (!port || *port >= kMostOutputs)
    return makeError("{0} has the input '{1}', but that node has no such output", user, input);
  source.port = *port;
  if (node.outputs.size() <= *port)
    node.outputs.resize(*port + 1, graph::UnknownType::get(builder.getContext()));
  return source;
}

llvm::Error BodyImporter::resolveAll(auto &&inputs, StringRef user, SmallVector<Source> &sources) {
  for (const std::string &input : inputs)
    if (llvm::Error error = resolve(input, user).moveInto(sources.emplace_back()))
      return error;
  return llvm::Error::success();
}

void BodyImporter::connect(ArrayRef<Source> sources, auto op,
                           MutableOperandRange (decltype(op)::*getData)()) {
  SmallVector<Value> data;
  SmallVector<Value> control;
  for (const Source &source : sources) {
    if (!source.isControl)
      data.push_back(source.argument ? source.argument : nodes[source.node].op.getOutputs()[source.port]);
    else if (!source.argument) // An argument is ready from the start.
      control.push_back(nodes[source.node].op.getDone());
  }
  (op.*getData)().assign(data);
  op.getAfterMutable().assign(control);
}

llvm::Error BodyImporter::import(NodeList &protos, ArrayRef<std::string> results) {
  for (schema::Node &proto : protos) {
    if (!positions.try_emplace(proto.name(), nodes.size()).second)
      return makeError("two nodes have the name '{0}'", proto.name());
    DictionaryAttr settings = importSettings(proto);
    nodes.push_back({&proto, settings, getOutputTypes(proto.op(), settings)});
  }
  for (PendingNode &node : nodes)
    if (llvm::Error error =
            resolveAll(node.proto->input(), "node '" + node.proto->name() + "'", node.sources))
      return error;
  SmallVector<Source> resultSources;
  if (llvm::Error error = resolveAll(results, "a result", resultSources))
    return error;

  for (PendingNode &node : nodes) {
    StringAttr name = builder.getStringAttr(node.proto->name());
    if (!node.guessedPorts.empty()) {
      NamedAttrList settings(node.settings);
      settings.set(kGuessedPortsSetting, builder.getI64IntegerAttr(node.guessedPorts.size()));
      node.settings = settings.getDictionary(builder.getContext());
    }
    auto types =
        llvm::map_to_vector(node.outputs, [](Type type) -> Type { return UnrankedTensorType::get(type); });
    node.op = graph::NodeOp::create(builder, NameLoc::get(name), types, builder.getType<graph::ControlType>(),
                                    builder.getStringAttr(node.proto->op()), name, {}, {}, {}, node.settings,
                                    /*ordered_after=*/nullptr);
  }
  for (PendingNode &node : nodes)
    connect(node.sources, node.op, &graph::NodeOp::getInputsMutable);
  auto end = graph::ReturnOp::create(builder, function.getLoc(), ValueRange(), ValueRange());
  connect(resultSources, end, &graph::ReturnOp::getValuesMutable);
  return llvm::Error::success();
}

/// The tensors that a function returns, then the nodes that run for their effects.
static llvm::Expected<std::vector<std::string>> listResults(const schema::Function &function,
                                                            Library &library) {
  llvm::StringMap<std::string> returned;
  for (const schema::Function::Result &result : function.ret())
    returned[result.key()] = result.value();
  std::vector<std::string> results;
  for (const schema::Function::Argument &output : function.signature().output_arg()) {
    if (!returned.contains(output.name()))
      return makeError("its result '{0}' has no value", output.name());
    results.push_back(returned[output.name()]);
  }
  for (const schema::Function::Result &control : function.control_ret())
    results.push_back("^" + control.value());
  if (!function.control_ret().empty())
    return results;
  // Before TensorFlow 1.14 a function did not list its effects: all of them ran.
  for (const schema::Node &node : function.node_def()) {
    const graph::Signature *signature = library.findSignature(node.op());
    if (signature && signature->isStateful && signature->outputs.empty())
      results.push_back("^" + node.name());
  }
  return results;
}

static llvm::Error importFunction(schema::Function &function, Library &library, ModuleOp module) {
  BodyImporter importer(library, module, function.signature().name());
  importer.addMarks(function);
  for (const schema::Function::Argument &argument : function.signature().input_arg())
    importer.addArgument(argument);
  llvm::Expected<std::vector<std::string>> results = listResults(function, library);
  return results ? importer.import(*function.mutable_node_def(), *results) : results.takeError();
}

static graph::Signature importDefinition(schema::OpDefinition &definition, MLIRContext *context) {
  graph::Signature signature;
  for (const schema::OpDefinition::Port &port : definition.output_arg())
    signature.outputs.push_back(
        {.name = port.name(),
         .countAttribute = port.number_attr(),
         .typeAttribute = port.type_list_attr().empty() ? port.type_attr() : port.type_list_attr(),
         .fixedType = graph::getElementType(context, port.type())});
  for (schema::OpDefinition::Attr &attribute : *definition.mutable_attr())
    if (attribute.has_default_value())
      signature.attributes.push_back(
          {.name = attribute.name(),
           .defaultValue = importAttribute(*attribute.mutable_default_value(), attribute.name(), context)});
  return signature;
}

llvm::Error importFunctions(schema::MetaGraph &meta, ModuleOp module) {
  schema::Graph &graph = *meta.mutable_graph_def();
  Library library{.signatures = graph::SignatureTable(module.getContext()),
                  .producer = graph.versions().producer()};
  for (schema::OpDefinition &definition :
       *meta.mutable_meta_info_def()->mutable_stripped_op_list()->mutable_op())
    if (!library.findSignature(definition.name()))
      library.customOps[definition.name()] = importDefinition(definition, module.getContext());
  SmallVector<schema::Function *> functions;
  for (schema::Function &function : *graph.mutable_library()->mutable_function()) {
    const std::string &name = function.signature().name();
    if (name.empty() || name == graph::kMainGraph)
      return makeError("a function has the invalid name '{0}'", name);
    // Merging graphs can leave a function in the library twice.
    if (library.functions.try_emplace(name, &function.signature()).second)
      functions.push_back(&function);
  }
  if (llvm::Error error = BodyImporter(library, module, graph::kMainGraph).import(*graph.mutable_node(), {}))
    return error;
  for (schema::Function *function : functions)
    if (llvm::Error error = importFunction(*function, library, module))
      return makeError("in the function '{0}', {1}", function->signature().name(),
                       toString(std::move(error)));
  SymbolTable symbols(module);
  for (const schema::Graph::Gradient &gradient : graph.library().gradient())
    if (auto function = symbols.lookup<graph::FuncOp>(gradient.function_name());
        function && !gradient.gradient_func().empty())
      function.setGradient(gradient.gradient_func());
  return llvm::Error::success();
}

} // namespace sluice
