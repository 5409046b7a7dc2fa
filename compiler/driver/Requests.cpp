#include "compiler/driver/Requests.h"

#include "compiler/graph/FeedShapes.h"
#include "compiler/graph/NodeOrder.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Errors.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Nodes.h"
#include "runtime/main/Arguments.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace sluice {

static constexpr StringLiteral kInitializerName = "<initializer>";
static constexpr size_t kMostSuggestedFetches = 4;

namespace {
struct Request {
  std::vector<SignaturePort> inputs;
  std::vector<SignaturePort> outputs;
};
} // namespace

/// A result of the model, as opposed to a leftover or a part of its saving and training.
static bool isLikelyOutput(graph::NodeOp node, graph::SignatureTable &signatures) {
  if (node.getInputs().empty() || node.getOutputs().empty() || !node->use_empty() ||
      !getDType(graph::getElement(node.getOutputs().front())) || node.getName().contains("gradients/"))
    return false;
  const graph::Signature *signature = signatures.find(node.getOp());
  bool touchesState =
      signature && (llvm::any_of(signature->inputs, std::mem_fn(&graph::PortSignature::isRef)) ||
                    isa<graph::ResourceType>(graph::getElement(node.getInputs().front())));
  auto source = node.getInputs().front().getDefiningOp<graph::NodeOp>();
  bool isBareRead = graph::isIdentity(node) && source.getInputs().empty() && !graph::isPlaceholder(source);
  return !touchesState && !isBareRead;
}

static std::string suggestFlags(const ImportedModel &model) {
  if (!model.signatures.empty())
    return " --signature " + model.signatures.front().key;
  auto graph = cast<graph::FuncOp>(SymbolTable::lookupSymbolIn(*model.module, graph::kMainGraph));
  graph::SignatureTable signatures(graph.getContext());
  SmallVector<Value> fetches;
  for (graph::NodeOp node : graph.getOps<graph::NodeOp>())
    if (fetches.size() < kMostSuggestedFetches && isLikelyOutput(node, signatures))
      fetches.push_back(node.getOutputs().front());
  DenseSet<Operation *> needed = graph::findNeeded(fetches);
  std::string flags;
  for (graph::NodeOp node : graph.getOps<graph::NodeOp>())
    if (graph::isPlaceholder(node) && (fetches.empty() || needed.contains(node)))
      flags += " --feed " + node.getName().str() + ":0";
  for (Value fetch : fetches)
    flags += " --fetch " + fetch.getDefiningOp<graph::NodeOp>().getName().str() + ":0";
  return fetches.empty() ? flags + " --fetch NODE:0" : flags;
}

Expected<std::vector<EntryOptions>> getDefaultEntries(const ImportedModel &model) {
  if (model.format != ModelFormat::SavedModel || model.signatures.empty())
    return makeError(
        "{0} does not say what to compute; name the inputs and outputs. These look likely:\n {1}",
        model.filesRead.front(), suggestFlags(model));
  std::vector<EntryOptions> entries;
  entries.reserve(model.signatures.size());
  for (const ModelSignature &signature : model.signatures)
    entries.push_back({.name = signature.key, .signature = signature.key});
  return entries;
}

static std::string listKeys(const auto &items) {
  auto keys = llvm::map_to_vector(items, [](const auto &item) { return item.key; });
  return keys.empty() ? "none" : llvm::join(keys, ", ");
}

static Expected<Request> findSignature(const ImportedModel &model, StringRef key) {
  auto signature = std::ranges::find(model.signatures, key, &ModelSignature::key);
  if (signature == model.signatures.end())
    return makeError("there is no signature '{0}'; the file has: {1}", key, listKeys(model.signatures));
  for (const SignaturePort &port : llvm::concat<const SignaturePort>(signature->inputs, signature->outputs))
    if (port.tensor.empty())
      return makeError("'{0}' of the signature '{1}' is a sparse or ragged tensor, which is not supported",
                       port.key, key);
  return Request{signature->inputs, signature->outputs};
}

static Error applyFeed(const FeedOption &feed, const EntryOptions &entry, Request &request,
                       MLIRContext *context) {
  TensorType shape = graph::getShapeType(context, feed.shape);
  if (entry.signature.empty()) {
    request.inputs.push_back({feed.name, feed.name, shape});
    return Error::success();
  }
  auto input = std::ranges::find(request.inputs, feed.name, &SignaturePort::key);
  if (input == request.inputs.end())
    return makeError("the signature '{0}' has no input '{1}'; it has: {2}", entry.signature, feed.name,
                     listKeys(request.inputs));
  TensorType merged = graph::mergeShapes(input->shape, shape);
  if (!merged)
    return makeError("the input '{0}' has the shape {1}, which cannot be narrowed to {2}", feed.name,
                     describeShape(input->shape.getShape()), describeShape(shape.getShape()));
  input->shape = merged;
  return Error::success();
}

static Expected<Request> resolve(const ImportedModel &model, const EntryOptions &entry,
                                 MLIRContext *context) {
  Request request;
  if (!entry.signature.empty())
    if (Error error = findSignature(model, entry.signature).moveInto(request))
      return error;
  for (const FeedOption &feed : entry.feeds)
    if (Error error = applyFeed(feed, entry, request, context))
      return error;
  for (const std::string &fetch : entry.fetches)
    if (std::ranges::find(request.outputs, fetch, &SignaturePort::key) == request.outputs.end())
      request.outputs.push_back({fetch, fetch});
  if (request.outputs.empty() && entry.targets.empty() && entry.signature.empty())
    return makeError(
        "entry '{0}' computes nothing; give it a --fetch, a --run or a --signature. These look likely:\n {1}",
        entry.name, suggestFlags(model));
  return request;
}

static void applyHints(Request &request, StringRef entry, ArrayRef<RankHint> hints, MLIRContext *context) {
  for (SignaturePort &input : request.inputs)
    for (const RankHint &hint : hints)
      if (!input.shape.hasRank() && (hint.entry.empty() || hint.entry == entry) &&
          runtime::isSameTensor(hint.input, input.key))
        input.shape = graph::getShapeType(context, SmallVector<int64_t>(hint.rank, ShapedType::kDynamic));
}

static void createRequest(OpBuilder &builder, StringRef name, const Request &request,
                          ArrayRef<std::string> targets) {
  auto collect = [&](ArrayRef<SignaturePort> ports, std::string SignaturePort::*field) {
    return builder.getStrArrayAttr(
        llvm::map_to_vector(ports, [&](const SignaturePort &port) { return StringRef(port.*field); }));
  };
  auto shapes =
      llvm::map_to_vector(request.inputs, [](const SignaturePort &port) -> Type { return port.shape; });
  graph::RequestOp::create(
      builder, builder.getUnknownLoc(), name, collect(request.inputs, &SignaturePort::key),
      collect(request.inputs, &SignaturePort::tensor), builder.getTypeArrayAttr(shapes),
      collect(request.outputs, &SignaturePort::key), collect(request.outputs, &SignaturePort::tensor),
      builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(targets)), name == kInitializerName);
}

Error addRequests(ModuleOp module, const ImportedModel &model, ArrayRef<EntryOptions> entries,
                  ArrayRef<RankHint> hints) {
  OpBuilder builder = OpBuilder::atBlockBegin(module.getBody());
  if (!model.initializers.empty())
    createRequest(builder, kInitializerName, {}, model.initializers);
  for (const EntryOptions &entry : entries) {
    Expected<Request> request = resolve(model, entry, module.getContext());
    if (!request)
      return makeError("{0}: {1}", model.filesRead.front(), toString(request.takeError()));
    applyHints(*request, entry.name, hints, module.getContext());
    createRequest(builder, entry.name, *request, entry.targets);
  }
  return Error::success();
}

} // namespace sluice
