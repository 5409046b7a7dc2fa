#include "compiler/backend/kernel/Accounting.h"

#include "compiler/backend/kernel/Functions.h"
#include "dialects/common/AttributeNames.h"
#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::codegen {

static Int countOperations(Primitive op, const Evaluator &sizes) {
  Work work = op.getWork();
  if (work.operations == 0)
    return 0;
  return work.countAllTerms<Int>([&](Value tensor) { return sizes.getShape(tensor); }) * work.operations;
}

static Int countBytes(Value tensor, const Evaluator &sizes) {
  return product(sizes.getShape(tensor)) * getElementBytes(getElement(tensor));
}

/// A slice or a gather reads only as much as it gives.
static Int countBytesRead(Value tensor, const Evaluator &sizes) {
  Int bytes = 0;
  for (OpOperand &use : tensor.getUses()) {
    Operation *user = use.getOwner();
    if (isa<ReshapeOp>(user))
      bytes = bytes + countBytesRead(user->getResult(0), sizes);
    else
      bytes =
          bytes + countBytes(isa<SliceOp, GatherOp>(user) && use.getOperandNumber() == 0 ? user->getResult(0)
                                                                                         : tensor,
                             sizes);
  }
  return hasExtents(tensor) ? min(bytes, countBytes(tensor, sizes)) : bytes;
}

static std::string describeTensor(Value tensor) {
  return describeElement(getElement(tensor)) + describeShape(getTensorType(tensor).getShape());
}

/// The factors of its contractions, or else what it reads, and then its result.
static std::string describeShapes(exec::KernelOp kernel) {
  constexpr size_t kMostShown = 4;
  SmallVector<Value> inputs;
  kernel.walk([&](Contraction op) { llvm::append_range(inputs, op->getOperands().take_front(2)); });
  if (inputs.empty())
    inputs = llvm::filter_to_vector<6>(ValueRange(kernel.getBody()->getArguments()), isTensor);
  std::string text;
  for (Value input : ArrayRef(inputs).take_front(kMostShown))
    text += describeTensor(input) + " ";
  return text + (inputs.size() > kMostShown ? "... -> " : "-> ") + describeTensor(kernel.getRoot());
}

/// A line for each.
static std::string listMissedForms(exec::KernelOp kernel) {
  std::string text;
  auto add = [&](const Twine &line) {
    if (!StringRef(text).contains(line.str()))
      text += line.str() + "\n";
  };
  kernel.walk([&](Operation *op) {
    if (auto reason = op->getAttrOfType<StringAttr>(kMissedAttribute))
      add(reason.getValue());
    auto map = dyn_cast<MapOp>(op);
    if (map && !isOnGpu(map.getResult()) && takesOneLaneAtATime(map.getFunction(), getElement(map)))
      add(stringifyEnum(map.getFunction()) + " one element at a time, since it has no vector form in " +
          describeElement(getElement(map)));
  });
  return text;
}

void reportWork(exec::KernelOp kernel, Code &code, const Evaluator &sizes) {
  Int operations = 0;
  kernel.getBody()->walk([&](Primitive op) { operations = operations + countOperations(op, sizes); });
  Int bytes = countBytes(kernel.getRoot(), sizes);
  for (Value argument : llvm::make_filter_range(kernel.getBody()->getArguments(), isTensor))
    bytes = bytes + countBytesRead(argument, sizes);
  auto getText = [&](StringRef text) {
    return LLVM::AddressOfOp::create(code, code.symbols.getString(text));
  };
  code.call("sluice_rt_profile_work", nullptr,
            {code.toValue(operations), code.toValue(bytes), getText(describeShapes(kernel)),
             getText(listMissedForms(kernel))});
}

} // namespace sluice::codegen
