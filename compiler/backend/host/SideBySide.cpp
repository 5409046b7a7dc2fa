#include "compiler/backend/host/SideBySide.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace sluice::host {

Value launchSideBySide(Code &code, ArrayRef<PlainLaunch> launches) {
  SmallVector<int64_t> strands =
      exec::findStrands(llvm::map_to_vector(launches, std::mem_fn(&PlainLaunch::op)));
  if (llvm::all_equal(strands)) {
    for (const PlainLaunch &launch : launches)
      LLVM::CallOp::create(code, launch.launcher, launch.arguments);
    return nullptr;
  }
  int64_t count = *llvm::max_element(strands) + 1;
  llvm::SetVector<Value> arguments;
  for (const PlainLaunch &launch : launches)
    arguments.insert_range(launch.arguments);

  Type pointer = code.getPointerType();
  Type word = code.getI64Type();
  LLVM::LLVMFuncOp function =
      code.symbols.define(code.getLoc(), "strands.run", nullptr, {pointer, word, word, pointer});
  Code inner(function, code.symbols);
  auto emitCall = [&](const PlainLaunch &launch) {
    Values loaded;
    for (Value argument : launch.arguments) {
      Int place = llvm::find(arguments, argument) - arguments.begin();
      loaded.push_back(inner.load(argument.getType(), inner.advance(function.getArgument(0), word, place)));
    }
    LLVM::CallOp::create(inner, launch.launcher, loaded);
  };
  inner.forEach(inner.toInt(function.getArgument(1)), inner.toInt(function.getArgument(2)), 1, [&](Int unit) {
    for (int64_t index = 0; index < count; ++index) {
      inner.ifThen(isEqual(unit, index), [&] {
        for (auto [launch, strand] : llvm::zip_equal(launches, strands))
          if (strand == index)
            emitCall(launch);
      });
    }
  });
  LLVM::ReturnOp::create(inner, ValueRange());

  return code.call("sluice_rt_launch", code.getI1Type(),
                   {arguments.front(), LLVM::AddressOfOp::create(code, function),
                    code.makeArray(arguments.getArrayRef()), code.toValue(count), code.toValue(1),
                    code.toValue(0)});
}

} // namespace sluice::host
