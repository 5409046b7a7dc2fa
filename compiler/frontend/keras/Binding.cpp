#include "compiler/frontend/keras/Binding.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using llvm::Error;

namespace sluice::keras {

static void collectLayers(Layer &layer, llvm::SetVector<Layer *> &layers) {
  if (layers.insert(&layer))
    for (const std::shared_ptr<Layer> &part : layer.parts)
      collectLayers(*part, layers);
}

llvm::SetVector<Layer *> listLayers(Layer &root) {
  llvm::SetVector<Layer *> layers;
  collectLayers(root, layers);
  return layers;
}

static bool isForeign(const Layer *layer) { return !layer->record && !layer->isModel(); }

namespace {
struct Binder {
  Error bind(Weight &weight, const std::string &path) const {
    weight.path = path;
    return file.readTensor(path, context).moveInto(weight.value);
  }

  std::vector<std::string> readNames(StringRef group, StringRef attribute) const;
  Error bindListed(Layer &layer, const std::string &group) const;
  Error bindByOrder(Layer &model, StringRef root) const;
  std::vector<std::string> findFolders(const std::string &container, StringRef kind, size_t count) const;
  Error bindByFolders(Layer &layer, const std::string &folder);

  const Hdf5File &file;
  unsigned version;
  MLIRContext *context;
  DenseSet<Layer *> bound = {};
};
} // namespace

/// A list that is too long for one attribute is in several with numbers.
std::vector<std::string> Binder::readNames(StringRef group, StringRef attribute) const {
  std::vector<std::string> names = file.readTexts(group, attribute);
  for (int chunk = 0;; ++chunk) {
    std::vector<std::string> more = file.readTexts(group, (attribute + Twine(chunk)).str());
    if (more.empty())
      return names;
    llvm::append_range(names, more);
  }
}

/// As Keras lists them: the trainable weights of the layer and its parts, and then the others.
static SmallVector<Weight *> listWeights(Layer &layer, bool isFrozen) {
  SmallVector<Weight *> trainable;
  SmallVector<Weight *> others;
  for (Layer *part : listLayers(layer))
    for (Weight &weight : part->weights)
      (part->isTrainable && weight.isTrainable && !isFrozen ? trainable : others).push_back(&weight);
  return llvm::to_vector(llvm::concat<Weight *>(trainable, others));
}

/// With a custom layer among its parts, it is an error only if the layer is needed.
static Error reportMismatch(Layer &layer, size_t wanted, size_t found) {
  if (llvm::any_of(listLayers(layer), isForeign))
    return Error::success();
  return makeError("the layer '{0}' has {1} weights, but the file holds {2} for it", layer.name, wanted,
                   found);
}

Error Binder::bindListed(Layer &layer, const std::string &group) const {
  SmallVector<Weight *> weights = listWeights(layer, /*isFrozen=*/version >= 3 && !layer.isTrainable);
  std::vector<std::string> names = readNames(group, "weight_names");
  if (names.size() != weights.size())
    return reportMismatch(layer, weights.size(), names.size());
  for (auto [weight, name] : llvm::zip(weights, names)) {
    if (StringRef(weight->name).starts_with("moving_") && !StringRef(name).contains("moving_") &&
        !StringRef(name).contains("running_") && layer.isModel())
      return makeError("the weights of '{0}' are not in the order that its layers imply", layer.name);
    if (Error error = bind(*weight, (group + "/" + Twine(name)).str()))
      return error;
  }
  return Error::success();
}

/// The weights of another run of the same script may be under other names. Then they go by their order.
Error Binder::bindByOrder(Layer &model, StringRef root) const {
  auto getGroup = [&](StringRef name) { return (root + "/" + name).str(); };
  std::vector<std::string> stored = readNames(root, "layer_names");
  llvm::erase_if(stored, [&](StringRef name) { return readNames(getGroup(name), "weight_names").empty(); });
  SmallVector<Layer *> layers;
  for (const std::shared_ptr<Layer> &layer : model.parts)
    if (llvm::any_of(listLayers(*layer), [](Layer *part) { return !part->weights.empty(); }))
      layers.push_back(layer.get());
  auto isNamed = [&](Layer *layer) { return llvm::is_contained(stored, layer->name); };
  bool isByOrder = stored.size() == layers.size() && (root.empty() || !llvm::all_of(layers, isNamed));
  for (auto [index, layer] : llvm::enumerate(layers))
    if (Error error = bindListed(*layer, getGroup(isByOrder ? StringRef(stored[index]) : layer->name)))
      return error;
  return Error::success();
}

/// `Conv2DTranspose` is `conv2d_transpose`, and `PReLU` is `p_re_lu`.
static std::string toSnakeCase(StringRef name) {
  std::string snake;
  for (size_t at = 0; at < name.size(); ++at) {
    bool startsWord = at + 1 < name.size() && llvm::isLower(name[at + 1]);
    if (at > 0 && llvm::isUpper(name[at]) && (startsWord || llvm::isLower(name[at - 1])))
      snake += '_';
    snake += llvm::toLower(name[at]);
  }
  return snake;
}

/// Layers of one kind are numbered in their order. Some versions of Keras 2 skip numbers.
std::vector<std::string> Binder::findFolders(const std::string &container, StringRef kind,
                                             size_t count) const {
  std::string base = toSnakeCase(kind);
  std::map<size_t, std::string> found;
  for (const std::string &name : file.list(container))
    if (StringRef rest = name; rest.consume_front(base))
      if (size_t number = 0; rest.empty() || (rest.consume_front("_") && llvm::to_integer(rest, number, 10)))
        found[number] = name;
  std::vector<std::string> folders;
  if (found.size() == count)
    llvm::append_range(folders, llvm::make_second_range(found));
  while (folders.size() < count)
    folders.push_back(folders.empty() ? base : base + "_" + std::to_string(folders.size()));
  return folders;
}

Error Binder::bindByFolders(Layer &layer, const std::string &folder) {
  if (!bound.insert(&layer).second)
    return Error::success();
  layer.folder = folder;
  std::map<std::string, int> counts;
  for (Weight &weight : layer.weights) {
    std::string key = weight.key.empty() ? std::to_string(counts[weight.group]++) : weight.key;
    if (Error error = bind(weight, llvm::formatv("{0}/{1}/vars/{2}", folder, weight.group, key)))
      return error;
  }
  for (const auto &[group, count] : counts)
    if (file.has(llvm::formatv("{0}/{1}/vars/{2}", folder, group, count).str()))
      return makeError("the file holds more weights for the layer '{0}' than its options explain",
                       layer.path);

  std::string container = folder + (layer.kind == "StackedRNNCells" ? "/cells" : "/layers");
  if (std::string older = folder + "/layer_checkpoint_dependencies"; layer.isModel() && file.has(older))
    container = older;
  llvm::MapVector<StringRef, SmallVector<Layer *>> byKind;
  for (const std::shared_ptr<Layer> &part : layer.parts) {
    if (part->group.empty() && !part->isOperation)
      byKind[part->kind].push_back(part.get());
    else if (Error error = bindByFolders(*part, folder + "/" + part->group))
      return error;
  }
  for (const auto &[kind, parts] : byKind)
    for (auto [part, name] : llvm::zip(parts, findFolders(container, kind, parts.size())))
      if (Error error = bindByFolders(*part, (container + "/" + Twine(name)).str()))
        return error;
  return Error::success();
}

Error bindWeights(Layer &model, const Hdf5File &file, unsigned version, MLIRContext *context) {
  Binder binder{file, version, context};
  if (file.has("model_weights"))
    return binder.bindByOrder(model, "model_weights");
  return binder.readNames("", "layer_names").empty() ? binder.bindByFolders(model, "")
                                                     : binder.bindByOrder(model, "");
}

using OwnedWeights = SmallVector<const NamedWeight *>;

/// A manifest may list the weights in any order. Only if their names are not a layer's own, or do not tell
/// them apart, is the order of the manifest taken for that of the layer.
static OwnedWeights sortLike(ArrayRef<Weight *> weights, const OwnedWeights &stored) {
  llvm::StringMap<const NamedWeight *> byEnding;
  for (const NamedWeight *weight : stored)
    for (StringRef ending = weight->name; !ending.empty(); ending = ending.split('/').second)
      byEnding[ending] = weight;
  llvm::SetVector<const NamedWeight *> sorted;
  for (const Weight *weight : weights)
    if (const NamedWeight *match = byEnding.lookup(weight->name))
      sorted.insert(match);
  return sorted.size() == stored.size() ? llvm::to_vector(sorted) : stored;
}

/// A layer that wraps a whole model has no weights under its own name.
static Error bindByNames(Layer &layer, const llvm::StringMap<OwnedWeights> &byLayer) {
  SmallVector<Weight *> weights = listWeights(layer, /*isFrozen=*/false);
  OwnedWeights stored = byLayer.lookup(layer.name);
  if (!layer.isModel() && (stored.size() == weights.size() || layer.parts.empty())) {
    if (!weights.empty() && stored.size() != weights.size())
      return reportMismatch(layer, weights.size(), stored.size());
    for (auto [weight, source] : llvm::zip(weights, sortLike(weights, stored)))
      weight->value = source->value;
    return Error::success();
  }
  for (const std::shared_ptr<Layer> &part : layer.parts)
    if (Error error = bindByNames(*part, byLayer))
      return error;
  return Error::success();
}

/// TensorFlow 1 numbers a scope whose name was taken.
static StringRef dropScopeNumber(StringRef scope) {
  auto [base, number] = scope.rsplit('_');
  return !number.empty() && llvm::all_of(number, llvm::isDigit) ? base : scope;
}

/// The layer that `path` starts with, or nothing. A layer's own name may have slashes, and the longest name
/// counts: the weights of `conv/norm` are not those of `conv`.
static StringRef findLeadingLayer(StringRef path, const llvm::StringSet<> &layerNames) {
  while (!layerNames.contains(path) && path.contains('/'))
    path = path.rsplit('/').first;
  return layerNames.contains(path) ? path : StringRef();
}

/// The layers that a weight's scope names, from the outermost.
static llvm::SetVector<StringRef> findOwners(StringRef scope, const llvm::StringSet<> &layerNames) {
  if (!layerNames.contains(scope) && layerNames.contains(dropScopeNumber(scope)))
    scope = dropScopeNumber(scope);
  llvm::SetVector<StringRef> owners;
  for (StringRef rest = scope; !rest.empty();) {
    StringRef owner = findLeadingLayer(rest, layerNames);
    if (!owner.empty())
      owners.insert(owner);
    rest = rest.drop_front(owner.size()).split('/').second;
  }
  if (owners.empty())
    owners.insert(dropScopeNumber(scope.split('/').first));
  return owners;
}

Error bindWeights(Layer &model, ArrayRef<NamedWeight> weights) {
  llvm::StringSet<> layerNames;
  for (Layer *layer : listLayers(model))
    layerNames.insert(layer->name);
  llvm::StringMap<OwnedWeights> byLayer;
  for (const NamedWeight &weight : weights)
    for (StringRef owner : findOwners(StringRef(weight.name).rsplit('/').first, layerNames))
      byLayer[owner].push_back(&weight);
  return bindByNames(model, byLayer);
}

} // namespace sluice::keras
