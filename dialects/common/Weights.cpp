#include "dialects/common/Weights.h"

#include "dialects/common/ElementTypes.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <cstring>

using namespace mlir;

namespace sluice {

/// Up to here a constant is readable in a dump, and CSE can see that two are equal.
static constexpr int64_t kMostInlineElements = 32;

namespace {
/// The bytes of the constants that a context has been given so far.
struct Ledger : DialectInterface::Base<Ledger> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Ledger)
  explicit Ledger(Dialect *dialect) : Base(dialect) {}

  static Ledger &get(MLIRContext *context) {
    Dialect *dialect = context->getLoadedDialect<BuiltinDialect>();
    auto *ledger = dialect->getRegisteredInterface<Ledger>();
    return ledger ? *ledger : dialect->addInterface<Ledger>();
  }

  int64_t all = 0;
  int64_t workedOut = 0;
};
} // namespace

bool affordConstant(MLIRContext *context, int64_t bytes) {
  constexpr int64_t kAllowance = 1 << 30;
  // Shapes and axes have to be folded.
  constexpr int64_t kFreeBytes = 1024;
  Ledger &ledger = Ledger::get(context);
  int64_t others = std::max<int64_t>(ledger.all - ledger.workedOut, 0);
  if (bytes > kFreeBytes && bytes > kAllowance + 8 * others - ledger.workedOut)
    return false;
  ledger.workedOut += bytes;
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

ElementsAttr makeConstant(RankedTensorType type, ArrayRef<char> bytes, std::shared_ptr<const void> owner,
                          StringRef name) {
  int64_t width = getElementBytes(type.getElementType());
  assert(static_cast<int64_t>(bytes.size()) == type.getNumElements() * width);
  Ledger::get(type.getContext()).all += std::ssize(bytes);
  if (isSplat(bytes, width))
    return makeSplatConstant(type, bytes.take_front(width));
  if (type.getNumElements() <= kMostInlineElements)
    return makeInline(type, bytes);
  auto release = [owner = std::move(owner)](void *, size_t, size_t) mutable { owner.reset(); };
  AsmResourceBlob blob(bytes, /*dataAlignment=*/1, std::move(release), /*dataIsMutable=*/false);
  return DenseResourceElementsAttr::get(type, toResourceName(name), std::move(blob));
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
  return std::ssize(resource.getData()) == expected;
}

ConstantBytes getBytes(ElementsAttr constant) {
  assert(hasBytes(constant));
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
  llvm::StringSet<> used;
  AttrTypeWalker walker;
  walker.addWalk([&](DenseResourceElementsAttr constant) { used.insert(constant.getRawHandle().getKey()); });
  root->walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });

  DialectResourceBlobManager &manager =
      DenseResourceElementsHandle::getManagerInterface(root->getContext()).getBlobManager();
  std::vector<std::string> unused;
  manager.getBlobMap([&](const auto &entries) {
    for (const auto &entry : entries)
      if (!used.contains(entry.getKey()))
        unused.push_back(entry.getKey().str());
  });
  for (const std::string &key : unused)
    manager.update(key, AsmResourceBlob());
}

} // namespace sluice
