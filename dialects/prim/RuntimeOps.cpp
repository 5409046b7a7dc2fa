#include "dialects/prim/RuntimeOps.h"

#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace sluice::prim {

bool RuntimeOp::runsOnGpu(TypeRange results) const { return has(HasGpuVersion) && isOnGpu(results.front()); }

const RuntimeOp *findRuntimeOp(StringRef callee) {
  using enum RuntimeOp::Trait;
  static constexpr RuntimeOp kOps[] = {
#define SLUICE_RUNTIME_OP(name, ...) {#name, __VA_ARGS__},
#define SLUICE_LINKED_OP SLUICE_RUNTIME_OP
#include "sluice_ops.def"
  };
  const RuntimeOp *found = std::ranges::find(kOps, callee.split('.').first, &RuntimeOp::name);
  return found == std::end(kOps) ? nullptr : found;
}

const RuntimeOp &getRuntimeOp(StringRef callee) {
  const RuntimeOp *op = findRuntimeOp(callee);
  assert(op && "the table lacks this op");
  return *op;
}

bool calls(Operation *op, RuntimeOp::Trait trait) {
  auto call = dyn_cast_or_null<CallOp>(op);
  return call && getRuntimeOp(call.getCallee()).has(trait);
}

static bool hasElements(Type tensor, StringRef kind) {
  Type element = getElementTypeOrSelf(tensor);
  return llvm::StringSwitch<bool>(kind)
      .Case("any", true)
      .Case("i64", element.isSignlessInteger(64))
      .Case("list", isa<ListType>(element))
      .Case("number", !isString(element) && !isa<ListType>(element))
      .Case("string", isString(element))
      .DefaultUnreachable("a signature has no other words");
}

static bool matchesSignature(TypeRange tensors, StringRef pattern) {
  auto [word, rest] = pattern.ltrim().split(' ');
  if (word.empty())
    return tensors.empty();
  if (word.consume_back("..."))
    return llvm::all_of(tensors, [&](Type tensor) { return hasElements(tensor, word); });
  if (word.consume_back("?") && matchesSignature(tensors, rest))
    return true;
  return !tensors.empty() && hasElements(tensors.front(), word) &&
         matchesSignature(tensors.drop_front(), rest);
}

LogicalResult verifyRuntimeCall(Operation *call, StringRef callee, TypeRange inputs, TypeRange results) {
  const RuntimeOp *op = findRuntimeOp(callee);
  if (!op)
    return call->emitOpError("calls '") << callee << "', which the runtime does not have";
  auto [takes, gives] = op->signature.split("->");
  if (!matchesSignature(inputs, takes) || !matchesSignature(results, gives))
    return call->emitOpError("does not fit the signature of '") << callee << "', which is " << op->signature;
  return success();
}

} // namespace sluice::prim
