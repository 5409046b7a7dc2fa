#include "compiler/prim/builder/Lists.h"

using namespace mlir;

namespace sluice {

static RankedTensorType getListType(Emitter &emit) {
  return RankedTensorType::get({}, emit.builder.getType<prim::ListType>());
}

Tensor makeList(Emitter &emit, Size size, int64_t flags, Size limit, Tensor elementShape) {
  bool isValue = (flags & runtime::kChangesInPlace) == 0;
  return {emit,
          emit.callAllocating("list_new",
                              {emit.integer(size), emit.integer(flags), emit.integer(limit), elementShape},
                              getListType(emit), {.cannotFail = isValue && size.isNonNegative()})
              .front()};
}

Size getListSize(Tensor list) {
  Emitter &emit = list.getEmitter();
  Size size = emit.call("list_size", list, {{emit.builder.getI64Type(), {}}}).front().toSizes().front();
  SizeAlgebra::assumeNonNegative(size);
  return size;
}

} // namespace sluice
