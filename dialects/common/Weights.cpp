#include "dialects/common/Weights.h"

#include "dialects/common/Dialect.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/WeightStore.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

#include <cstring>

using namespace mlir;

namespace sluice {

/// Up to here a constant is readable in a dump, and CSE can see that two are equal.
static constexpr int64_t kMostInlineElements = 32;

/// A smaller constant is not worth a recipe.
static constexpr int64_t kLeastLazyBytes = 256 << 10;
/// Each reader of a lazy constant takes all its steps again.
static constexpr int64_t kMostLazySteps = 8;

static WeightStore &getStore(MLIRContext *context) {
  return *context->getOrLoadDialect<SluiceDialect>()->weights;
}

static const void *getKey(ElementsAttr constant) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant);
  return resource ? resource.getRawHandle().getResource() : nullptr;
}

static const WeightStore::Lazy *findLazy(ElementsAttr constant) {
  const void *key = getKey(constant);
  if (!key)
    return nullptr;
  auto &lazy = constant.getContext()->getLoadedDialect<SluiceDialect>()->weights->lazy;
  auto found = lazy.find(key);
  return found == lazy.end() ? nullptr : &found->second;
}

bool affordConstant(MLIRContext *context, int64_t bytes) {
  constexpr int64_t kAllowance = 1 << 30;
  // Shapes and axes have to be folded.
  constexpr int64_t kFreeBytes = 1024;
  WeightStore &store = getStore(context);
  int64_t others = std::max<int64_t>(store.allBytes - store.workedOutBytes, 0);
  if (bytes > kFreeBytes && bytes > kAllowance + 8 * others - store.workedOutBytes)
    return false;
  store.workedOutBytes += bytes;
  return true;
}

static bool isSplat(ArrayRef<char> bytes, size_t width) {
  return !bytes.empty() && std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) == 0;
}

static ElementsAttr makeInline(RankedTensorType type, ArrayRef<char> bytes) {
  if (!type.getElementType().isInteger(1))
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  // MLIR packs bools into bits.
  return DenseElementsAttr::get(type, llvm::map_to_vector(bytes, [](char byte) { return byte != 0; }));
}

/// A name that MLIR's printer writes without quotes.
static std::string toResourceName(StringRef name) {
  std::string result = name.empty() || !llvm::isAlpha(name.front()) ? "w" : "";
  for (char letter : name)
    result += llvm::isAlnum(letter) ? letter : '_';
  return result;
}

static AsmResourceBlob makeBlob(ArrayRef<char> bytes, std::shared_ptr<const void> owner) {
  auto release = [owner = std::move(owner)](void *, size_t, size_t) mutable { owner.reset(); };
  return {bytes, /*dataAlignment=*/1, std::move(release), /*dataIsMutable=*/false};
}

ElementsAttr makeConstant(RankedTensorType type, ArrayRef<char> bytes, std::shared_ptr<const void> owner,
                          StringRef name) {
  int64_t width = getElementBytes(type.getElementType());
  assert(static_cast<int64_t>(bytes.size()) == type.getNumElements() * width);
  getStore(type.getContext()).allBytes += std::ssize(bytes);
  if (isSplat(bytes, width))
    return makeSplatConstant(type, bytes.take_front(width));
  if (type.getNumElements() <= kMostInlineElements)
    return makeInline(type, bytes);
  return DenseResourceElementsAttr::get(type, toResourceName(name), makeBlob(bytes, std::move(owner)));
}

LazyConstants::LazyConstants(MLIRContext *context) : context(context) { getStore(context).allowsLazy = true; }

LazyConstants::~LazyConstants() {
  getStore(context).allowsLazy = false;
  getStore(context).lazy.clear();
  getStore(context).made.clear();
}

bool isWorthDeferring(RankedTensorType type, ArrayRef<ElementsAttr> inputs) {
  int64_t bytes = countBytes(type);
  // What comes only from small constants may turn out to be a splat. Strings are read again and again.
  auto isLarge = [](ElementsAttr input) { return countBytes(input.getShapedType()) >= kLeastLazyBytes / 4; };
  return getStore(type.getContext()).allowsLazy && bytes >= kLeastLazyBytes &&
         !isString(type.getElementType()) && llvm::any_of(inputs, isLarge);
}

static std::string identify(const Recipe &recipe) {
  std::string key = recipe.formula;
  for (ElementsAttr input : recipe.inputs)
    key += " " + llvm::utohexstr(reinterpret_cast<uintptr_t>(input.getAsOpaquePointer()));
  return key;
}

ElementsAttr findMadeConstant(MLIRContext *context, const Recipe &recipe) {
  return getStore(context).made.lookup(identify(recipe));
}

ElementsAttr makeLazyConstant(RankedTensorType type, Recipe recipe, StringRef name) {
  int64_t steps = 1;
  for (ElementsAttr input : recipe.inputs) {
    const WeightStore::Lazy *lazy = findLazy(input);
    // A far larger input, such as one that is cut into slices, would be computed again for each of them.
    if (lazy &&
        (steps + lazy->steps > kMostLazySteps || countBytes(input.getShapedType()) > 4 * countBytes(type)))
      materialize(input);
    else if (lazy)
      steps += lazy->steps;
  }
  auto &resources = DenseResourceElementsHandle::getManagerInterface(type.getContext());
  auto constant = DenseResourceElementsAttr::get(type, resources.insert(toResourceName(name)));
  WeightStore &store = getStore(type.getContext());
  store.allBytes += countBytes(type);
  store.made[identify(recipe)] = constant;
  store.lazy[getKey(constant)] = {std::move(recipe), steps};
  return constant;
}

ArrayRef<ElementsAttr> getRecipeInputs(ElementsAttr constant) {
  const WeightStore::Lazy *lazy = findLazy(constant);
  return lazy ? ArrayRef(lazy->recipe.inputs) : ArrayRef<ElementsAttr>();
}

void materialize(ElementsAttr constant) {
  if (!findLazy(constant))
    return;
  ConstantBytes content = getBytes(constant);
  cast<DenseResourceElementsAttr>(constant).getRawHandle().getResource()->setBlob(
      makeBlob(content.bytes, content.owner));
  getStore(constant.getContext()).lazy.erase(getKey(constant));
}

static void forEachLargeConstant(Operation *root, llvm::function_ref<void(DenseResourceElementsAttr)> visit) {
  AttrTypeWalker walker;
  walker.addWalk([&](DenseResourceElementsAttr constant) { visit(constant); });
  root->walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
}

void materializeAll(Operation *root) { forEachLargeConstant(root, materialize); }

Digest getDigest(ElementsAttr constant) {
  auto hash = [](StringRef bytes) {
    llvm::XXH128_hash_t both = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes));
    return Digest(both.low64, both.high64);
  };
  const WeightStore::Lazy *lazy = findLazy(constant);
  if (!lazy)
    return hash(llvm::toStringRef(getBytes(constant).bytes));
  std::string description = lazy->recipe.formula;
  for (auto [low, high] : llvm::map_range(lazy->recipe.inputs, getDigest))
    description += " " + llvm::utohexstr(low) + ":" + llvm::utohexstr(high);
  return hash(description);
}

ElementsAttr makeByteConstant(MLIRContext *context, StringRef bytes, std::shared_ptr<const void> owner,
                              StringRef name) {
  auto type = RankedTensorType::get(std::ssize(bytes), IntegerType::get(context, 8));
  return makeConstant(type, {bytes.data(), bytes.size()}, std::move(owner), name);
}

std::string copyBytes(ElementsAttr constant) {
  ConstantBytes content = getBytes(constant);
  std::string bytes;
  for (int64_t copies = content.splat ? constant.getNumElements() : 1; copies > 0; --copies)
    bytes.append(content.bytes.begin(), content.bytes.end());
  return bytes;
}

ElementsAttr makeSplatConstant(RankedTensorType type, ArrayRef<char> element) {
  return makeInline(type, type.getNumElements() == 0 ? ArrayRef<char>() : element);
}

ElementsAttr retype(ElementsAttr constant, RankedTensorType type) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    return DenseResourceElementsAttr::get(type, resource.getRawHandle());
  return cast<DenseElementsAttr>(constant).reshape(type);
}

bool hasBytes(ElementsAttr constant) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant);
  if (!resource)
    return isa<DenseIntOrFPElementsAttr>(constant);
  int64_t expected = constant.getNumElements() * getElementBytes(constant.getElementType());
  return std::ssize(resource.getData()) == expected || findLazy(constant);
}

ConstantBytes getBytes(ElementsAttr constant) {
  // Only `sluice-opt` takes such IR, for the passes that do not read the weights.
  if (!hasBytes(constant))
    llvm::reportFatalUsageError(
        "this pass reads weights, so it needs a dump that was written with --dump-weights");
  if (const WeightStore::Lazy *lazy = findLazy(constant))
    return lazy->recipe.compute();
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    return {.bytes = resource.getData()};
  auto dense = cast<DenseElementsAttr>(constant);
  if (dense.empty())
    return {};
  if (!dense.getElementType().isInteger(1))
    return {.bytes = dense.getRawData(), .splat = dense.isSplat()};
  auto values = dense.getValues<bool>();
  auto end = dense.isSplat() ? std::next(values.begin()) : values.end();
  auto unpacked = std::make_shared<std::vector<char>>(values.begin(), end);
  return {.bytes = *unpacked, .splat = dense.isSplat(), .owner = unpacked};
}

void releaseUnusedConstants(Operation *root) {
  llvm::SetVector<Attribute> constants;
  forEachLargeConstant(root, [&](DenseResourceElementsAttr constant) { constants.insert(constant); });
  llvm::DenseSet<const void *> used;
  for (size_t next = 0; next < constants.size(); ++next) {
    auto constant = cast<ElementsAttr>(constants[next]);
    used.insert(getKey(constant));
    if (const WeightStore::Lazy *lazy = findLazy(constant))
      constants.insert_range(lazy->recipe.inputs);
  }

  DialectResourceBlobManager &manager =
      DenseResourceElementsHandle::getManagerInterface(root->getContext()).getBlobManager();
  getStore(root->getContext()).made.clear();
  std::vector<std::string> unused;
  manager.getBlobMap([&](const auto &entries) {
    for (const auto &entry : entries)
      if (!used.contains(&entry.getValue()))
        unused.push_back(entry.getKey().str());
  });
  for (const std::string &key : unused) {
    getStore(root->getContext()).lazy.erase(manager.lookup(key));
    manager.update(key, AsmResourceBlob());
  }
}

} // namespace sluice
